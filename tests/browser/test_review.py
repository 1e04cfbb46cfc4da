"""Deciding on the agent's changes to files and cells."""

import nbformat
from playwright.sync_api import expect

from agentkernel import Session
from tests.support.fake_api import Call, python


def test_changes_are_reviewed_accepted_rejected_and_reverted(lab):
    lab.open_notebook()
    (module := lab.folder / "clean.py").write_text("def total(rows):\n    return 0\n")
    (lab.folder / "old.txt").write_text("old")
    work = (
        "!sed -i 's/0/sum(rows)/' clean.py; rm old.txt; echo '<b>made</b>' > 'my report.txt'\n"
        "!echo 'import clean' > conftest.py"
    )
    turn = lab.ask("Fix it", python(work), "See [the report](my%20report.txt).")
    turn.get_by_role("link", name="the report").click()
    expect(lab.dialog).to_contain_text("<b>made</b>")
    lab.answer("Close")
    lab.command("docmanager:open", path=str(module.relative_to(lab.server.root)))
    turn.get_by_role("button", name="4 files to review").click()

    def file(path):
        return lab.sidebar.get_by_role("listitem", name=path)

    expect(file("clean.py").locator("ins")).to_have_text("    return sum(rows)")
    expect(file("my report.txt").locator("ins")).to_have_text("<b>made</b>")
    expect(file("conftest.py")).to_contain_text("Every test run")
    file("conftest.py").get_by_role("button", name="Reject").click()
    expect(lab.sidebar.get_by_role("tab", name="Changes")).to_contain_text("3")
    (lab.folder / "old.txt").write_text("needed after all")
    lab.button("Compare with your files again").click()
    expect(file("old.txt")).to_contain_text("Conflict. You have changed it")
    assert "return 0" in module.read_text()
    file("old.txt").get_by_role("button", name="Reject").click()
    expect(file("old.txt")).to_have_count(0)
    lab.button("Accept all").click()
    editor = lab.page.locator(".jp-FileEditor")
    expect(editor).to_contain_text("return sum(rows)")
    lab.button("Revert the last accept").click()
    expect(editor).to_contain_text("return 0")
    expect(lab.sidebar).to_contain_text("2 files to review")
    assert not (lab.folder / "my report.txt").exists()


def test_a_failed_cell_is_fixed_by_an_edit_in_the_cell(lab):
    lab.open_notebook("rows = [1, 2]", "total = sum(row)\ntotal", "print('old')", "rows")
    _, failing, old, last = (
        cell.id for cell in nbformat.read(lab.folder / "analysis.ipynb", 4).cells
    )
    for index in range(3):
        lab.run_cell(index)
    lab.api.add(
        [
            Call(
                "notebook",
                {"action": "edit", "cell": failing, "source": "total = sum(rows)\ntotal"},
            ),
            Call("notebook", {"action": "insert", "after": failing, "source": "mean = total / 2"}),
            Call("notebook", {"action": "delete", "cell": old}),
            Call("notebook", {"action": "edit", "cell": last, "source": "rows[0]"}),
        ],
        "It was a typo.",
    )
    lab.cells.nth(1).get_by_role("button", name="Fix", exact=True).click()
    expect(lab.finished("Fix this cell")).to_contain_text("4 cells to review")
    assert "NameError" in lab.api.requests[0].prompt

    def proposal(index, name="this edit"):
        return lab.cells.nth(index).get_by_role("region", name=name)

    expect(proposal(1).locator("ins")).to_have_text("total = sum(rows)")
    lab.cells.nth(3).locator(".cm-content").fill("rows  # mine")
    expect(proposal(3)).to_contain_text("Conflict")
    proposal(3).get_by_role("button", name="Reject", exact=True).click()
    expect(proposal(3)).to_have_count(0)
    expect(proposal(1)).to_contain_text("Edit 1 of 3")
    proposal(1).get_by_role("button", name="Accept and run all").click()
    expect(lab.cells.nth(1).locator(".jp-OutputArea-output")).to_have_text("3")
    expect(lab.page.locator(".ak-inset")).to_have_count(0)
    edited = ["rows = [1, 2]", "total = sum(rows)\ntotal", "mean = total / 2", "rows  # mine"]
    assert lab.sources() == edited and lab.evaluate("mean") == "1.5"

    lab.command("notebook:undo-cell-action")
    assert lab.sources()[2] == "print('old')"
    lab.command("notebook:redo-cell-action")
    lab.cells.nth(1).locator(".cm-content").click()
    lab.page.keyboard.press("ControlOrMeta+z")
    assert lab.sources()[1] == "total = sum(row)\ntotal"

    with Session.open(lab.server.root / lab.notebook) as session:
        assert len(session.revert()) == 2
        expect(lab.cells.nth(2).locator(".jp-OutputArea-output")).to_have_text("old")
        expect(proposal(2, "to delete this cell")).to_be_visible()
        lab.tab("Changes")
        expect(lab.sidebar).to_contain_text("3 cells to review")
        session.checkout(0)
        expect(lab.page.locator(".ak-proposal")).to_have_count(0)
