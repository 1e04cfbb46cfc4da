import json
import os
import pty
import subprocess
import sys

import pytest

from agentkernel import StorageError
from agentkernel.cli import main
from agentkernel.host.turn.replacing import Reset
from agentkernel.kernel.isolation import advice, bubblewrap
from tests.support.fake_api import HttpError, python


@pytest.fixture
def cli(notebook, api, capsys, monkeypatch):
    monkeypatch.setenv("AGENTKERNEL_BASE_URL", api.url)
    monkeypatch.setenv("AGENTKERNEL_WARM_SPARE", "No")

    def call(command, *arguments, status=0):
        assert main([command, str(notebook), *arguments]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return call


def test_a_session_is_driven_from_the_command_line(cli, api, notebook):
    api.add(python("x = 41"), "Set \x1b]0;title\x07x.")
    assert cli("run", "Set x") == "Set �]0;title�x.\n"
    assert cli("exec", "x += 1; print(x)") == "42\n"
    assert json.loads(cli("run", "Hello", "--json", "-s", "other"))["text"] == "Done."
    assert "turn 1" in cli("undo")
    assert "print(x) (undone)" in cli("history")
    assert [turn["number"] for turn in json.loads(cli("history", "--json"))] == [1]
    cli("fork", "copy", "--at", "2")
    assert cli("exec", "x", "-s", "copy") == "42\n"
    assert [line.split()[:2] for line in cli("list").splitlines()] == [
        [name, "paused"] for name in ("default", "other", "copy")
    ]
    assert cli("verify") == "default: ok\nother: ok\ncopy: ok\n"
    assert "copy: freed" in cli("gc")
    exported = str(notebook.with_name("out.ipynb"))
    cli("export", exported, "--state")
    assert main(["import", exported, str(notebook), "-s", "imported"]) == 0
    assert cli("exec", "x", "-s", "imported").endswith("41\n")


def test_failures_and_mistakes_have_their_own_exit_status(cli, api):
    assert "SESSION_NOT_FOUND" in cli("history", status=2)
    assert "empty" in cli("run", "", status=2)
    assert "Unrecognized arguments: --fast" in cli("run", "Hi", "--fast", status=2)
    assert "max_steps must be" in cli("run", "Hi", "--set", "max_steps=many", status=2)
    assert "ZeroDivisionError" in cli("exec", "1/0", status=1)
    api.add(HttpError(400, "Bad luck"))
    assert "Bad luck" in cli("run", "Hi", status=1)


def test_a_terminal_is_asked_for_approval(notebook, api):
    api.add(python("x = 1"), python("y = 1"), "Over.")
    command = [sys.executable, "-m", "agentkernel", "run", str(notebook), "Set"]
    command += ["--set", "approval=ask", "--set", f"base_url={api.url}"]
    ours, theirs = pty.openpty()
    try:
        os.write(ours, b"y\nNot y\n")
        ran = subprocess.run(command, stdin=theirs, capture_output=True, text=True, timeout=120)
    finally:
        os.close(ours)
        os.close(theirs)
    assert ran.stdout == "Over.\n" and "y = 1" in ran.stderr
    assert "denied" not in api.requests[1].results[0] and "Not y" in api.requests[2].results[0]


def test_doctor_says_what_is_enforced(capsys):
    assert main(["doctor", "--set", "isolation=none"]) == 0
    report = capsys.readouterr().out
    assert "No isolation" in report and "ANTHROPIC_API_KEY" in report
    assert "ok  Server extension" in report
    assert main(["doctor", "--set", "isolation=none", "--set", "network=off"]) == 1


def test_doctor_makes_one_turn_with_the_model_when_asked(api, capsys):
    doctor = ["doctor", "--set", f"base_url={api.url}", "--set", "approval=ask"]
    api.add(python("print(x)"), lambda request: request.results[0])
    assert main([*doctor, "--model"]) == 0
    assert "ok  Model turn" in capsys.readouterr().out
    api.add(python("print(x); import os"), "1234")
    assert main([*doctor, "--model", "claude-haiku-5-5"]) == 1
    assert "did not report the result" in capsys.readouterr().out
    assert api.requests[-1].body["model"] == "claude-haiku-5-5"
    assert "denied" in api.requests[-1].results[0]


def test_doctor_says_why_bubblewrap_is_refused_and_what_to_do(tmp_path, monkeypatch):
    refusing = tmp_path / "bwrap"
    refusing.write_text(
        "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1"
    )
    refusing.chmod(0o755)
    (tmp_path / "kernel").mkdir()
    (tmp_path / "kernel/apparmor_restrict_unprivileged_userns").write_text("1\n")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(advice, "_SYSCTL", tmp_path)
    monkeypatch.setattr(bubblewrap, "obstacle", bubblewrap.obstacle.__wrapped__)
    said = advice.bubblewrap_advice()
    assert "setting up uid map" in said and "apparmor_parser -r" in said


def test_approaches_are_explored_from_the_command_line(cli, api):
    api.add(python("score = 3"), "Three.")
    shown = cli("explore", "one: Try it")
    assert "one: Three." in shown and cli("explorations") == shown
    assert "Kept one" in cli("keep", "one") and "score" in cli("vars")


def test_a_command_whose_turn_fails_does_not_report_success(cli, monkeypatch):
    async def fail(*_):
        raise StorageError("The disk is full.")

    cli("exec", "x = 1")
    monkeypatch.setattr(Reset, "act", fail)
    assert "The disk is full. [STORAGE_ERROR]" in cli("reset", status=2)
