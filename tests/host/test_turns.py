import json
import os
import signal
import threading

import psutil
import pytest

from agentkernel import (
    AgentKernelError,
    InvalidInputError,
    LimitExceededError,
    Session,
    SessionBusyError,
    SessionLockedError,
    SessionNotFoundError,
    StorageError,
)
from tests.support.fake_api import Answer, FakeAPI, Gate, HttpError, python
from tests.support.waiting import in_background, output_of, script, until

SALES = "month,revenue\n2026-01,10\n2026-02,30\n"
PLOT = """\
import pandas as pd
sales = pd.read_csv("sales.csv")
display(sales)
sales.plot(x="month");
"""


def test_a_turn_runs_code_on_the_users_file_and_the_next_builds_on_it(session, api, notebook):
    notebook.with_name("sales.csv").write_text(SALES)
    api.add(["Loading.", python(PLOT)], "Plotted.", python("sales.revenue.sum()"), "It is 40.")
    first = session.run("Load sales.csv and plot monthly revenue")
    assert (first.number, first.status, first.text) == (1, "ok", "Loading.\n\nPlotted.")
    table, plot = first.outputs
    assert "<table" in table.data["text/html"] and "image/png" in plot["data"]
    assert '"type": "image"' in json.dumps(api.requests[1].messages[-1])
    assert "sales.csv" in api.requests[0].notes
    assert "+sales" in first.changes
    assert first.usage.output_tokens > 0 and first.cost > 0
    session.run("And the total?")
    assert "40" in api.requests[-1].results[0]
    assert session.turns[0] == first


def test_a_stream_shows_code_as_it_is_written_and_ends_with_the_turn(session, api):
    code = "total = sum(range(100))\nprint(total)"
    api.add(["Adding.", python(code)], "4950.")
    events = list(session.stream("Add"))
    types = [event.type for event in events]
    assert (types[0], types[-1]) == ("start", "finish")
    pieces = [event.text for event in events if event.type == "tool-input-delta"]
    assert len(pieces) > 1 and "".join(pieces) == code
    assert {"reasoning-delta", "text-delta", "tool-output-available", "checkpoint"} <= set(types)
    assert types.count("block-start") >= types.count("block-end") > 0
    assert [event.to_dict()["type"] for event in events] == types
    json.dumps([event.to_dict() for event in events])
    assert events[-1].turn == session.turns[-1]


def test_execute_needs_no_model_and_the_model_hears_of_it(session, api):
    assert session.execute("print('a'); 6 * 7").text.split() == ["a", "42"]
    failed = session.execute("1 / 0")
    assert (failed.status, failed.error_code) == ("error", "CODE_ERROR")
    assert "ZeroDivisionError" in failed.error
    assert not api.requests
    session.run("What did I do?")
    assert "6 * 7" in api.requests[0].notes


def test_a_prompt_is_sent_exactly_as_typed(session, api):
    prompt = "  {k: v for k in d} } $cost\n>>> <b>\n"
    session.run(prompt)
    assert api.requests[0].prompt == prompt


def test_an_interrupt_in_the_first_of_two_calls_answers_both(session, api):
    api.add([python("print('go', flush=True); import time; time.sleep(60)"), python("x = 1")])
    for event in session.stream("Two things"):
        if event.type == "tool-output-delta":
            session.interrupt()
    assert session.turns[-1].status == "interrupted"
    assert session.run("Go on").status == "ok"
    assert "x" not in session.variables()


def test_leaving_a_stream_interrupts_the_turn(session, api):
    api.add(["Slowly", Gate(), "more"])
    for event in session.stream("Talk"):
        if event.type == "text-delta":
            break
    assert session.turns[-1].status == "interrupted"
    assert session.run("Again").status == "ok"


def test_a_busy_session_refuses_changes_but_can_be_read(open_session, api):
    session, other, gate = open_session(), open_session("other"), Gate()
    session.execute("x = 1")
    api.add(["Wait", gate, "done"])
    running = in_background(session.run, "Slow")
    gate.wait()
    for change in (lambda: session.run("More"), session.undo, session.pause, session.delete):
        with pytest.raises(SessionBusyError) as refused:
            change()
        assert refused.value.code == "SESSION_BUSY"
    with pytest.raises(SessionBusyError):
        session.state["key"] = 1
    assert (session.status, len(session.turns), session.variables()) == ("active", 1, {"x": "int"})
    assert other.execute("'x' in dir()").text == "False"
    gate.open()
    assert running.result().status == "ok"


