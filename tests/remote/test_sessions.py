"""Whole sessions whose kernel a real gateway runs."""

from pathlib import Path

import pandas as pd
import pytest

from agentkernel import InvalidInputError
from agentkernel.cli import main
from tests.support.fake_api import python
from tests.support.kernels import make_wheel, write_files
from tests.support.waiting import until

WHERE = "import os; print(os.getcwd())"
HAS_TOOL = "import importlib.util as u; u.find_spec('tinytool') is not None"


def runs_on(gateway, session):
    return Path(session.execute(WHERE).text.strip()).is_relative_to(gateway.folder)


def test_a_turn_can_be_undone_applied_paused_and_forked(session, gateway, api, notebook):
    others = gateway.kernels()
    assert runs_on(gateway, session)
    sales = pd.DataFrame({"month": [1, 2], "revenue": [10.0, 20.0]})
    session.push(df=sales)
    code = "df.revenue *= 2; df.to_csv('out.csv', index=False); print(df.revenue.sum())"
    api.add(python(code), lambda request: request.results[0])
    turn = session.run("Double the revenue")
    assert (turn.status, turn.text.strip()) == ("ok", "60.0")
    assert "~df" in turn.changes and "+out.csv" in turn.changes

    assert session.undo() == []
    assert session.pull("df").equals(sales)
    assert session.execute("os.listdir()").text == "[]"
    session.checkout(turn)
    session.pause()
    assert (session.status, gateway.kernels()) == ("paused", others)
    assert session.apply("out.csv") == notebook.with_name("out.csv")
    assert notebook.with_name("out.csv").read_text() == "month,revenue\n1,20.0\n2,40.0\n"

    with session.fork("other") as fork:
        assert runs_on(gateway, fork)
        assert fork.execute("df.drop(index=0, inplace=True); os.remove('out.csv')").status == "ok"
        assert session.execute("len(df), os.listdir()").text == "(2, ['out.csv'])"
        assert len(fork.pull("df")) == 1


def test_an_interrupt_keeps_what_the_step_had_done(session, api):
    api.add(python("import time; early = 1; print('begun', flush=True); time.sleep(60); late = 1"))
    for event in session.stream("Take your time"):
        if event.type == "tool-output-delta":
            session.interrupt()
    assert session.turns[-1].status == "interrupted"
    assert session.execute("early, 'late' in dir()").text == "(1, False)"


def test_the_status_is_the_running_kernels_whatever_the_askers_settings(session, notebook, capsys):
    session.execute("x = 1")
    assert main(["status", str(notebook)]) == 0
    assert "The gateway's own isolation is in force" in capsys.readouterr().out


def test_packages_come_back_after_a_pause_and_go_with_an_undo(open_session, gateway, notebook):
    make_wheel(notebook.parent)
    session = open_session(gateway_url=gateway.url, send_files=["*.whl"])
    assert "+tinytool" in session.execute("!pip install -q --no-index tinytool*.whl").changes
    session.pause()
    assert session.execute("!tinytool").text.strip().endswith("/work/packages")
    session.undo(2)
    assert session.execute(HAS_TOOL).text == "False"


def test_only_changed_chunks_cross_the_wire(relay, open_session):
    session, size = open_session(gateway_url=relay.url), 12 * 2**20

    def carried(action, *arguments):
        before = sum(relay.carried.values())
        action(*arguments)
        return sum(relay.carried.values()) - before

    session.execute("import os, numpy as np")
    fill = f"a = np.random.bytes({size}); a = np.frombuffer(a, 'u1').copy(); a[0] = 0"
    assert size < carried(session.execute, fill) < 1.1 * size
    assert carried(session.execute, "x = 1") < 100_000
    assert carried(session.execute, "a[0] = 1") < size / 5
    assert carried(session.undo) < size / 5
    assert session.execute("int(a[0])").text == "0"
    write = f"with open('big', 'wb') as file: file.write(os.urandom({size}))"
    assert size < carried(session.execute, write) < 1.1 * size
    assert carried(session.execute, "with open('big', 'ab') as file: file.write(b'x')") < size / 5
    assert carried(session.undo) < size / 5
    assert session.execute("os.path.getsize('big')").text == str(size)


