"""Writing, sending, steering and stopping prompts."""

import re

from playwright.sync_api import expect

from agentkernel import Session
from tests.support.fake_api import Gate, python
from tests.support.waiting import in_background

SLOW = "import time\nprint('be' + 'gun', flush=True)\ntime.sleep(600)"
COPY = """async text => {
    const picture = new OffscreenCanvas(8, 8);
    picture.getContext('2d');
    const kinds = { 'image/png': await picture.convertToBlob() };
    if (text) kinds['text/plain'] = new Blob([text], { type: 'text/plain' });
    await navigator.clipboard.write([new ClipboardItem(kinds)]);
}"""
DROP = """async node => {
    const picture = new OffscreenCanvas(8, 8);
    picture.getContext('2d');
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([await picture.convertToBlob()], 'shot.png'));
    node.dispatchEvent(new DragEvent('drop', { dataTransfer, bubbles: true }));
}"""


def test_a_turn_from_a_cell_shows_in_both_places_and_either_stop_button_ends_one(lab):
    lab.open_notebook("%%agent\nCount", "%%agent\nWait")
    gate = Gate()
    lab.api.add(python("total = 6 * 7"), ["It is", gate, "42."])
    lab.run_cell(0)
    expect(lab.turns).to_contain_text("It is")
    expect(lab.cells.first).to_contain_text("It is")
    gate.open()
    expect(lab.finished("Count")).to_contain_text("42.")

    lab.cells.first.get_by_role("button", name="Insert the code").click()
    expect(lab.cells).to_have_count(3)
    assert lab.sources()[1] == "total = 6 * 7"
    expect(lab.page.locator(".ak-promptCell")).to_contain_text(["Count", "Wait"])

    lab.api.add(python(SLOW))
    lab.run_cell(2)
    expect(lab.turns.last).to_contain_text("begun")
    lab.page.get_by_role("button", name="Interrupt the kernel").click()
    expect(lab.finished("Wait")).to_contain_text("Stopped")

    lab.wait_for_kernel()
    lab.send("Once more", python(SLOW))
    expect(lab.turns.nth(2)).to_contain_text("begun")
    lab.button("Stop").click()
    expect(lab.finished("Once more")).to_contain_text("Stopped")


def test_a_running_turn_is_steered_queued_behind_and_stopped_by_keys(lab):
    lab.open_notebook()
    gate = Gate()
    lab.send("Average", ["Looking.", gate], "Median.", "Plotted.", python(SLOW))
    expect(lab.turns).to_contain_text("Looking.")
    for text, key in [("Use the median", "Enter"), ("Plot", "Alt+Enter"), ("Wait", "Alt+Enter")]:
        lab.prompt.fill(text)
        lab.prompt.press(key)
    expect(lab.sidebar.locator(".ak-unsent")).to_have_count(3)
    # This goes by the same connection, so its answer shows that the steer has arrived.
    lab.sidebar.get_by_label("Effort").select_option("low")
    expect(lab.sidebar.get_by_label("Effort")).to_have_value("low")
    gate.open()
    expect(lab.turns.nth(2)).to_contain_text("begun")
    expect(lab.turns.first.locator(".ak-prompt")).to_have_text(["Average", "Use the median"])
    assert [each.prompt for each in lab.api.requests[1:]] == ["Use the median", "Plot", "Wait"]
    lab.prompt.fill("After that")
    lab.prompt.press("Alt+Enter")
    lab.prompt.press("Escape")
    expect(lab.finished("Wait")).to_contain_text("Stopped")
    expect(lab.prompt).to_have_value("After that")

    lab.prompt.fill("")
    for key, text in [("ArrowUp", "Wait"), ("ArrowUp", "Plot"), ("ArrowDown", "Wait")]:
        lab.prompt.press(key)
        expect(lab.prompt).to_have_value(text)


