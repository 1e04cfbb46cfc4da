"""The panel in its application: where it stands, its settings, and Notebook 7."""

from playwright.sync_api import expect

from tests.browser.lab import Lab
from tests.support.fake_api import Call, Thinking, python


def test_the_three_display_settings(lab):
    def prefer(**settings):
        setting = """async settings => {
            const { requires } = jupyterapp.pluginRegistry._plugins.get('agentkernel:plugin');
            const token = requires.find(each => each.name.endsWith('ISettingRegistry'));
            const registry = await jupyterapp.resolveRequiredService(token);
            await registry.upload('agentkernel:plugin', JSON.stringify(settings));
        }"""
        lab.page.evaluate(setting, settings)

    lab.open_notebook()
    turn = lab.ask("Think", [Thinking("Hmm."), python("x = 1")], "Set.")
    expect(lab.button("Reasoning").first).to_be_visible()
    try:
        prefer(sendWithShiftEnter=True, expandCode=True, showReasoning=False)
        expect(lab.button("Reasoning")).to_have_count(0)
        expect(turn.locator(".ak-code")).to_have_text("x = 1")
        lab.prompt.fill("One")
        lab.prompt.press("Enter")
        expect(lab.prompt).to_have_value("One\n")
        lab.prompt.press("Shift+Enter")
        lab.finished("One")
    finally:
        prefer()


def test_notebook_7_has_the_sidebar(browser, lab):
    with browser.new_page() as page:
        classic = Lab(page, lab.server, lab.api)
        classic.write_notebook("")
        classic.load(f"notebooks/{classic.notebook}")
        classic.wait_for_kernel()
        classic.give_model()
        classic.command("agentkernel:show")
        turn = classic.ask("Hello", python("print(6 * 7)"), "There.")
        expect(turn.locator(".ak-output")).to_have_text("42")
        expect(classic.button("Move to the main area")).to_have_count(0)
        classic.button("Insert as a cell").click()
        expect(classic.cells).to_have_count(2)
        assert classic.sources() == ["", "print(6 * 7)"]
        classic.ask("More", Call("notebook", {"action": "insert", "source": "7 * 8"}), "There.")
        classic.cells.first.get_by_role("button", name="Accept and run").click()
        expect(classic.cells.first.locator(".jp-OutputArea-output")).to_have_text("56")

        classic.cells.first.locator(".cm-content").fill("%%agent Hello again")
        classic.run_cell(0)
        classic.cells.first.get_by_role("button", name="Undo").click()
        expect(classic.cells.first).to_contain_text("Undone.")


def test_the_panel_moves_to_the_main_area_stays_there_over_a_reload_and_comes_back(lab):
    def expect_in(area):
        expect(lab.page.locator(area).filter(has=lab.sidebar)).to_be_visible()
        expect(lab.turns).to_contain_text("There.")

    lab.open_notebook()
    lab.command("docmanager:save")
    lab.ask("Hello", "There.")
    assert lab.sidebar.bounding_box()["width"] >= 399
    lab.button("Move to the main area").click()
    expect_in("#jp-main-dock-panel")
    expect(lab.prompt).to_be_focused()
    expect(lab.cells.first).to_be_visible()
    lab.reload("agentkernel-sidebar")
    expect_in("#jp-main-dock-panel")
    lab.button("Move to the side").click()
    expect_in("#jp-right-stack")

    lab.button("Move to the main area").click()
    lab.page.get_by_role("tab", name="Agent").locator(".lm-TabBar-tabCloseIcon").click()
    expect(lab.sidebar).to_be_hidden()
    lab.page.get_by_role("tab", name="Agent").click()
    expect_in("#jp-right-stack")


def test_the_panel_is_not_blank_after_a_move_with_a_render_waiting(lab):
    # A render that is asked for under an event of no urgency waits until the click is over.
    render_before_next_click = """area => {
        const panel = [...jupyterapp.shell.widgets(area)].find(w => w.id === 'agentkernel-sidebar');
        const render = widget => {
            widget.processMessage({ type: 'update-request' });
            [...widget.children()].forEach(render);
        };
        const news = new EventTarget();
        news.addEventListener('news', () => render(panel));
        const tell = () => news.dispatchEvent(new Event('news'));
        document.addEventListener('click', tell, { capture: true, once: true });
    }"""
    lab.open_notebook()
    lab.ask("Hello", "There.")
    for area, button in (("right", "Move to the main area"), ("main", "Move to the side")):
        lab.page.evaluate(render_before_next_click, area)
        lab.button(button).click()
        lab.ask(f"Left {area}?", "Yes.")
    expect(lab.turns).to_have_count(3)


def test_the_shortcut_shows_the_panel_and_takes_none_of_jupyterlabs(lab):
    lab.open_notebook()
    lab.command("application:toggle-right-area")
    expect(lab.sidebar).to_be_hidden()
    lab.page.keyboard.press("Control+Shift+Semicolon")
    expect(lab.prompt).to_be_focused()
    bound = lab.page.evaluate("jupyterapp.commands.keyBindings.map(each => each.command)")
    assert "application:activate-next-tab-bar" in bound
