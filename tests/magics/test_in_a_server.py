import json

import pytest

from agentkernel import Session
from tests.support.fake_api import Call, Gate, HttpError, python
from tests.support.waiting import in_background, until

HOSTILE = "<img src=x onerror=alert(1)>"
STRICT = {"approval": "ask", "network": False, "notebook_access": False}


def test_run_all_in_a_new_kernel_acts_on_nothing_twice(server, api):
    cells = {
        "setup": "seed = [1, 2]",
        "first": "%%agent -i seed -o total\nAdd them up",
        "second": "%%agent\nSpoil it",
        "undo": "%agent undo",
        "fork": "%agent fork spare",
        "delete": "%agent delete -s spare",
        "again": "%%agent --again\nCount",
        "show": "%agent history",
    }
    api.add(python("total = sum(seed)"), "Three.", python("total = 0"), "Spoiled.", "One.", "Two.")
    with server.kernel("all.ipynb") as kernel:
        for cell_id, code in cells.items():
            assert kernel.run(code, cell_id).ok
        assert "Two." in kernel.run(cells["again"], "again").text
        kernel.run("%%agent -s spare --exec\nlater = 1", "later")
    asked = len(api.requests)
    with server.kernel("all.ipynb") as kernel:
        shown = {cell_id: kernel.run(code, cell_id).text for cell_id, code in cells.items()}
        assert len(api.requests) == asked
        assert "Three." in shown["first"] and "replayed" in shown["first"]
        assert "undone" in shown["second"] and "Two." in shown["again"]
        assert all("Replayed" in shown[name] for name in ("undo", "fork", "delete"))
        assert "Spoil it (undone)" in shown["show"]
        assert kernel.value("total") == "3"
        assert "later" in kernel.run("%agent vars -s spare").text

        kernel.run("seed = [5]")
        api.add(python("total = sum(seed)"), "Five.", python("extra = 1"), "Edited.", "Retried.")
        assert "Five." in kernel.run(cells["first"], "first").text
        assert "Edited." in kernel.run("%%agent\nOther words", "second").text
        assert "Retried." in kernel.run("%%agent --retry\nOther words", "second").text
        assert "extra" not in kernel.run("%agent vars").text
        assert "Retried." in kernel.run("%%agent\nOther words", "second").text


def test_a_turn_streams_and_leaves_ordinary_inert_outputs(server, kernel, api):
    code = f"import pandas as pd, IPython\ndisplay(IPython.display.HTML({HOSTILE!r}))\n"
    code += "frame = pd.DataFrame({'a': [1, 2]}); frame.plot(); frame"
    gate = Gate()
    api.add([f"Look: {HOSTILE}", gate, python(code)], "Shown.")
    ran = kernel.run("%%agent\nShow", "show", on_frame=lambda text: "Look" in text and gate.open())
    assert any("Look" in frame and "import" not in frame for frame in ran.frames)
    rich = json.dumps(
        [{**output, "text/plain": ""} for output in ran.outputs if "text/html" in output]
    )
    assert "<table" in rich and "&lt;img" in rich and "<img src=x" not in rich
    assert any("image/png" in output for output in ran.outputs)
    assert "Made frame" in ran.outputs[-2]["text/plain"] and "$" in ran.outputs[-2]["text/plain"]
    assert "application/vnd.jupyter.widget-view+json" in ran.outputs[-1]

    outputs = [
        {"output_type": "display_data", "data": {"text/plain": "kept"}, "metadata": {}},
        {"output_type": "display_data", "data": {}, "metadata": {"agentkernel/transient": True}},
    ]
    cell = {"cell_type": "code", "id": "a", "source": "", "metadata": {}, "execution_count": 1}
    content = {"cells": [cell | {"outputs": outputs}], "metadata": {}}
    content |= {"nbformat": 4, "nbformat_minor": 5}
    server.request("PUT", "api/contents/saved.ipynb", {"type": "notebook", "content": content})
    assert len(json.loads((server.root / "saved.ipynb").read_text())["cells"][0]["outputs"]) == 1


