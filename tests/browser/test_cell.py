"""A turn under its `%%agent` cell, in chromium, and the outputs that need a frame."""

import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import nbformat
import pytest
from playwright.sync_api import expect

from tests.support.fake_api import Call, Gate, python
from tests.support.waiting import in_background, until

FRAME = "import pandas as pd\nsales = pd.DataFrame({'region': ['N', 'S'], 'units': [3, 5]})\n"


@pytest.fixture
def site():
    """An address, and the paths that were asked of it. Playwright misses a sandboxed frame's."""
    requested = []

    class Recorder(BaseHTTPRequestHandler):
        def do_GET(self):
            requested.append(self.path)
            self.send_error(404)

    with ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as server:
        in_background(server.serve_forever)
        yield f"http://127.0.0.1:{server.server_port}/leak", requested
        server.shutdown()


def turn_in(lab, index):
    return lab.cells.nth(index).get_by_role("article")


def run_turn(lab, index, *replies):
    lab.api.add(*replies)
    lab.run_cell(index)
    expect(turn_in(lab, index).locator("footer")).to_be_visible()
    lab.wait_for_kernel()
    return turn_in(lab, index)


def press(turn, name):
    turn.get_by_role("button", name=name, exact=True).click()


def saved_text(lab, index):
    lab.command("docmanager:save")
    notebook = nbformat.read(lab.server.root / lab.notebook, as_version=4)
    nbformat.validate(notebook)
    return json.dumps(notebook.cells[index].outputs, ensure_ascii=False)


def wait_for_output(lab, index, text):
    cell = f"jupyterapp.shell.currentWidget.model.cells.get({index})"
    lab.page.wait_for_function(f"text => JSON.stringify({cell}.toJSON()).includes(text)", arg=text)


def test_the_answer_and_the_plot_come_first_and_a_step_is_inserted_with_what_it_needs(lab):
    lab.open_notebook("%%agent plot the sales")
    remember = Call("memory", {"action": "remember", "key": "units", "text": "boxes"})
    plot = "sales.plot.bar(x='region');"
    turn = run_turn(
        lab,
        0,
        ["Loading it.", python(FRAME + "print(*range(500), sep='\\n')\nsales['Units']")],
        [remember, python(plot)],
        "**South** leads.",
    )
    expect(turn.locator("> .ak-markdown")).to_have_text("South leads.")
    expect(turn.locator("img")).to_be_visible()
    expect(turn).not_to_contain_text("KeyError")
    assert turn.bounding_box()["height"] < 600

    press(turn, "3 steps, 1 failed")
    expect(turn).to_contain_text("KeyError: 'Units'")
    expect(turn).to_contain_text("Remembered units")
    turn.get_by_role("button", name="Insert as a cell").last.click()
    expect(lab.cells.nth(1)).to_be_focused()
    lab.page.keyboard.press("Shift+Enter")
    expect(lab.cells.nth(1).locator("img")).to_be_visible()
    assert lab.sources()[1:] == [f"# From the agent's earlier steps\n{FRAME}\n{plot}", ""]


def test_undo_marks_the_cell_gives_the_variable_back_and_outlives_the_kernel(lab):
    lab.open_notebook("df = [1, 2, 3]", "%%agent -i df -o df\nTidy", "%%agent\nGo on")
    lab.run_cell(0)
    first = run_turn(lab, 1, python("df.clear()"), "Tidied.")
    assert lab.evaluate("df") == "[]"
    press(first, "Undo")
    expect(first).to_contain_text("df has its value from before turn 1 again")
    assert lab.evaluate("df") == "[1, 2, 3]"
    second = run_turn(lab, 2, "Went on.")
    expect(first).to_contain_text("Undone.")

    lab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    press(second, "Undo")
    wait_for_output(lab, 2, "Undone.")
    assert "Undone." in saved_text(lab, 1) and "Undone." in saved_text(lab, 2)

    copy = lab.notebook.replace("analysis", "saved-as")
    saved = lab.server.get(f"api/contents/{lab.notebook}").json["content"]
    lab.server.request("PUT", f"api/contents/{copy}", {"type": "notebook", "content": saved})
    lab.close_notebooks()
    lab.command("docmanager:open", path=copy)
    press(first, "Redo")
    expect(first).not_to_contain_text("Undone.")
    assert lab.server.get(f"{lab.server.session(lab.notebook)}/turns").json == []

    # With no session to draw from, the saved outputs show.
    lab.server.request("DELETE", lab.server.session(copy))
    expect(first).to_have_count(0)
    expect(lab.cells.nth(2)).to_contain_text(re.compile("Undone.*Went on.*Turn 2", re.S))


def test_a_cell_catches_up_after_a_reload_and_its_step_is_approved_there(lab):
    lab.open_notebook("%%agent\nGo")
    lab.set_variables(AGENTKERNEL_APPROVAL="ask")
    lab.command("docmanager:save")
    gate = Gate()
    lab.api.add([python("first = 1"), python("second = 2")], ["alpha", gate, "beta"])
    lab.run_cell(0)
    turn = turn_in(lab, 0)
    expect(turn.get_by_role("group", name="Approval")).to_be_visible()
    expect(turn).to_contain_text("first = 1")
    expect(turn).not_to_contain_text("second = 2")
    press(turn, "Always")
    expect(turn).to_contain_text("alpha")

    lab.reload()
    expect(turn).to_contain_text("alpha")
    gate.open()
    expect(turn.get_by_role("button", name="Undo")).to_be_visible()
    wait_for_output(lab, 0, "beta")
    assert "Working" not in saved_text(lab, 0)


def test_charts_tables_and_maps_are_drawn_in_frames_that_fetch_only_after_a_click(lab, site):
    lab.open_notebook("%%agent\nDraw")
    leak, requested = site
    restless = f'<style></style><meta http-equiv=refresh content="0;{leak}"><table><td>still'
    page = f"<p id=p></p><script>p.append('ran'); fetch('{leak}-page'); parent.pwned = 1</script>"
    code = f"""{FRAME}
import altair as alt, plotly.graph_objects as go
from IPython.display import HTML
display(alt.Chart(sales).mark_bar().encode(x='region', y='units'))
go.Figure(go.Bar(x=sales.region, y=sales.units)).show()
display(sales.style.highlight_max('units', color='red'))
display(HTML({restless!r}))
display(alt.Chart('{leak}-data').mark_bar().encode(x='a:N'))
display(HTML({page!r}))"""
    turn = run_turn(lab, 0, python(code), "Drawn.")
    expect(lab.cells.first.get_by_role("button", name="Undo")).to_have_count(1)
    for place in (lab.turns, turn):
        vega, plotly, table, still = (place.locator("iframe").nth(n) for n in range(4))
        vega.scroll_into_view_if_needed()
        expect(vega.content_frame.locator(".mark-rect path")).to_have_count(2)
        expect(plotly.content_frame.locator(".bars .point")).to_have_count(2)
        cell = table.content_frame.get_by_role("cell", name="5")
        expect(cell).to_have_css("background-color", "rgb(255, 0, 0)")
        expect(still.content_frame.get_by_role("cell")).to_have_text("still")
        expect(place.get_by_role("button", name="Load")).to_be_attached()
    assert not requested

    for button, path in (("Load", "/leak-data"), ("Show", "/leak-page")):
        turn.get_by_role("button", name=button, exact=True).press("Enter")
        # A new frame stays paused until Playwright gets to run.
        until(lambda path=path: lab.page.title() and path in requested)
    expect(turn.locator("iframe").last.content_frame.locator("p")).to_have_text("ran")
    assert lab.page.evaluate("window.pwned") is None