def test_two_sessions_share_no_files(open_session):
    first, second = open_session("first"), open_session("second")
    first.execute("open('mine.txt', 'w').write('1')")
    assert second.execute("import os; os.path.exists('mine.txt')").text == "False"
    assert (first.workspace / "mine.txt").exists()


def test_a_dead_kernel_comes_back_from_the_checkpoint_and_runs_nothing_again(session, api):
    session.execute("x = 1")
    dying = "open('ran', 'a').write('!'); x = 2; import os; os._exit(1)"
    api.add(python(dying), python("print(x, open('ran').read())"), "Recovered.")
    turn = session.run("Crash")
    assert turn.status == "ok"
    assert "died" in api.requests[1].notes
    assert api.requests[2].results == ["1 !"]
    session.undo()
    assert not (session.workspace / "ran").exists()


def test_a_step_past_its_time_limit_is_stopped(open_session):
    session = open_session(step_timeout=0.5)
    turn = session.execute("import time; time.sleep(60); x = 1")
    assert (turn.status, turn.error_code) == ("error", "STEP_TIMEOUT")
    assert "x" not in session.variables()


def test_a_huge_output_keeps_the_log_small(session, api):
    api.add(python("print('x' * 10**7)"))
    session.run("Print")
    assert len(api.requests[1].results[0]) < 20_000
    log = next(session.workspace.parents[1].glob("log.jsonl"))
    assert log.stat().st_size < 100_000


def test_a_failed_turn_does_not_spoil_the_next(session, api):
    api.add(HttpError(400, "No good"), Answer("Cut", python("x ="), stop="refusal"))
    assert session.run("One").status == "error"
    assert session.run("Two").status == "refused"
    assert session.run("Three").status == "ok"
    assert [turn.number for turn in session.turns] == [1, 2, 3]


def test_a_wrong_or_missing_key_is_one_clear_message(notebook, monkeypatch):
    with Session.open(notebook) as session:
        assert "ANTHROPIC_API_KEY" in session.run("Hello").error
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-wrong-key")
    with FakeAPI(key="sk-right-key") as api, Session.open(notebook, base_url=api.url) as session:
        turn = session.run("Hello")
    assert (turn.status, turn.error_code) == ("error", "AUTHENTICATION_FAILED")


def test_the_key_reaches_neither_the_kernel_nor_the_store(open_session, api, notebook, monkeypatch):
    key = "sk-ant-very-secret-0123456789"
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    session = open_session()
    notebook.with_name("leak.txt").write_text(key)
    api.add(python("import os; print(os.environ); print(open('leak.txt').read())"))
    turn = session.run(f"My key is {key}")
    assert turn.outputs[0]["text"].count("[ANTHROPIC_API_KEY]") == 1
    assert key not in json.dumps([request.body for request in api.requests])
    store = notebook.with_name(".agentkernel")
    stored = [path for path in store.rglob("*") if path.is_file() and not path.is_symlink()]
    assert stored and not [path for path in stored if key.encode() in path.read_bytes()]


@pytest.mark.parametrize("name", ["", "../up", "a b", ".hidden", "<img src=x>", "x" * 65, "a\n"])
def test_a_bad_session_name_is_refused(notebook, name):
    with pytest.raises(InvalidInputError, match="not a valid session name"):
        Session.open(notebook, name)
    assert not list(notebook.parent.iterdir())


def test_bad_input_is_refused_and_logs_nothing(session, notebook):
    with pytest.raises(InvalidInputError, match="empty"):
        session.run(" \n")
    with pytest.raises(InvalidInputError):
        session.run("lone \ud800")
    with pytest.raises(InvalidInputError):
        session.run(None)
    with pytest.raises(LimitExceededError, match="2,000,000"):
        session.run("x" * 2_000_001)
    with pytest.raises(InvalidInputError, match="Did you mean 'max_steps'"):
        Session.open(notebook, max_step=3)
    with pytest.raises(InvalidInputError, match="does not exist"):
        Session.open(notebook.parent / "typo" / "a.ipynb")
    with pytest.raises(SessionNotFoundError, match="Its sessions are: default"):
        Session.open(notebook, "other", create=False)
    assert session.turns == []