def test_the_prompt_is_sent_as_typed(kernel, api):
    prompt = ">>> {k: v for k in d} } $cost {cost}\n  what?"
    kernel.run("cost = 5")
    assert kernel.run(f"%%agent\n{prompt}", "typed").ok
    assert api.requests[-1].prompt == prompt


def test_the_model_fetches_a_copy_and_the_cell_replays_until_the_value_changes(kernel, api):
    cell = "%%agent -s fetch\nWhat is odd about prices?"
    kernel.run("prices = [1, 2, 999]")
    fetch = Call("notebook", {"action": "fetch", "name": "prices"})
    api.add([fetch, Call("notebook", {"action": "cells"})], python("prices.pop()"), "999 is odd.")
    asked = len(api.requests)
    assert "999 is odd." in kernel.run(cell, "odd").text
    assert "prices: list" in api.requests[asked].notes
    assert "last saved" in api.requests[asked + 1].results[1]
    assert kernel.value("prices") == "[1, 2, 999]"
    assert "replayed" in kernel.run(cell, "odd").text
    kernel.run("prices.append(4)")
    assert "replayed" not in kernel.run(cell, "odd").text
    kernel.run("%config AgentKernel.notebook_access = False")
    kernel.run("%%agent -s private\nHello", "private")
    kernel.run("%config AgentKernel.notebook_access = None")
    assert "prices" not in api.requests[-1].notes and "notebook" not in api.requests[-1].tools


def test_a_turn_from_elsewhere_sees_the_variables_unless_the_kernel_is_busy(server, kernel, api):
    kernel.run("visible = 1; __import__('agentkernel.magics').magics.attach('side')")
    route = server.session("shared.ipynb", "side")
    server.post(f"{route}/turns", {"prompt": "Look"})
    assert "visible: int" in api.requests[-1].notes
    flag = server.root / "busy"
    wait = f"import os, time; open({str(flag)!r}, 'w').close()\n"
    busy = in_background(
        kernel.run, wait + f"while os.path.exists({str(flag)!r}): time.sleep(0.05)"
    )
    until(flag.exists)
    server.post(f"{route}/turns", {"prompt": "Look again"})
    flag.unlink()
    busy.result()
    assert "busy" in api.requests[-1].notes


def test_the_stop_button_stops_the_turn_which_is_then_not_replayed(kernel, api):
    api.add(python("print('sleeping', flush=True); import time; time.sleep(60)"))
    stops = [kernel.interrupt]
    cell = "%%agent -s stop\nSleep"
    ran = kernel.run(cell, "stop", on_frame=lambda t: "\nsleeping" in t and stops and stops.pop()())
    assert not ran.ok and ran.error.startswith("Interrupted") and "interrupted" in ran.text
    api.add(HttpError(400, "Bad luck"))
    ran = kernel.run(cell, "stop")
    assert not ran.ok and "Bad luck" in ran.error and "Traceback" not in ran.error
    assert "Done." in kernel.run(cell, "stop").text


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("%%agent\n \n", "empty"),
        ("%%agent --agian\nHi", "There is no flag --agian"),
        ("%%agent plot it\nHi", "next line"),
        ("%%agent", "empty"),
        ("%agent what's in df?", "%%agent what's in df?"),
        ("%agent udno", "Did you mean undo?"),
        ("%%agent -s 'a b'\nHi", "not a valid session name"),
        ("%%agent -i nothing\nHi", "no variable 'nothing'"),
        ("%%agent -o nothing --exec\npass", "no variable 'nothing' to deliver"),
        ("%agent plot it", "no command 'plot'"),
        ("%agent undo two", "invalid int"),
        ("%agent pull 'open", "cannot be read"),
    ],
)
def test_a_mistake_gets_one_message(kernel, code, message):
    ran = kernel.run(code, "mistake")
    assert not ran.ok and message in ran.error and "Traceback" not in ran.error


