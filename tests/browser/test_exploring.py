"""Approaches side by side, what a turn did to a table, and a project's MCP servers."""

import json

from playwright.sync_api import expect

from tests.support.fake_api import python
from tests.support.mcp_server import program


def obey(request):
    return "That is my **result**." if request.step else python(request.prompt)


def test_approaches_run_side_by_side_and_one_is_kept(lab):
    lab.open_notebook()
    lab.set_variables(AGENTKERNEL_APPROVAL="ask")
    lab.api.add(*[obey] * 9)
    lab.button("Try several approaches at once").click()
    plot = "import matplotlib.pyplot as plt; plt.plot([1, 3]); score = 0.25"
    lab.prompt.fill(f"low: {plot}\nhigh: score = 0.75\nslow: import time; time.sleep(600)")
    lab.prompt.press("Shift+Enter")
    names = ("low", "high", "slow")
    low, high, slow = (lab.sidebar.get_by_role("group", name=n, exact=True) for n in names)
    lab.button("Always").click()
    expect(low.get_by_role("img")).to_be_visible()
    expect(slow).to_contain_text("time.sleep(600)…")
    lab.reload()
    slow.get_by_role("button", name="Stop").click()
    expect(slow).to_contain_text("Stopped")
    expect(lab.sidebar.get_by_role("row", name="score")).to_have_text("score0.250.75")

    later = lab.ask("later = 1")
    high.get_by_role("button", name="Keep").click()
    expect(lab.finished("Keep high")).to_contain_text("That is my result.")
    expect(later).to_contain_text("Replaced by turn 2")
    lab.button("Drop all their forks").click()
    lab.answer("Drop")
    expect(low).to_contain_text("Its fork was dropped.")
    assert list(lab.sessions()) == ["default"]
    lab.tab("State")
    expect(lab.sidebar).to_contain_text("score = 0.75")


def test_a_footer_leads_to_what_changed_in_a_table(lab):
    lab.open_notebook()
    make = "import pandas as pd; t = pd.DataFrame({'id': range(9), 'price': 1.5})"
    lab.ask("Load", python(make))
    turn = lab.ask("Damage", python("t = t[2:].reset_index(drop=True); t.loc[0, 'price'] = None"))
    turn.get_by_role("button", name="What changed in t").click()
    expect(lab.dialog).to_contain_text("9 → 7 rows")
    lab.dialog.get_by_label("Match rows by").fill("id")
    lab.page.keyboard.press("Enter")
    expect(lab.dialog.get_by_label("Match rows by")).to_have_value("id")
    expect(lab.dialog).to_contain_text("2 removed, 1 changed")
    expect(lab.dialog).to_contain_text("matched by the key 'id'")
    expect(lab.dialog.get_by_role("region", name="Columns")).to_contain_text("0 → 1")
    lab.dialog.get_by_label("From").select_option("2")
    expect(lab.dialog).to_contain_text("nothing changed")
    lab.answer("Close")


def test_a_projects_mcp_servers_are_shown_before_they_are_used(lab):
    lab.open_notebook()
    (lab.folder / ".mcp.json").write_text(json.dumps({"mcpServers": {"ours": program()}}))
    expect(lab.ask("One")).to_contain_text("not used until you agree")
    lab.button("See them").click()
    expect(lab.dialog).to_contain_text("mcp_server.py")
    lab.answer("Use them")
    expect(lab.button("See them")).to_have_count(0)
    lab.ask("Two")
    lab.tab("State")
    expect(lab.sidebar.get_by_role("region", name="MCP servers")).to_contain_text("Ready, with 7")
