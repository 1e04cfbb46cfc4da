"""What a cell shows stays true, and Run All pays for nothing twice."""

import nbformat

from agentkernel import Session
from tests.support.fake_api import Call, HttpError, python
from tests.support.waiting import until


def test_the_saved_outputs_put_the_answer_first_and_bound_the_rest(kernel, api):
    failing = "print(*range(5000), sep='\\n')\nimport json\njson.loads('{')"
    api.add(["Trying.", python(failing)], python("6 * 7"), "It is **42**.")
    ran = kernel.run("%%agent -s drawn what is it?", "drawn")
    assert api.requests[-3].prompt == "what is it?"
    lead, result = (ran.outputs[at] for at in (0, 1))
    folded, _, answer = lead["text/html"].rpartition("</details>")
    assert "2 steps, 1 failed" in folded and "<details open" not in folded
    assert "JSONDecodeError" in folded and "Traceback" not in folded and len(folded) < 3000
    assert "<strong>42</strong>" in answer and result["text/plain"] == "42"


def test_an_undo_marks_the_cell_and_gives_back_what_it_replaced(server, api):
    cells = {"data": "df = [1, 2]", "harm": "%%agent -i df -o df\nTidy"}
    api.add(python("df.clear()"), "Tidied.")
    with server.kernel("undone.ipynb") as kernel:
        kernel.run(cells["data"], "data")
        harm = kernel.run(cells["harm"], "harm")
        assert "from before turn 1" in kernel.run("%agent undo", "undo").text
        assert kernel.value("df") == "[1, 2]" and harm.text.startswith("Undone.")
        kernel.run("%agent redo", "redo")
        assert kernel.value("df") == "[]" and "Undone." not in harm.text

        kernel.run("df.append('mine')")
        with Session.open(server.root / "undone.ipynb") as elsewhere:
            elsewhere.undo()
        assert "it has changed since" in kernel.run("pass").text
        assert kernel.value("df") == "['mine']" and harm.text.startswith("Undone.")
    with server.kernel("undone.ipynb") as kernel:
        shown = [kernel.run(code, cell).text for cell, code in cells.items()]
        assert "Undone." in shown[1] and kernel.value("df") == "[1, 2]"


def test_running_a_cell_again_says_what_that_means_for_other_turns(kernel, api):
    api.add(python("half = 1"), HttpError(400, "Bad luck"), "First.", "Second.", "Anew.")
    assert not kernel.run("%%agent -s again\nOne", "one").ok
    said = kernel.run("%%agent -s again\nOne", "one").text
    assert "turn 1, failed. What it did stays (Made half" in said
    later = kernel.run("%%agent -s again\nTwo", "two")
    assert "later turn 3 is undone too" in kernel.run("%%agent -s again --retry\nOne", "one").text
    assert later.text.startswith("Undone.")


def test_a_prompt_that_reached_no_model_is_not_sent_later(kernel, api):
    api.add(HttpError(401, "No such key"), "Hello.")
    failed = kernel.run("%%agent -s keyless\nDrop the table", "lost")
    assert "The prompt was not kept" in failed.error and "%env" not in failed.error
    kernel.run("%%agent -s keyless\nHello", "kept")
    assert "Drop the table" not in str(api.requests[-1].body)


def test_the_question_stands_under_the_step_that_it_is_about(kernel, api):
    kernel.run("%config AgentKernel.approval = 'ask'")
    api.add([python("first = 1"), python("second = 2")], "Over.")
    ran = kernel.run("%%agent -s asked\nSet", "asked", typed=["y", "Not now"])
    kernel.run("%config AgentKernel.approval = None")
    asking = [frame for frame in ran.frames if "waits for your approval" in frame]
    assert asking[0].endswith("first = 1") and "second" not in asking[0]
    assert asking[-1].endswith("second = 2")
    assert "You denied this step" in ran.text and "The user" not in ran.text


