"""The State tab: variables, files, typed state and memory."""

import re

from playwright.sync_api import expect

from agentkernel import Session
from tests.support.fake_api import Gate, python
from tests.support.waiting import in_background, until


def test_variables_files_and_memory_pass_between_the_session_and_the_user(lab, tmp_path):
    lab.open_notebook("total = 0")
    lab.run_cell(0)
    code = "total = 42\ndouble = lambda x: 2 * x\nprint('a,b', file=open('é #1.csv', 'w'))"
    lab.ask("Make things", python(code), "Made.")
    lab.tab("State")

    lab.button("Pull total into the notebook").click()
    lab.answer("Replace")
    expect(lab.sidebar).to_contain_text("total is now a variable")
    lab.button("Pull double into the notebook").click()
    lab.answer("Trust and copy")
    expect(lab.sidebar).to_contain_text("double is now a variable")
    assert lab.evaluate("double(total)") == "84"

    lab.sidebar.get_by_title("Preview é #1.csv").click()
    expect(lab.dialog.get_by_role("columnheader")).to_have_text(["a", "b"])
    with lab.page.expect_download() as download:
        lab.answer("Download")
    assert download.value.path().read_text() == "a,b\n"
    assert not (lab.folder / "é #1.csv").exists()
    lab.button("Apply é #1.csv to the project").click()
    expect(lab.sidebar).to_contain_text("is now in your project")
    assert (lab.folder / "é #1.csv").read_text() == "a,b\n"

    (tmp_path / "notes.txt").write_text("by hand")
    files = lab.sidebar.get_by_role("region", name="Files")
    files.locator("input[type=file]").set_input_files(tmp_path / "notes.txt")
    expect(lab.sidebar.get_by_title("Preview notes.txt")).to_contain_text("7 B")

    memory = lab.sidebar.get_by_role("region", name="Memory")
    lab.button("Add a memory").click()
    memory.get_by_label("Name").fill("units")
    memory.get_by_label("Value").fill("imperial")
    lab.button("Save").click()
    lab.button("Edit units").click()
    memory.get_by_label("Value").fill("metric")
    lab.button("Save").click()
    expect(memory.locator(".ak-detail")).to_have_text("metric")
    lab.button("Add a memory").click()
    memory.get_by_label("Name").fill("units")
    memory.get_by_label("Value").fill("SI")
    lab.button("Save").click()
    expect(lab.dialog).to_contain_text("It says: metric")
    with Session.open(lab.server.root / lab.notebook) as session:
        session.memory.remember("units", "any", "user")
        lab.answer("Replace")
        expect(memory.get_by_role("listitem")).to_have_count(2)
        lab.button("Forget units").last.click()
        lab.answer("Forget")
        expect(memory.locator(".ak-detail")).to_have_text(["any (in all projects)"])
        del session.memory["units"]


def test_values_and_files_are_shown_and_an_upload_is_removed(lab, tmp_path):
    lab.open_notebook()
    code = """import pandas as pd, PIL.Image
rate, sales = 0.25, pd.DataFrame({'region': [f'north, {n}' for n in range(120)]})
logo = PIL.Image.new('RGB', (30, 20)); logo.save('logo.png'); logo.save('logo.pdf')
sales.to_csv('sales.csv')
print('![the logo](logo.png)', file=open('notes.md', 'w'))
print('<h1>Report</h1>', file=open('report.html', 'w'))"""
    lab.ask("Make", python(code), "Made.")
    lab.tab("State")
    variables = lab.sidebar.get_by_role("region", name="Variables")
    expect(variables.locator("code")).to_have_text(["logo", "rate = 0.25", "sales"])
    frame = lab.dialog.frame_locator("iframe")
    for name, shown in [
        ("sales", lab.dialog.get_by_role("cell", name="north, 119")),
        ("sales.csv", lab.dialog.get_by_role("cell", name="north, 119")),
        ("logo", lab.dialog.get_by_role("img", name="logo")),
        ("notes.md", lab.dialog.get_by_role("img", name="the logo")),
        ("report.html", frame.get_by_role("heading", name="Report")),
    ]:
        lab.sidebar.get_by_title(f"Preview {name}", exact=True).click()
        if name.startswith("sales"):
            lab.answer("Last")
            expect(lab.dialog).to_contain_text("Rows 101 to 120 of 120")
        expect(shown).to_be_visible()
        lab.answer("Close")

    lab.sidebar.get_by_title("Preview logo.pdf").click()
    expect(lab.dialog.locator("iframe")).to_have_attribute("src", re.compile("^blob:"))
    # The browser starts its viewer, in a frame of its own, only for a file that it takes as a PDF.
    until(lambda: lab.page.title() and any("extension:" in each.url for each in lab.page.frames))
    lab.answer("Close")

    (upload := tmp_path / "mine [1].txt").write_text("by hand")
    files = lab.sidebar.get_by_role("region", name="Files")
    files.locator("input[type=file]").set_input_files(upload)
    lab.button(f"Remove {upload.name}").click()
    expect(lab.sidebar).to_contain_text(f"Removed {upload.name}")
    expect(files.get_by_role("listitem")).to_have_count(5)


def test_an_edit_of_typed_state_keeps_the_rest_and_overwrites_no_newer_value(lab):
    def edit(old, new):
        lab.button("Edit limits").click()
        value.fill(value.input_value().replace(old, new))

    lab.open_notebook()
    lab.ask("Hello")
    state, value = (lab.sidebar.get_by_label(name) for name in ("Typed state", "Value"))
    limits = {"id": 1234567890123456789, "price": 2.0, "note": "x"}
    with Session.open(lab.server.root / lab.notebook) as session:
        session.state["limits"] = limits
        lab.tab("State")
        edit('"x"', '"y"')
        lab.button("Save").click()
        expect(lab.button("Edit limits")).to_be_visible()
        assert repr(session.state["limits"]) == repr(limits | {"note": "y"})

        edit('"y"', '"z"')
        session.state["limits"] = "newer"
        lab.button("Save").click()
        expect(lab.sidebar.get_by_role("alert")).to_contain_text("changed")
        expect(value).to_have_value(re.compile('"z"'))
        assert session.state["limits"] == "newer"
        lab.button("Cancel").click()
        expect(state).to_contain_text("newer")


def test_an_errors_banner_goes_when_its_cause_has_ended(lab):
    lab.open_notebook()
    lab.ask("Hello")
    gate = Gate()
    lab.api.add(["So far", gate])
    with Session.open(lab.server.root / lab.notebook, base_url=lab.api.url) as session:
        session.state["rows"] = 5
        lab.tab("State")
        lab.button("Edit rows").click()
        running = in_background(lambda: session.run("Go"))
        gate.wait()
        lab.button("Save").click()
        expect(lab.sidebar.get_by_role("alert")).to_contain_text("is in turn")
        gate.open()
        running.result(60)
    expect(lab.sidebar.get_by_role("alert")).to_have_count(0)
