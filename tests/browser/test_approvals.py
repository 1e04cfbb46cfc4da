"""Steps that wait for the user."""

from playwright.sync_api import expect

from tests.support.fake_api import Gate, python


def test_steps_wait_for_approval_and_land_in_the_notebook_that_asked(lab):
    lab.open_notebook()
    first = lab.notebook
    lab.set_variables(AGENTKERNEL_APPROVAL="ask")
    gate = Gate()
    lab.send("Tidy up", python("print('ri' + 'sky')"), [python("print('sa' + 'fe')"), gate])
    reason = lab.sidebar.get_by_role("textbox", name="Reason for denying")
    reason.fill("Too risky")
    reason.press("Enter")
    expect(lab.turns).to_contain_text("You denied this step")
    expect(lab.prompt).to_be_focused()

    lab.open_notebook(model=False)
    expect(lab.sidebar).to_contain_text("Ask about this notebook")
    gate.open()
    lab.page.get_by_role("button", name="Show", exact=True).click()
    lab.tab("State")
    expect(lab.sidebar.get_by_role("img", name="waits for approval")).to_be_visible()
    lab.button("Show the step").click()
    lab.button("Allow").dblclick()
    expect(lab.finished("Tidy up").locator(".ak-output").last).to_have_text("safe")
    expect(lab.sidebar.get_by_role("alert")).to_have_count(0)
    assert "Too risky" in lab.api.requests[1].results[0]
    assert lab.sessions() == {}
    lab.notebook = first
    assert list(lab.sessions()) == ["default"]


def test_a_waiting_step_marks_the_panels_icon_and_a_button_leads_to_it(lab):
    lab.open_notebook()
    lab.set_variables(AGENTKERNEL_APPROVAL="ask")
    gate = Gate()
    lab.send("Go", ["A line.\n\n" * 60, gate, python("x = 1")])
    expect(lab.turns.get_by_text("A line.").nth(59)).to_be_in_viewport()
    lab.sidebar.get_by_role("group", name="Conversation").hover()
    lab.page.mouse.wheel(0, -10_000)
    expect(lab.button("Latest ↓")).to_be_visible()
    icon = lab.page.locator(".lm-TabBar-tab[data-id=agentkernel-sidebar]").element_handle()
    has_badge = "icon => getComputedStyle(icon, '::after').width === '8px'"
    assert not icon.evaluate(has_badge)

    gate.open()
    lab.page.wait_for_function(has_badge, arg=icon)
    expect(lab.button("Allow")).not_to_be_in_viewport()
    lab.button("A step waits for approval ↓").click()
    expect(lab.button("Allow")).to_be_in_viewport()
    icon.click()
    expect(lab.sidebar).to_be_hidden()
    assert icon.evaluate(has_badge)
    lab.page.get_by_role("button", name="Show", exact=True).click()
    lab.button("Allow").click()
    lab.finished("Go")
    assert not icon.evaluate(has_badge)
