"""A kernel that dies between a step and its save."""

import os
import signal
import time

import psutil

from agentkernel import AfterToolCallEvent
from tests.support.fake_api import python
from tests.support.waiting import until


def test_a_kernel_that_dies_just_after_a_good_step_fails_the_turn(open_session, api):
    def kill(event: AfterToolCallEvent):
        os.kill(pid, signal.SIGKILL)
        until(lambda: not psutil.pid_exists(pid))
        time.sleep(0.5)  # For the host to hear of it.

    session = open_session(isolation="none", approval="auto", hooks=[kill])
    pid = int(session.execute("import os; x = 1; os.getpid()").text)
    api.add(python("x = 2"), "Done.")
    turn = session.run("Change x")
    assert (turn.status, turn.steps[0].status) == ("error", "ok") and "not saved" in turn.error
    assert session.execute("x").text == "1"
