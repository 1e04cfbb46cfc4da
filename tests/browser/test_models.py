"""Choosing a model, and which settings a prompt runs under."""

import re
import sysconfig
from pathlib import Path

from playwright.sync_api import expect

from tests.support import file_keyring
from tests.support.environments import without_agentkernel
from tests.support.fake_api import Call, Gate, python
from tests.support.waiting import until

KEY = "sk-ant-typed-into-the-sidebar"
WAITING = (
    "import os, time; open('busy', 'w').close()\nwhile os.path.exists('busy'): time.sleep(0.1)"
)


def test_a_first_prompt_asks_for_a_key_and_then_streams_a_turn(lab):
    lab.open_notebook("budget = 1234", model=False)
    lab.run_cell(0)
    expect(lab.sidebar).to_contain_text("Ask about this notebook")
    assert lab.sessions() == {}

    lab.send("Is {budget} enough?")
    expect(lab.sidebar).to_contain_text("No model is set up")
    expect(lab.prompt).to_have_value("Is {budget} enough?")

    lab.sidebar.get_by_label("API key").fill(KEY)
    lab.sidebar.get_by_label("Address").fill(lab.api.url)
    lab.button("Use this model").click()
    lab.sidebar.get_by_label("Approval mode").select_option("auto")
    lab.sidebar.get_by_label("Effort").select_option("low")
    expect(lab.sidebar.get_by_label("Effort")).to_have_value("low")
    gate = Gate()
    table = "from IPython.display import HTML\nHTML('<table><tr><td>42</td></tr></table>')"
    lab.api.add(Call("notebook", {"action": "cells"}), python(table))
    lab.api.add(["It is **plenty**.", gate, r"From $5 to $9, and $x^2$, \(y\) or $$z$$."])
    lab.prompt.press("Enter")
    expect(lab.turns.locator("strong")).to_have_text("plenty")
    expect(lab.button("Stop")).to_be_visible()
    gate.open()

    turn = lab.finished("Is {budget} enough?")
    expect(turn).to_contain_text("From $5 to $9, and ")
    expect(turn.locator("mjx-container")).to_have_count(3)
    expect(turn.get_by_role("cell")).to_have_text("42")
    expect(turn.locator("footer")).to_contain_text(re.compile(r"tokens.*\$"))
    assert lab.api.requests[0].prompt == "Is {budget} enough?"
    assert lab.api.requests[0].body["output_config"]["effort"] == "low"
    assert KEY in str(dict(lab.api.headers[0]))
    assert not [f for f in lab.folder.rglob("*.json*") if KEY.encode() in f.read_bytes()]
    assert KEY not in file_keyring.held(lab.server.env["TEST_KEYRING"]).values()
    assert "budget" in lab.api.requests[0].notes
    assert "budget = 1234" in lab.api.requests[1].results[0]

    expect(turn.locator(".ak-code")).to_have_count(0)
    turn.get_by_role("button", name="HTML(").click()
    expect(turn.locator(".ak-code span span").first).to_have_text("from")

    lab.button("Insert as a cell").click()
    expect(lab.cells).to_have_count(2)
    assert lab.sources() == ["budget = 1234", table]
    lab.command("notebook:undo-cell-action")
    assert lab.sources() == ["budget = 1234"]


def test_a_key_goes_to_the_keyring_if_asked_and_can_be_forgotten(lab):
    keyring = Path(lab.server.env["TEST_KEYRING"])
    lab.open_notebook(model=False)
    lab.button("Model…").click()
    lab.sidebar.get_by_label("API key").fill(KEY)
    lab.sidebar.get_by_label("Address").fill(lab.api.url)
    lab.sidebar.get_by_label("Keep it in the system's keyring").check()
    keyring.write_text("damaged")
    lab.button("Use this model").click()
    expect(lab.sidebar.get_by_role("alert")).to_contain_text("holds until the server stops")
    expect(lab.button(lab.api.model)).to_be_visible()

    keyring.unlink()
    lab.button("Use this model").click()
    expect(lab.prompt).to_be_focused()
    assert list(file_keyring.held(keyring).values()) == [KEY]
    lab.button(lab.api.model).click()
    expect(lab.sidebar).to_contain_text("Your key is in the system's keyring.")
    lab.button("Forget it").click()
    expect(lab.sidebar.get_by_label("Keep it in the system's keyring")).to_be_visible()
    assert KEY not in file_keyring.held(keyring).values()


