"""How the chat shows turns, and keeps up with them."""

import re

from playwright.sync_api import expect

from agentkernel import Session
from tests.support.fake_api import Call, Gate, python

HOSTILE = '<img src=x onerror="window.pwned = true">'


def test_a_reload_or_a_dropped_connection_in_mid_turn_loses_and_repeats_nothing(lab):
    lab.open_notebook()
    lab.command("docmanager:save")
    first, second = Gate(), Gate()
    lab.send("Go", python("print('once')"), ["alpha", first, "beta", second, "gamma"])
    said = lab.turns.locator("> .ak-markdown")
    expect(said).to_have_text("alpha")

    lab.page.evaluate("sockets.filter(s => s.url.includes('agentkernel')).forEach(s => s.close())")
    first.open()
    expect(said).to_have_text(re.compile(r"^alpha\s*beta$"))

    lab.prompt.fill("Half a thought")
    lab.reload()
    expect(lab.prompt).to_have_value("Half a thought")
    expect(said).to_have_text(re.compile(r"^alpha\s*beta$"))
    second.open()
    lab.finished("Go")
    expect(said).to_have_text(re.compile(r"^alpha\s*beta\s*gamma$"))
    expect(lab.turns.locator(".ak-output")).to_have_text("once")
    assert len(lab.api.requests) == 2


def test_another_programs_session_is_noticed_and_a_long_one_opens_at_its_end(lab):
    lab.open_notebook(model=False)
    route = lab.server.session(lab.notebook, "script")
    expect(lab.sidebar.get_by_label("Current session")).to_contain_text("script")
    lab.close_notebooks()
    for number in range(1, 13):
        lab.server.post(f"{route}/turns", {"code": f"print('turn', {number})"})
    lab.command("docmanager:open", path=lab.notebook)
    expect(lab.turns.last).to_contain_text("turn 12")
    with Session.open(lab.server.root / lab.notebook, name="script") as session:
        session.state["limits"] = {"rows": 5}
        session.undo()
        expect(lab.turns).to_have_count(10)
        expect(lab.turns.last).to_be_in_viewport()
        lab.button("Show earlier turns").click()
        expect(lab.turns.locator(".ak-output")).to_have_text([f"turn {n}" for n in range(1, 12)])
        expect(lab.turns.first).not_to_be_in_viewport(ratio=1)
        lab.tab("State")
        lab.tab("Chat")
        lab.button("Undo the last turn").click()
        expect(lab.turns).to_have_count(10)
        expect(lab.turns.nth(1)).to_be_in_viewport(ratio=1)
        expect(lab.turns.last).not_to_be_in_viewport()


def test_hostile_text_is_inert_in_the_cell_and_the_sidebar(lab):
    lab.open_notebook(f"%%agent\nShow {HOSTILE}", "1 / 0")
    leak = f"{lab.server.url}leak"
    html = (
        f'{HOSTILE}<script>window.pwned = true</script><img src="{leak}">'
        f'<p style="background: url({leak})">shown</p>'
        '<button data-commandlinker-command="notebook:delete-cell">Click</button>'
    )
    bundle = {"text/html": html, "application/javascript": "window.pwned = true"}
    code = f"display({bundle!r}, raw=True)\nprint({HOSTILE!r})"
    reply = f"{HOSTILE} ![chart]({leak}) [go](javascript:window.pwned=true) The end."
    requested = []
    lab.page.on("request", lambda request: requested.append(request.url))
    lab.api.add(python(code), reply)
    lab.run_cell(0)

    turn = lab.finished("Show")
    expect(lab.cells.first).to_contain_text("The end.")
    expect(turn.locator(".ak-output").first).to_contain_text("shown")
    expect(turn.locator("> .ak-markdown")).to_contain_text(HOSTILE)
    lab.button("New session").click()
    lab.answer("Create", HOSTILE)
    expect(lab.dialog.get_by_role("alert")).to_contain_text("<img src=x")
    expect(lab.dialog.get_by_role("textbox")).to_have_value(HOSTILE)
    lab.answer("Cancel")

    armed = "img[src], script, [onerror], [data-commandlinker-command], a[href^='javascript']"
    expect(lab.sidebar.locator(armed)).to_have_count(0)
    assert lab.page.evaluate("window.pwned") is None
    assert not [url for url in requested if url.startswith(leak)]


def test_a_flood_of_output_leaves_the_page_usable(lab):
    lab.open_notebook()
    flood = "for n in range(100_000): print(n, flush=n % 2000 == 0)"
    turn = lab.ask("Flood", python(flood), python("print('x' * 10**7)"), "Over.")
    expect(turn.locator(".ak-output").first).to_contain_text("99999")
    assert len(turn.inner_text()) < 10_000


def test_output_follows_its_end_and_tables_maths_and_money_read_as_meant(lab):
    lab.open_notebook()
    counting = (
        "import itertools, time\nfor n in itertools.count():\n"
        "    print(*(f'line {n}.{i}' for i in range(10)), sep='\\n', flush=True); time.sleep(0.3)"
    )
    table = "| Term | Note |\n| --- | --- |\n| $|x|$ | " + "a long remark " * 12 + "|"
    aligned = "\\begin{align}\na &= b\n- c\n\\end{align}"
    lab.send("Count", [f"US$5/kg vs 7$\n\n{table}\n\n{aligned}", python(counting)])
    output = lab.turns.locator(".ak-output")
    expect(output).to_contain_text("line 4.0")
    box = output.element_handle()
    at_end = "box => box.scrollTop > 0 && box.scrollHeight - box.scrollTop - box.clientHeight < 2"
    lab.page.wait_for_function(at_end, arg=box)
    output.hover()
    lab.page.mouse.wheel(0, -10_000)
    lab.page.wait_for_function("box => box.scrollTop === 0", arg=box)
    box.evaluate("box => box.scrollTop = 50")
    shown = output.inner_text()
    expect(output).not_to_have_text(shown)
    assert box.evaluate("box => box.scrollTop") == 50
    lab.button("Stop").click()

    turn = lab.finished("Count")
    expect(turn).to_contain_text("US$5/kg vs 7$")
    expect(turn.locator("mjx-container")).to_have_count(2)
    expect(turn.get_by_role("cell").last).to_contain_text("a long remark")
    assert turn.get_by_role("table").evaluate("table => table.scrollWidth <= table.clientWidth")
    lab.button("Show larger").click()
    expect(lab.dialog).to_contain_text("line 4.0")
    assert lab.dialog.locator(".ak-output").first.bounding_box()["height"] > 400
    lab.answer("Close")


def test_a_card_is_in_the_past_tense_once_its_call_has_worked_and_a_plot_opens_larger(lab):
    lab.open_notebook("df = [1]")
    lab.run_cell(0)
    fetches = [Call("notebook", {"action": "fetch", "name": name}) for name in ("df", "absent")]
    turn = lab.ask("Fetch", fetches, python("import PIL.Image\nPIL.Image.new('RGB', (640, 480))"))
    cards = turn.get_by_role("region", name="notebook step").locator("header")
    expect(cards).to_have_text(["Copied df from the notebook", "Copy absent from the notebook"])
    small = turn.locator("img").bounding_box()["height"]
    turn.locator("img").click()
    assert lab.dialog.locator("img").bounding_box()["height"] > 1.5 * small
    lab.answer("Close")