def test_a_folder_that_cannot_be_written_names_the_setting(notebook, tmp_path):
    notebook.with_name(".agentkernel").write_text("in the way")
    with pytest.raises(StorageError, match="storage_dir"):
        Session.open(notebook)
    with Session.open(notebook, storage_dir=tmp_path / "elsewhere") as session:
        assert session.execute("1 + 1").text == "2"
    assert [info.name for info in Session.list(notebook, storage_dir=tmp_path / "elsewhere")] == [
        "default"
    ]


def test_a_session_is_listed_and_deleted(open_session, notebook):
    kept, doomed = open_session("kept"), open_session("doomed")
    doomed.execute("x = 1")
    assert [(info.name, info.status) for info in Session.list(notebook)] == [
        ("kept", "active"),
        ("doomed", "active"),
    ]
    doomed.delete()
    assert [info.id for info in Session.list(notebook)] == [kept.id]
    with pytest.raises(AgentKernelError) as gone:
        doomed.execute("x")
    assert gone.value.code == "SESSION_NOT_FOUND"
    store = notebook.with_name(".agentkernel")
    assert (store / ".gitignore").read_text() == "*\n"
    assert (store / kept.id).stat().st_mode & 0o077 == 0


def test_a_second_host_is_told_of_the_first_and_a_killed_host_loses_no_finished_turn(notebook, api):
    hanging = "open('ran', 'a').write('!'); print('go', flush=True); import time; time.sleep(60)"
    api.add([python(hanging), python("y = 1")])
    program = """
        import sys
        from agentkernel import Session
        session = Session.open(sys.argv[1], base_url=sys.argv[2])
        session.execute("x = 41")
        for event in session.stream("Two things"):
            if event.type == "tool-output-delta":
                print("running", flush=True)
    """
    with script(program, notebook, api.url) as host:
        try:
            assert host.stdout.readline() == "running\n"
            with pytest.raises(SessionLockedError, match=f"process {host.pid}"):
                Session.open(notebook)
            children = psutil.Process(host.pid).children(recursive=True)
        finally:
            os.kill(host.pid, signal.SIGKILL)
    assert children
    until(lambda: not [c for c in children if c.is_running() and c.status() != "zombie"])
    with Session.open(notebook, base_url=api.url) as session:
        assert [turn.status for turn in session.turns] == ["ok", "interrupted"]
        api.add(python("print(x + 1, open('ran').read(), 'y' in dir())"))
        assert session.run("Go on").status == "ok"
    assert api.requests[-1].results == ["42 ! False"]


def test_a_program_that_never_closes_its_session_ends_cleanly(notebook):
    program = """
        import sys
        from agentkernel import Session
        session = Session.open(sys.argv[1])
        print(session.execute("x = x + 1 if 'x' in dir() else 1; x").text)
        print(sorted({"anthropic", "nbformat", "pydantic", "PIL"} & set(sys.modules)))
    """
    assert [output_of(program, notebook) for _ in range(2)] == ["1\n[]", "2\n[]"]


def test_importing_and_loading_the_magics_is_light():
    program = """
        import sys
        from IPython import InteractiveShell
        shell = InteractiveShell.instance()
        before = set(sys.modules)
        shell.run_line_magic("load_ext", "agentkernel")
        added = {name.split(".")[0] for name in set(sys.modules) - before}
        print(sorted(added - sys.stdlib_module_names - {"IPython"}))
    """
    assert output_of(program) == "['agentkernel']"


@pytest.mark.anyio
async def test_a_session_works_inside_a_running_loop_and_from_threads(session):
    assert session.execute("2 + 2").text == "4"
    threads = [threading.Thread(target=session.state.update, args=[{f"k{n}": n}]) for n in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(session.state) == 8