def test_a_session_moves_to_the_gateway_and_back(open_session, gateway):
    look = (
        "x, double(2), {name: open(name).read() for name in sorted(os.listdir()) if name[0] != '.'}"
    )
    with open_session() as session:
        assert not runs_on(gateway, session)
        session.execute("x = 1; double = lambda n: 2 * n\n!printf 1 > kept; printf 1 > gone")
        workspace = session.workspace
    (workspace / "before").write_text("mine")

    with open_session(gateway_url=gateway.url) as session:
        assert runs_on(gateway, session)
        files = {"before": "mine", "gone": "1", "kept": "1"}
        assert session.execute(look).text == repr((1, 4, files))
        (workspace / "meanwhile").write_text("mine")
        session.execute("x = 2\n!printf 2 > kept; rm gone; printf 2 > new")

    session = open_session()
    assert not runs_on(gateway, session)
    files = {"before": "mine", "kept": "2", "meanwhile": "mine", "new": "2"}
    assert session.execute(look).text == repr((2, 4, files))


def test_a_local_edit_is_kept_when_the_gateway_changed_the_same_file(open_session, gateway):
    with open_session() as session:
        session.execute("!printf first > report")
        workspace = session.workspace
    with open_session(gateway_url=gateway.url) as session:
        session.execute("!printf theirs > report")
    (workspace / "report").write_text("my edit")
    open_session().restore()
    assert sorted(path.read_text() for path in workspace.iterdir()) == ["my edit", "theirs"]


def test_the_workspace_is_a_local_copy_that_takes_files_along(session):
    session.execute("x = 1\n!printf theirs > made")
    workspace = session.workspace
    assert (workspace / "made").read_text() == "theirs"
    (workspace / "given").write_text("mine")
    assert session.execute("x, open('given').read()").text == "(1, 'mine')"


def test_expiry_on_the_gateway_keeps_a_file_placed_by_hand(open_session, gateway):
    with open_session() as session:
        session.execute("x = 1")
        workspace = session.workspace
    (workspace / "notes.txt").write_text("mine")
    with open_session(gateway_url=gateway.url, expire_after=0.001) as session:
        until(lambda: session.status == "expired")
    assert open_session().apply("notes.txt").read_text() == "mine"


def test_chosen_files_follow_the_project_and_stay_out_of_history(open_session, gateway, notebook):
    write_files(notebook.parent, {"data/a.csv": "one", "data/.env": "", "private.csv": ""})
    session = open_session(gateway_url=gateway.url, send_files=["data"])
    turn = session.execute("!find . ! -type d; cat data/a.csv")
    assert (turn.text.split(), session.diff().files.added) == (["./data/a.csv", "one"], {})
    write_files(notebook.parent, {"data/a.csv": "two!"})
    assert session.execute("open('data/a.csv').read()").text == "'two!'"
    session.close()
    with pytest.raises(InvalidInputError, match="send_files"):
        open_session(gateway_url=gateway.url, send_files=["dta"]).execute("1")


def test_an_undo_that_takes_a_new_kernel_keeps_your_files_and_the_settings(session):
    session.execute("import decimal, string; decimal.getcontext().prec = 3")
    session.execute("string.digits = '01'")
    session.pause()
    write_files(session.workspace, {"mine.csv": "mine"})
    assert session.execute("open('mine.csv').read()").text == "'mine'"
    session.undo(2)
    turn = session.execute("len(string.digits), decimal.getcontext().prec, open('mine.csv').read()")
    assert turn.text == "(10, 3, 'mine')"


def test_approaches_run_at_once_and_one_is_kept(session, api):
    session.execute("x = 3; open('base.txt', 'w').write('3')")
    api.add(*[lambda request: "Done" if request.step else python(request.prompt)] * 4)
    forks = session.explore({"a": "y = x + 1", "b": "y = int(open('base.txt').read()) * 5"})
    assert [each.scalars for each in session.explorations()[0].approaches] == [{"y": 4}, {"y": 15}]
    for fork in forks.values():
        fork.close()
    session.keep("b")
    assert session.execute("y").text == "15"
