import os
import signal
import time

import pytest

from agentkernel.entries.session import Moved, StepFinished
from agentkernel.store.log import Log
from benchmarks.soak import Soak, reply
from tests.support.fake_api import FakeAPI


def test_a_short_soak(tmp_path):
    with FakeAPI(reply) as api:
        soak = Soak(tmp_path, api.url, seed=1, isolation="auto")
        soak.run(kills=5)
    assert len(soak.kept) > 5


@pytest.fixture
def kill_kernel_at(monkeypatch):
    """Kills a kernel as the next entry of a kind is logged."""
    append = Log.append

    def arm(kind, pid):
        def killing(log, records, **options):
            if isinstance(records[0].entry, kind):
                monkeypatch.setattr(Log, "append", append)
                os.kill(pid, signal.SIGKILL)
                time.sleep(0.3)
            append(log, records, **options)

        monkeypatch.setattr(Log, "append", killing)

    return arm


def test_a_kernel_killed_at_the_worst_moments(open_session, kill_kernel_at):
    session = open_session(isolation="none")

    def kernel():
        return int(session.execute("import os; os.getpid()").text)

    kill_kernel_at(StepFinished, kernel())
    turn = session.execute("x = 1")
    assert turn.status == "error" and "not saved" in turn.error

    os.kill(kernel(), signal.SIGKILL)
    assert session.execute("x = 2").status == "ok"

    pid = kernel()
    session.execute("x = 3")
    kill_kernel_at(Moved, pid)
    session.undo()
    assert session.pull("x") == 2


def test_a_folder_moved_in_by_hand_outlives_expiry(open_session, tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "old" / "data.csv").write_text("mine")
    with open_session(isolation="none") as session:
        session.execute("x = 1")
        workspace = session.workspace
    (tmp_path / "old").rename(workspace / "old")
    with open_session(isolation="none", expire_after=0) as session:
        assert session.status == "expired" and not workspace.exists()
    assert open_session().apply("old/data.csv").read_text() == "mine"