def test_approval_is_typed_in_the_cell_or_given_elsewhere(server, kernel, api):
    kernel.run("%config AgentKernel.approval = 'ask'")
    try:
        api.add(python("a = 1"), python("b = 1"), "Over.")
        assert kernel.run("%%agent -s ask\nSet", "ask", typed=["y", "Too risky"]).ok
        assert "Too risky" in api.requests[-1].results[0]
        route = server.session("shared.ipynb", "ask")

        def click():
            call_id = server.get(route).json["pending"]["call_id"]
            server.post(f"{route}/approvals/{call_id}", {"decision": "allow"})

        api.add(python("c = 1"))
        assert kernel.run("%%agent -s ask\nMore", "ask", typed=click).ok
        assert kernel.run("%agent vars -s ask").text.split() == ["a", "int", "c", "int"]
    finally:
        kernel.run("%config AgentKernel.approval = None")


def test_the_commands_of_the_line_magic(server, kernel, api):
    def agent(line):
        ran = kernel.run(f"%agent {line}", line)
        assert ran.ok, ran.error
        return ran.text

    kernel.run("one, two = 1, 2\ndef double(n: int):\n    'Double it.'\n    return 2 * n")
    agent("use lines")
    try:
        assert "Made one" in agent("push one, two")
        assert "double" in agent("tools double")
        api.add(Call("double", {"n": 4}), python("three = 3; open('r.txt', 'w').write('r')"))
        kernel.run("%%agent\nWork", "work")
        assert api.requests[-2].results == ["8"]
        assert "+ three" in agent("diff") and "r.txt" in agent("files")
        agent("pull three")
        assert kernel.value("three") == "3"
        agent("apply r.txt")
        assert (server.root / "r.txt").read_text() == "r"
        agent("memory set units in metres")
        assert "in metres" in agent("memory") and "units" in agent("state")
        agent("memory forget units")
        assert "lines" in agent("sessions") and "Isolation" in agent("status")
        assert "turn 1" in agent("checkout 1") and "Reset variables" in agent("reset variables")
        assert "checkout" in agent("") and agent("panel") == ""
        assert kernel.complete("%agent un") == ["undo"]
        assert "--retry" in kernel.complete("%%agent --re")
        assert "lines" in kernel.complete("%%agent -s li")
        assert "--retry" in kernel.run("print(get_ipython().find_cell_magic('agent').__doc__)").text
    finally:
        kernel.run("%agent use default")


def test_an_expired_session_is_restored_for_the_user(server, kernel):
    with Session.open(server.root / "shared.ipynb", "old", expire_after=0.01) as session:
        session.execute("x = 7")
        until(lambda: session.status == "expired")
    assert "had expired, and is restored" in kernel.run("%%agent -s old --exec\nx", "old").text


def test_a_renamed_notebook_keeps_its_session_in_the_same_kernel(server):
    with server.kernel("before.ipynb") as kernel:
        kernel.run("%%agent --exec\nx = 1", "a")
        server.request("PATCH", "api/contents/before.ipynb", {"path": "after.ipynb"})
        server.request("PATCH", kernel.jupyter_session, {"path": "after.ipynb"})
        assert kernel.run("%agent vars").text.split() == ["x", "int"]
        assert "after.ipynb" in kernel.run("%agent status").text


def test_a_command_for_a_session_that_does_not_exist_creates_none(kernel):
    for command in ("status", "undo", "vars", "memory", "export out.ipynb"):
        ran = kernel.run(f"%agent {command} -s typo", command)
        assert not ran.ok and "no session named 'typo'" in ran.error
    assert "typo" not in kernel.run("%agent sessions").text


def test_forgetting_again_does_not_stop_a_run(kernel):
    kernel.run("%agent memory set once only")
    assert "Forgot once" in kernel.run("%agent memory forget once", "forget").text
    again = kernel.run("%agent memory forget once", "forget")
    assert again.ok and "Nothing is remembered" in again.text


