"""Every write, sync and rename fails in its turn, and the power is cut before each."""

import errno
import itertools
import os
import shutil

import pytest

from agentkernel import Session, StorageError
from agentkernel.cli import main
from tests.faults.disk import Disk
from tests.support.fake_api import python

FAULTS = list(itertools.product([errno.ENOSPC, errno.EIO], [False, True]))
STEP = """
from pathlib import Path
done = [*globals().get("done", []), {0}]
Path("{0}.txt").write_text("{0}")
print("x" * {1})
"""
LOOK = """
from pathlib import Path
done, sorted(int(text) for path in Path().glob("*.txt") if (text := path.read_text()))
"""


@pytest.fixture
def disk(monkeypatch):
    disk = Disk(monkeypatch)
    yield disk
    disk.close()


@pytest.fixture
def session(disk, open_session, api):
    api.add(*[lambda request: "Done." if request.step else python(request.prompt)] * 10_000)
    session = open_session(isolation="none", approval="auto")
    session.execute(STEP.format(0, 0))
    return session


@pytest.fixture
def power_cut(disk, notebook, tmp_path):
    """Gives the notebook of a copy of the project, as a power cut now would leave it."""
    numbers = itertools.count()

    def cut():
        copy = tmp_path / f"copy{next(numbers)}"
        disk.cut_power(notebook.parent, copy)
        return copy / notebook.name

    return cut


def each_fault(disk, faults=FAULTS):
    """Yields each fault ever later, until an action ends before it strikes."""
    for number, persistently in faults:
        for nth in itertools.count(1):
            fault = Fault(disk, nth, number, persistently)
            yield fault
            if not fault.struck:
                assert nth > 2, "the action wrote nothing"
                break


class Fault:
    def __init__(self, disk, nth, number, persistently):
        self._failing = disk.failing(nth, number, persistently=persistently)
        self.words = os.strerror(number)

    def during(self, action, *arguments):
        """The action's result, or its error."""
        with self._failing as self.struck:
            try:
                return action(*arguments)
            except StorageError as error:
                assert self.words in str(error)
                return error


def outline(turns):
    return [(turn.number, turn.status, turn.text) for turn in turns]


def reopened(notebook, name="default"):
    """The turns of a session that nobody has open, once `verify` has passed it."""
    with Session.open(notebook, name, create=False) as session:
        assert main(["verify", str(notebook)]) == 0
        return outline(session.turns)


def look(session):
    """The steps that the variables, and the files, bear the marks of."""
    turn = session.execute(LOOK)
    assert turn.status == "ok", turn.error
    return eval(turn.text)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_turn_with_a_model_step(session, disk, power_cut, open_session, fault):
    acknowledged, kept = [session.run("done")], [0]
    for mark, failing in enumerate(each_fault(disk, [fault]), 1):
        turn = failing.during(session.run, STEP.format(mark, 9000))
        if not isinstance(turn, StorageError):
            acknowledged.append(turn)
            if turn.status == "ok":
                kept.append(mark)
            else:
                assert turn.error_code == "STORAGE_ERROR" and failing.words in turn.error
        assert set(outline(acknowledged)) <= set(reopened(power_cut()))
        acknowledged.append(session.run("done[-1]"))
        assert acknowledged[-1].status == acknowledged[-1].steps[0].status == "ok"
    session.close()
    session = open_session(isolation="none")
    done, files = look(session)
    assert set(kept) <= set(done) and done == files, "a step was lost, or ran twice"
    assert set(outline(acknowledged)) <= set(outline(session.turns))


def test_undo_happens_whole_or_is_refused(session, disk, power_cut):
    for mark in (1, 2):
        session.execute(STEP.format(mark, 0))
    turns = outline(session.turns)
    for attempt, failing in enumerate(each_fault(disk, FAULTS[1:3])):
        (session.workspace / "by-hand").write_text(str(attempt))
        refused = isinstance(failing.during(session.undo, 2), StorageError)
        assert outline(session.turns) == (turns if refused else turns[:1])
        assert reopened(power_cut()) == outline(session.turns)
        if not refused:
            session.checkout(3)
        assert session.pull("done") == [0, 1, 2]
        names = {path.name for path in session.workspace.glob("*.txt")}
        assert names == {"0.txt", "1.txt", "2.txt"}
        assert str(attempt) in [path.read_text() for path in session.workspace.glob("by-hand*")]
    assert look(session) == ([0, 1, 2], [0, 1, 2])


