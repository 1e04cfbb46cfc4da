"""`agentkernel mcp`, as the SDK's own client sees it."""

import base64
import os
import subprocess
import sys

import anyio
import psutil
import pytest
from mcp import Client, StdioServerParameters

from agentkernel import Session
from tests.support.server import Server
from tests.support.waiting import until

pytestmark = pytest.mark.anyio


def serving(notebook, env=os.environ):
    arguments = ["-m", "agentkernel", "mcp", str(notebook), "--set", "warm_spare=false"]
    return Client(StdioServerParameters(command=sys.executable, args=arguments, env=dict(env)))


async def said(client, tool, fails=False, **arguments):
    result = await client.call_tool(tool, arguments)
    text = "\n".join(each.text for each in result.content if each.type == "text")
    assert result.is_error == fails, text
    return text


async def test_an_agent_works_undoes_and_forks_and_finds_it_all_again(notebook):
    of_other_tests = set(psutil.Process().children(recursive=True))
    async with serving(notebook) as client:
        names = [tool.name for tool in (await client.list_tools()).tools]
        assert "accept" not in names and "Isolation" in client.instructions
        await said(client, "python", code="import pandas as pd; t = pd.DataFrame({'a': range(9)})")
        shown = await said(client, "python", code="t = t[:3]\n!echo noise; echo x > out.txt")
        assert "noise" in shown and "9 → 3 rows" in shown and "1 file to review" in shown
        assert "+x" in await said(client, "review") and not (notebook.parent / "out.txt").exists()
        with Session.open(notebook) as from_a_terminal:
            assert from_a_terminal.accept() == ["out.txt"]
            from_a_terminal.rename("renamed")
            assert "9 → 3" in await said(client, "diff", name="t")
            from_a_terminal.rename("default")
        await said(client, "fork", name="short")
        assert "turn 1" in await said(client, "undo")
        assert "9 → 3" in await said(client, "diff", name="t", old="1", new="short")
        assert (await said(client, "python", code="len(t)", session="short")).startswith("3")
        await said(client, "redo")
        await said(client, "checkout", turn=1)

        plotted = await client.call_tool("python", {"code": "t.plot();"})
        [image] = [each for each in plotted.content if each.type == "image"]
        assert base64.b64decode(image.data).startswith(b"\x89PNG")
        assert "ZeroDivisionError" in await said(client, "python", fails=True, code="1 / 0")
        assert "no turn 99" in await said(client, "checkout", fails=True, turn=99)
        assert "no session named" in await said(client, "variables", fails=True, session="nope")
        mine = set(psutil.Process().children(recursive=True)) - of_other_tests
    until(lambda: not any(each.is_running() and each.status() != "zombie" for each in mine))

    async with serving(notebook) as client:
        listed = await said(client, "variables")
        assert "DataFrame" in listed and "found the session at turn 4" in listed
        assert (await said(client, "python", code="len(t)")).startswith("9")


async def test_a_long_step_reports_progress_and_can_be_cancelled(notebook):
    async with serving(notebook) as client:
        with anyio.CancelScope() as scope:

            async def progress(done, total, message):
                if message == "half way":
                    scope.cancel()

            code = "kept = 1; print('half way', flush=True); import time; time.sleep(600)"
            await client.call_tool("python", {"code": code}, progress_callback=progress)
        assert (await said(client, "python", code="kept")).startswith("1")
        assert "interrupted" in await said(client, "history")


async def test_a_server_that_starts_later_takes_the_session_over_and_the_user_can_undo(tmp_path):
    server = Server(tmp_path / "root")
    notebook = server.root / "a.ipynb"
    async with serving(notebook, server.env) as client:
        await said(client, "python", code="x = 1")
        with server:
            until(lambda: Session.list(notebook)[0].status == "paused")
            await said(client, "python", code="x += 1")
            route = server.session("a.ipynb")
            assert [turn["prompt"] for turn in server.get(f"{route}/turns").json][-1] == "x += 1"
            assert server.post(f"{route}/undo").status == 200
            shown = await said(client, "python", code="x")
            assert shown.startswith("1") and "left it at turn 2" in shown
        assert (await said(client, "python", code="x + 10")).startswith("11")


def test_a_wrong_path_is_refused_at_the_start(tmp_path):
    command = [sys.executable, "-m", "agentkernel", "mcp", str(tmp_path / "none" / "a.ipynb")]
    ran = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert (ran.returncode, ran.stdout) == (2, "") and "does not exist" in ran.stderr