@pytest.mark.parametrize(
    "settings",
    [
        [f"%config AgentKernel.{name} = {value!r}" for name, value in STRICT.items()],
        [f"%env AGENTKERNEL_{name.upper()}={value}" for name, value in STRICT.items()],
    ],
    ids=["config", "env"],
)
def test_a_busy_kernels_settings_hold_for_a_first_turn_from_elsewhere(server, api, settings):
    name = f"strict-{settings[0][1]}.ipynb"
    flag = server.root / f"{name}.busy"
    with server.kernel(name) as kernel:
        assert kernel.run(settings[0]).ok
        # The others are made by the very cell that keeps the kernel busy.
        wait = "\n".join(settings[1:]) + f"\nimport os, time; open({str(flag)!r}, 'w').close()\n"
        wait += f"while os.path.exists({str(flag)!r}): time.sleep(0.05)"
        busy = in_background(kernel.run, wait)
        until(flag.exists)
        route = server.session(name)
        api.add(python("x = 1"))
        server.post(f"{route}/turns", {"prompt": "Go"})
        flag.unlink()
        busy.result()
    first, second = api.requests[-2:]
    assert "notebook" not in first.tools and "no network" in first.notes
    assert 'approval is "ask"' in second.results[0]

    def is_unsettled():
        server.post(f"{route}/turns", {"prompt": "Again"})
        return "notebook" in api.requests[-1].tools

    # The settings end with the kernel that made them.
    until(is_unsettled)


def test_the_notebook_setting_names_the_session(server):
    with server.kernel("elsewhere.ipynb") as kernel:
        kernel.run("%config AgentKernel.notebook = 'named.ipynb'")
        assert "named.ipynb" in kernel.run("%agent status").text
        assert "default" in kernel.run("%agent sessions").text
        assert "default: ok" in kernel.run("%agent verify").text
        assert "Freed" in kernel.run("%agent gc").text


def test_a_kernels_settings_follow_its_notebook_and_nothing_loosens_them(server, api):
    def offers_cells(notebook):
        answer = server.post(f"{server.session(notebook)}/turns", {"prompt": "Go"})
        assert answer.status == 200, answer.text
        return "notebook" in api.requests[-1].tools

    with server.kernel("Untitled.ipynb") as kernel:
        kernel.run("%config AgentKernel.notebook_access = False")
        server.request("PATCH", "api/contents/Untitled.ipynb", {"path": "real.ipynb"})
        server.request("PATCH", kernel.jupyter_session, {"path": "real.ipynb"})
        assert not offers_cells("real.ipynb") and offers_cells("Untitled.ipynb")
        with Session.open(server.root / "real.ipynb"):
            assert not offers_cells("real.ipynb")
        kernel.run("%env AGENTKERNEL_APPROVAL=aks")
        refused = server.post(f"{server.session('real.ipynb')}/turns", {"prompt": "Go"})
        assert refused.status == 400 and "not 'aks'" in refused.json["message"]


def test_a_cell_attaches_a_file_and_another_notebook_continues_from_the_export(server, api):
    (server.root / "note.txt").write_text("first")
    api.add(python("note = open('attachments/note.txt').read()"), "Read it.", "Read anew.")
    with server.kernel("giving.ipynb") as kernel:
        cell = "%%agent -a note.txt\nRead this"
        assert "Read it." in kernel.run(cell, "read").text
        assert "replayed" in kernel.run(cell, "read").text
        assert kernel.run("%agent export given.ipynb --state").ok
        assert "-s NAME" in kernel.run("%agent import given.ipynb").error
        (server.root / "note.txt").write_text("second")
        assert "Read anew." in kernel.run(cell, "read").text
    for said in ("Started default from given.ipynb.", "Replayed"):
        with server.kernel("taking.ipynb") as kernel:
            assert said in kernel.run("%agent import given.ipynb", "import").text
            assert "first" in kernel.run("%%agent --exec\nnote", "show").text
