"""What only a remote kernel does: sent files, a failing line, and leaving nothing behind."""

import asyncio
import os
import signal

import pytest
from jupyter_server.gateway.gateway_client import GatewayClient

from agentkernel.errors import InvalidInputError, KernelError
from tests.support.gateway import relay_to
from tests.support.kernels import eventually, make_launch, printed, run, started_kernel, write_files

pytestmark = pytest.mark.anyio


@pytest.fixture
async def relay(gateway):
    async with relay_to(gateway) as running:
        yield running


async def test_chosen_files_are_sent_once_and_stop_leaves_nothing(gateway, relay, tmp_path):
    settings = {"notebook_dir": "notebooks", "gateway_url": relay.url}
    launch = make_launch(tmp_path, send_files=["../data"], **settings)
    files = {"data/big.csv": "x" * 9_000_000, "data/gone": "", "data/.env": "", "other.csv": ""}
    write_files(launch.project, files | {"../outside.csv": ""})
    others = gateway.kernels()
    async with started_kernel(launch) as kernel:
        assert (kernel.isolation.mode, kernel.inbox, kernel.sockets) == ("gateway", None, None)
        assert await printed(kernel, "len(open('../data/big.csv').read())") == "9000000"
        root = await printed(kernel, "import os; print(os.path.dirname(os.environ['HOME']))")
        assert root.startswith(str(gateway.folder))

        write_files(launch.project, {"data/new.csv": "new"})
        (launch.project / "data/gone").unlink()
        before = relay.carried["up"]
        await kernel.prepare(launch)
        assert relay.carried["up"] - before < 10_000
        listing = await printed(kernel, "!cd ..; find . ! -type d | sort")
        assert listing == "./data/big.csv\n./data/new.csv"
        for pattern in ("typo.csv", "../../outside.csv", "../data/.env"):
            with pytest.raises(InvalidInputError, match="send_files"):
                await kernel.prepare(make_launch(tmp_path, send_files=[pattern], **settings))
    assert gateway.kernels() == others
    await eventually(lambda: not os.path.exists(os.path.dirname(root)))


async def test_a_dropped_line_never_runs_a_step_twice(relay, tmp_path):
    async with started_kernel(make_launch(tmp_path, gateway_url=relay.url)) as kernel:
        await printed(kernel, "import time; runs = []")
        for lost, wait in [("up", 0), ("down", 0), ("nothing", 0.6)]:
            relay.losing.add(lost)
            step = asyncio.create_task(run(kernel, f"runs.append({lost!r}); time.sleep({wait})"))
            await asyncio.sleep(0.3)
            relay.cut()
            assert (await step).status == "ok"
        relay.losing.add("down")
        call = asyncio.create_task(kernel.call("remote.has_children", {}))
        await asyncio.sleep(0.3)
        relay.cut()
        assert await call == (False, [])
        relay.cut()
        assert (await printed(kernel, "runs")).endswith("['up', 'down', 'nothing']")


async def test_a_kernel_restarted_while_the_line_was_down_runs_nothing(gateway, relay, tmp_path):
    async with started_kernel(make_launch(tmp_path, gateway_url=relay.url)) as kernel:
        process = int(await printed(kernel, "import os; os.getpid()"))
        marks = tmp_path / "marks"
        code = f"print('x', file=open('{marks}', 'a'), flush=True); import time; time.sleep(60)"
        step = asyncio.create_task(run(kernel, code))
        await eventually(lambda: marks.exists() and marks.read_text())
        restarts = (gateway.folder / "log").read_text().count("restarting kernel")
        relay.refusing = True
        relay.cut()
        os.kill(process, signal.SIGKILL)
        await eventually(
            lambda: (gateway.folder / "log").read_text().count("restarting kernel") > restarts
        )
        relay.refusing = False
        assert (await step).status == "died"
        assert marks.read_text() == "x\n"


async def test_a_wrong_token_gets_a_clear_message(gateway, tmp_path, monkeypatch):
    monkeypatch.setattr(GatewayClient.instance(), "auth_token", "wrong")
    with pytest.raises(KernelError, match=r"HTTP 401.*JUPYTER_GATEWAY_AUTH_TOKEN"):
        async with started_kernel(make_launch(tmp_path, gateway_url=gateway.url)):
            pass