def test_mentions_and_a_dropped_image_go_along_and_retry_and_edit_branch(lab):
    lab.open_notebook("budget = 1234\nimport json as bud")
    (lab.folder / "sales.csv").touch()
    lab.run_cell(0)
    expect(lab.cells.first).to_contain_text("[1]")
    lab.wait_for_kernel()
    for typed, found in [("Is @bud", "budget"), ("in @sal", "sales.csv"), ("@1234", "Cell")]:
        lab.prompt.press_sequentially(typed)
        expect(lab.sidebar.get_by_role("listbox").get_by_role("option").first).to_contain_text(
            found
        )
        lab.prompt.press("Enter")
    expect(lab.prompt).to_have_value("Is `budget` in `sales.csv` ")
    lab.prompt.evaluate(DROP)
    expect(lab.button("Leave shot.png out")).to_be_visible()
    lab.api.add("Try:\n\n```python\nbudget * 2\n```", "Again.", "Edited.")
    lab.prompt.press("Enter")
    expect(lab.finished("budget")).to_contain_text("attachments/shot.png")
    lab.button("Insert this code").click()
    assert lab.sources()[1] == "budget * 2"
    lab.button("Copy this code").click()
    assert lab.clipboard() == "budget * 2"
    lab.button("Copy the reply").click()
    assert lab.clipboard() == "Try:\n\n```python\nbudget * 2\n```"

    lab.button("Retry, on a new branch").click()
    expect(lab.turns.locator("footer")).to_have_text([re.compile("Turn 2")])
    lab.button("Edit the prompt").click()
    expect(lab.prompt).to_have_value(re.compile("budget = 1234"))
    lab.send("Otherwise")
    expect(lab.turns.locator("footer")).to_have_text([re.compile("Turn 3")])
    for request in lab.api.requests:
        (message,) = request.body["messages"]
        assert "image" in [block["type"] for block in message["content"]]


def test_asking_about_an_error_sends_the_cell_and_its_traceback(lab):
    lab.open_notebook("rate = 1 / 0")
    lab.run_cell(0)
    expect(lab.cells.first).to_contain_text("ZeroDivisionError")
    lab.cells.first.locator(".jp-InputPrompt").click(button="right")
    lab.page.get_by_role("menuitem", name="Ask the Agent About This Error").click()
    expect(lab.prompt).to_be_focused()
    lab.page.keyboard.press("Enter")
    lab.finished("Why does this fail")
    prompt = lab.api.requests[0].prompt
    assert "rate = 1 / 0" in prompt
    assert "ZeroDivisionError: division by zero" in prompt

    lab.command("agentkernel:ask-about-cell")
    lab.cells.first.locator(".cm-content").fill("6 * 7")
    lab.run_cell(0)
    expect(lab.cells.first).to_contain_text("42")
    lab.command("agentkernel:ask-about-cell")
    expect(lab.prompt).to_have_value("Explain this cell.")
    lab.prompt.press("Enter")
    expect(lab.finished("Explain").locator(".ak-prompt .ak-code")).to_have_text(["6 * 7", "42"])


def test_a_compaction_shows_and_a_prompt_stopped_behind_it_is_given_back(lab):
    lab.open_notebook()
    lab.ask("Hello", "Hi.")
    gate = Gate()
    lab.api.summary = ["So far", gate]
    with Session.open(lab.server.root / lab.notebook, base_url=lab.api.url) as session:
        compacting = in_background(session.compact)
        expect(lab.sidebar).to_contain_text("busy with a summary")
        lab.send("Too soon")
        expect(lab.turns.last).to_contain_text("Waiting for a summary")
        lab.button("Stop").click()
        expect(lab.prompt).to_have_value("Too soon")
        expect(lab.turns).to_have_count(1)
        assert not compacting.done()
        lab.button("Stop").click()
        assert "Interrupted" in str(compacting.exception(60))
    expect(lab.sidebar).not_to_contain_text("busy with")
    gate.open()


def test_pasted_images_reach_the_model_and_a_spreadsheets_cells_stay_text(lab):
    lab.open_notebook()
    lab.prompt.click()
    lab.page.context.grant_permissions(["clipboard-write"])
    for text in (None, None, "3\t5"):
        lab.page.evaluate(COPY, text)
        lab.prompt.press("ControlOrMeta+v")
    expect(lab.prompt).to_have_value("3\t5")
    expect(lab.button("Leave image.png out")).to_have_count(2)
    lab.ask("Compare them")
    (message,) = lab.api.requests[0].body["messages"]
    assert [block["type"] for block in message["content"]].count("image") == 2
