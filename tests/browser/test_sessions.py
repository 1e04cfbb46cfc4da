"""The timeline, sessions, and their exports."""

import re

from playwright.sync_api import expect

from agentkernel import Session
from tests.support.fake_api import python
from tests.support.waiting import until


def test_undo_branches_the_timeline_and_a_fork_is_a_session(lab):
    lab.open_notebook()
    lab.ask("One", python("one = 1"), "Set.")
    lab.ask("Two", python("two = 2"), "Set.")
    lab.button("Undo the last turn").click()
    expect(lab.turns).to_have_count(1)
    lab.button("Redo the turn").click()
    expect(lab.turns).to_have_count(2)
    lab.button("Undo the last turn").click()
    turn = lab.ask("Three", python("three = 'two' in dir()\nthree"), "Set.")
    expect(turn.locator(".ak-output")).to_have_text("False")

    lab.sidebar.get_by_role("tab", name="Changes").click()
    lab.page.keyboard.press("ArrowRight")
    nodes = lab.sidebar.locator(".ak-node")
    expect(nodes.locator(".ak-name")).to_have_text(["Three", "Two", "One", "Start"])
    lanes = [dot.get_attribute("cx") for dot in nodes.locator(".ak-graph circle").all()]
    assert lanes[0] == lanes[2] == lanes[3] != lanes[1]
    nodes.get_by_role("button", name="Two").click()
    expect(lab.sidebar.locator(".ak-details li")).to_contain_text(["two"])
    lab.button("Go to turn 2").click()
    expect(nodes.nth(1)).to_have_attribute("aria-current", "true")

    lab.button("Fork from turn 1").dblclick()
    lab.answer("Fork", "trial")
    expect(nodes.nth(2)).to_have_attribute("aria-current", "true")
    lab.tab("State")
    # A new fork has no kernel to ask for values.
    expect(lab.sidebar.get_by_role("region", name="Variables").locator("code")).to_have_text(
        ["one"]
    )

    lab.tab("Sessions")
    rows = lab.sidebar.get_by_role("listitem")
    expect(rows).to_have_text([re.compile(r"default.*active.*kB"), re.compile("trial")])
    lab.button("Pause default").click()
    expect(rows.first).to_contain_text("paused")
    lab.button("Restore default").click()
    expect(rows.first).to_contain_text("active")
    lab.button("Rename trial").click()
    lab.answer("Rename", "kept")
    lab.button("Delete kept").click()
    lab.answer("Delete")
    expect(rows).to_have_count(1)
    lab.tab("Chat")
    expect(lab.turns.locator(".ak-prompt")).to_have_text(["One", "Two"])

    lab.button("New session").click()
    lab.answer("Create", "fresh")
    expect(lab.turns).to_have_count(0)
    lab.sidebar.get_by_label("Current session").select_option(label="default")
    expect(lab.turns).to_have_count(2)
    assert set(lab.sessions()) == {"default", "fresh"}


def test_an_export_is_continued_and_a_deleted_notebooks_sessions_come_back_or_go(lab):
    lab.write_notebook("")
    with Session.open(lab.server.root / lab.notebook, base_url=lab.api.url) as session:
        lab.api.add(python("print(6 * 7)"), "It is forty-two.")
        session.run("Multiply")
        session.export(lab.folder / "report.ipynb")
        session.fork("spare").close()
    lab.command("docmanager:open", path=lab.notebook.replace("analysis", "report"))
    lab.command("agentkernel:show")
    lab.button("Continue from here").click()
    expect(lab.turns).to_contain_text(re.compile("Multiply.*42.*It is forty-two", re.DOTALL))
    expect(lab.button("Continue from here")).to_have_count(0)

    lab.server.request("DELETE", f"api/contents/{lab.notebook}")
    orphans = f"agentkernel/sessions?notebook={lab.notebook}&orphans=true"
    until(lambda: str(lab.server.get(orphans).json).count("-deleted-") == 2)
    lab.tab("Sessions")
    lab.sidebar.get_by_role("button", name="Delete spare of analysis-deleted").click()
    lab.answer("Delete")
    expect(lab.sidebar.get_by_role("button", name="Bring back")).to_have_count(1)
    lab.sidebar.get_by_role("button", name="Bring back default").click()
    expect(lab.sidebar.get_by_role("heading", level=2)).to_contain_text("analysis-deleted")
    lab.tab("Chat")
    expect(lab.finished("Multiply")).to_contain_text("forty-two")


def test_a_refused_form_stays_and_an_export_replaces_an_open_one_only_when_told_to(lab):
    lab.open_notebook()
    lab.ask("First", python("total = 42"), "Set.")

    def refused(button, text, reason):
        form = lab.dialog.element_handle()
        lab.dialog.get_by_role("textbox").fill(text)
        lab.answer(button)
        expect(lab.dialog.get_by_role("alert")).to_contain_text(reason)
        expect(lab.dialog.get_by_role("textbox")).to_have_value(text)
        expect(lab.dialog.get_by_role("textbox")).to_be_focused()
        assert form.evaluate("form => form.isConnected")

    lab.button("Fork the session").click()
    refused("Fork", "default", "already")
    lab.answer("Cancel")
    lab.button("Export as a notebook").click()
    refused("Export", "absent/report", "does not exist")
    lab.dialog.get_by_role("textbox").fill("report")
    lab.page.keyboard.press("Enter")
    lab.answer("Open")
    expect(lab.sidebar.get_by_role("heading", level=2)).to_have_text("report.ipynb")
    assert "total = 42" in lab.sources()

    lab.cells.locator(".cm-content", has_text="total = 42").fill("unsaved")
    lab.command("docmanager:open", path=lab.notebook)
    expect(lab.sidebar.get_by_role("heading", level=2)).to_have_text("analysis.ipynb")
    lab.finished("First")
    lab.ask("More", python("later = 1"), "Set.")
    (other := lab.folder / "other.ipynb").write_text("mine")
    lab.button("Export as a notebook").click()
    refused("Export", "other", "You already have")
    refused("Export", "report", "unsaved edits")
    lab.answer("Replace")
    lab.answer("Open")
    expect(lab.sidebar.get_by_role("heading", level=2)).to_have_text("report.ipynb")
    assert "later = 1" in lab.sources() and "unsaved" not in lab.sources()
    assert other.read_text() == "mine"