def test_a_cell_is_known_again_in_any_front_end(server, api):
    cells = ["%%agent\nCount", "%%agent\nCount", "%agent undo"]
    front_ends = {
        "VS Code": lambda n: f"vscode-notebook-cell:/a.ipynb#W{n}sZmlsZQ",
        "VS Code, with a cell above": lambda n: f"vscode-notebook-cell:/a.ipynb#W{n + 1}sZmlsZQ",
        "JupyterLab": lambda n: f"cell-{n}",
        "Colab": lambda n: {"colab": {"cell_id": f"c{n}"}},
        "nbclient": lambda n: None,
    }
    api.add("One.", "Two.")
    asked = len(api.requests)
    for name, identify in front_ends.items():
        with server.kernel("travelled.ipynb") as kernel:
            order = [0, 1, 2] if name == "nbclient" else [0, 1, 2, 0]
            shown = [kernel.run(cells[n], identify(n)).text for n in order]
            assert "One." in shown[0] and "Two." in shown[1], name
            assert len(api.requests) == asked + 2, name
    with Session.open(server.root / "travelled.ipynb") as session:
        assert [node.on_branch for node in session.timeline()] == [True, False]


def test_a_copy_of_a_notebook_gets_forks_of_its_sessions(server, api):
    source = "%%agent -o n\nCount"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source, id="count")])
    nbformat.write(notebook, server.root / "original.ipynb")
    api.add(python("n = 1"), "One.")
    with server.kernel("original.ipynb") as kernel:
        kernel.run(source, "count")
    asked = len(api.requests)

    duplicate = server.post("api/contents", {"copy_from": "original.ipynb"}).json["path"]
    server.request("PUT", "api/contents/saved-as.ipynb", {"type": "notebook", "content": notebook})
    for name in (duplicate, "saved-as.ipynb"):
        until(lambda name=name: server.get(f"agentkernel/sessions?notebook={name}").json)
    nbformat.write(notebook, server.root / "copied.ipynb")
    with server.kernel("copied.ipynb") as kernel:
        said = kernel.run(source, "count").text
        assert "is a copy of" in said and "replayed" in said and len(api.requests) == asked
        assert "2" in kernel.run("%%agent --exec\nn += 1; n", "more").text
        kernel.run("%agent delete", "delete")
        assert "replayed" not in kernel.run(source, "count").text
    with Session.open(server.root / "original.ipynb") as session:
        assert len(session.timeline()) == 1


def test_the_model_hears_when_a_variable_that_it_copied_has_changed(kernel, api):
    def notes(flags=""):
        kernel.run(f"%%agent -s stale --again {flags}\nWhat is the total?", "total")
        return api.requests[-1].notes

    kernel.run("units, rate = [1, 2], 5")
    api.add(Call("notebook", {"action": "fetch", "name": "units"}), python("rate = 6"), "3.")
    notes("-i rate -o rate")
    assert "has changed" not in notes()
    kernel.run("units[:] = [1000, 2000]")
    said = notes()
    assert "units has changed since turn 1" in said and "rate has" not in said
    kernel.run("rate = 7")
    said = notes("-i units")
    assert "your copy of units no longer holds" in said and "rate has changed" in said


def test_the_model_hears_of_the_last_error_until_its_cell_runs_well(kernel, api):
    kernel.run("def mean(values):\n    return sum(values) / len(values)\nmean([])", "broken")
    kernel.run("%%agent -s errors\nWhy?", "why")
    said = api.requests[-1].notes
    assert "ZeroDivisionError" in said and "return sum(values) / len(values)" in said
    assert "In the cell broken" in said and "Cell In[" in said and "IPython" not in said
    assert "in the notebook's cell why" in said
    kernel.run("mean([1])", "broken")
    kernel.run("%%agent -s errors\nAnd now?", "why")
    assert "last error no longer holds" in api.requests[-1].notes
