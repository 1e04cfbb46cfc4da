"""Two hosts, each a process, reach for one session at the same moment."""

import subprocess
import time
from contextlib import ExitStack

import pytest

from agentkernel import Session
from agentkernel.cli import main
from tests.support.waiting import script

RIVAL = """
import os, sys, time
from agentkernel import Session, SessionLockedError

Session.list(sys.argv[1])
print("ready", flush=True)
for line in sys.stdin:
    name, start = line.split()
    time.sleep(max(float(start) - time.time(), 0))
    try:
        with Session.open(sys.argv[1], name) as session:
            session.state["opened"] = session.state.get("opened", 0) + 1
            print("won", flush=True)
            sys.stdin.readline()
    except SessionLockedError as error:
        print(error, flush=True)
        sys.stdin.readline()
    print("ready", flush=True)
"""


@pytest.fixture
def rivals(notebook):
    with ExitStack() as started:
        both = [script(RIVAL, notebook, stdin=subprocess.PIPE) for _ in range(2)]
        yield [started.enter_context(rival) for rival in both]


def tell(rivals, line):
    for rival in rivals:
        print(line, file=rival.stdin, flush=True)
    return sorted(rival.stdout.readline().strip() for rival in rivals)


def test_one_host_wins_and_the_other_is_told_why(rivals, notebook):
    assert [rival.stdout.readline() for rival in rivals] == ["ready\n"] * 2
    names = [f"session{number}" for number in range(10)]
    for name in names * 2:
        loser, winner = tell(rivals, f"{name} {time.time() + 0.02}")
        assert winner == "won" and f"The session {name!r} is open in" in loser
        assert tell(rivals, "let go") == ["ready"] * 2
    assert [info.name for info in Session.list(notebook)] == names
    for name in names:
        with Session.open(notebook, name) as session:
            assert session.state["opened"] == 2
    assert main(["verify", str(notebook)]) == 0