def keep_busy(lab, index):
    """Run a cell that waits for a file. Returns the function that lets it end."""
    lab.run_cell(index)
    until((lab.folder / "busy").exists)
    return (lab.folder / "busy").unlink


def test_settings_hold_while_the_kernel_is_busy_and_always_can_be_taken_back(lab):
    settings = {"approval": "ask", "base_url": lab.api.url, "notebook_access": False}
    config = "".join(f"%config AgentKernel.{name} = {v!r}\n" for name, v in settings.items())
    lab.open_notebook(config + WAITING, model=False)
    release = keep_busy(lab, 0)
    lab.send("Go", python("a = 1"), python("b = 1"), "Set.")
    lab.button("Always").click()
    lab.finished("Go")
    assert "notebook" not in lab.api.requests[0].tools
    expect(lab.sidebar.get_by_title("Steps run without asking")).to_be_visible()
    expect(lab.sidebar).to_contain_text("Calls of python run unasked")
    lab.button("Ask again").click()
    expect(lab.sidebar.get_by_title("Steps wait for your approval")).to_be_visible()
    lab.send("More", python("c = 1"))
    lab.button("Deny").click()
    lab.finished("More")

    lab.tab("State")
    lab.button("Pull a into the notebook").click()
    expect(lab.button("Undo the last turn")).to_be_enabled()
    lab.button("Cancel").click()
    lab.button("Pull b into the notebook").click()
    expect(lab.sidebar).to_contain_text("kernel is busy. b will be copied")
    release()
    expect(lab.sidebar).to_contain_text("b is now a variable")
    assert lab.evaluate("'a' in dir()") == "False"


def test_a_prompt_waits_while_the_kernels_settings_are_unknown(lab):
    setting = f"import os; os.environ['AGENTKERNEL_BASE_URL'] = {lab.api.url!r}\n"
    lab.open_notebook(setting + WAITING, model=False)
    release = keep_busy(lab, 0)
    lab.send("Not this")
    lab.button("Cancel").click()
    expect(lab.prompt).to_have_value("Not this")
    lab.button("Send").click()
    lab.button("Send with the server's settings").click()
    expect(lab.sidebar).to_contain_text("No model")
    lab.send("Hello", "Hi.")
    expect(lab.sidebar).to_contain_text("Your prompt waits")
    assert not lab.api.requests
    release()
    expect(lab.finished("Hello")).to_contain_text("Hi.")


def test_a_kernel_without_agentkernel_shows_its_variables_and_takes_the_agents(lab, tmp_path):
    lab.server.add_kernelspec("plain", without_agentkernel(tmp_path / "env"))
    lab.page.evaluate("jupyterapp.serviceManager.kernelspecs.refreshSpecs()")
    lab.open_notebook("budget = 1234", spec="plain", model=False)
    lab.run_cell(0)
    lab.set_variables(AGENTKERNEL_PROVIDER="openai", AGENTKERNEL_MODEL="gpt-6.2-sol")
    lab.send("Double it")
    lab.button("Add that cell").click()
    assert 'os.environ["OPENAI_API_KEY"]' in lab.sources()[-1]

    lab.give_model()
    borrowed = sysconfig.get_path("purelib")
    lab.set_variables(AGENTKERNEL_PROVIDER="anthropic", AGENTKERNEL_READ_PATHS=borrowed)
    fetch = Call("notebook", {"action": "fetch", "name": "budget"})
    lab.ask("Double it", fetch, python("doubled = 2 * budget"), "Doubled.")
    assert "notebook has budget" in lab.api.requests[0].notes
    lab.tab("State")
    lab.button("Pull doubled into the notebook").click()
    expect(lab.sidebar).to_contain_text("doubled is now a variable")
    assert lab.evaluate("doubled") == "2468"