def test_a_fork_is_made_whole_or_not_at_all(session, disk, notebook, power_cut):
    notebook.with_name("mylib.py").write_text("class Thing: size = 7")
    session.execute(STEP.format(1, 9000) + "import mylib; thing = mylib.Thing()")
    turns = outline(session.turns)
    for failing in each_fault(disk):
        fork = failing.during(session.fork, "other")
        if isinstance(fork, StorageError):
            assert [info.name for info in Session.list(notebook)] == ["default"]
        else:
            copy = power_cut()
            assert reopened(copy, "other") == reopened(copy) == turns
            fork.delete()
    with session.fork("other") as fork:
        assert look(fork) == look(session) == ([0, 1], [0, 1])
        assert fork.execute("thing.size").text == "7"


def test_gc_keeps_the_last_checkpoint(session, disk, notebook, power_cut, capsys):
    gc = ["gc", str(notebook), "--set", "history_limit=1"]
    for failing in each_fault(disk):
        # The pack that holds both has to be rewritten to free the second.
        session.execute("import os; stays, goes = os.urandom(9000), os.urandom(90_000)")
        stays = session.execute("del goes; print(stays.hex()[:99])").text
        capsys.readouterr()
        failed = failing.during(main, gc)
        assert bool(failed) == bool(failing.struck) == (failing.words in capsys.readouterr().out)
        assert reopened(power_cut()) == outline(session.turns)
    session.pause()
    assert session.execute("print(stays.hex()[:99])").text == stays


def test_a_session_is_created_whole_or_not_at_all(disk, notebook, power_cut):
    for failing in each_fault(disk):
        created = failing.during(Session.open, notebook)
        if isinstance(created, StorageError):
            assert Session.list(notebook) == []
            created = Session.open(notebook)
        created.close()
        assert reopened(power_cut()) == []
        shutil.rmtree(notebook.with_name(".agentkernel"))


def test_a_full_disk_lets_a_session_be_read_checked_and_deleted(session, disk, notebook):
    with disk.failing(2, errno.ENOSPC, persistently=True):
        with pytest.raises(StorageError):
            session.execute("x = 1")
        assert session.turns[0].status == "ok"
        assert main(["verify", str(notebook)]) == 0
        session.delete()
    assert Session.list(notebook) == []


def test_a_power_cut_at_any_moment_keeps_what_was_acknowledged(session, disk, notebook, power_cut):
    actions = [
        lambda: session.run(STEP.format(1, 9000)),
        lambda: session.execute(STEP.format(2, 0)),
        session.undo,
        lambda: session.fork("other").close(),
        lambda: main(["gc", str(notebook), "--set", "history_limit=1"]),
    ]
    copies = []
    for action in actions:
        before, seen = outline(session.turns), len(copies)
        disk.before_each = lambda: copies.append(power_cut())
        action()
        disk.before_each = lambda: None
        after = outline(session.turns)
        assert reopened(power_cut()) == after
        for copy in copies[seen:]:
            turns = reopened(copy)
            assert turns in (before, after) or (turns[:-1], turns[-1][1]) == (before, "interrupted")
    for copy in copies[10::15]:
        with Session.open(copy, isolation="none") as survivor:
            finished = [turn.number - 1 for turn in survivor.turns if turn.status == "ok"]
            done, files = look(survivor)
            assert done == files and done[: len(finished)] == finished


def test_files_that_a_power_cut_emptied_come_back_and_later_edits_stay(session, open_session):
    session.execute("for name in 'abc': Path(name).write_text(name)")
    a, b, c = (session.workspace / name for name in "abc")
    session.close()
    written = a.stat().st_mtime_ns
    a.write_text("")
    os.utime(a, ns=(written, written))
    b.write_text("")
    c.unlink()
    open_session(isolation="none").restore()
    assert (a.read_text(), b.read_text(), c.exists()) == ("a", "", False)
