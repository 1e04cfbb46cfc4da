import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.lab import Lab, lab_server
from tests.support.fake_api import FakeAPI

PATIENCE_MS = 30_000
# Lets a test cut the connection, as a network would.
KEEP_SOCKETS = """
    window.sockets = [];
    window.WebSocket = class extends WebSocket {
        constructor(...given) { super(...given); sockets.push(this); }
    };
"""


# Playwright's loop runs on this thread for as long as it is open, which no asyncio test could
# share. So the tests that need it are in one package, and it closes with that package.
@pytest.fixture(scope="package")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        assert not os.environ.get("CI"), "CI must have chromium"
        pytest.skip("chromium is not installed")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="package")
def server(browser, tmp_path_factory):
    with lab_server(tmp_path_factory.mktemp("lab") / "root") as server:
        yield server


@pytest.fixture(scope="package")
def page(browser, server):
    """One page of JupyterLab for all tests, since loading it takes longer than most of them."""
    page = browser.new_page(viewport={"width": 1400, "height": 900})
    page.set_default_timeout(PATIENCE_MS)
    page.add_init_script(KEEP_SOCKETS)
    Lab(page, server, None).load()
    return page


@pytest.fixture
def lab(page, server):
    crashes = []

    def crashed(error):
        if "/agentkernel/static/" in (error.stack or ""):
            crashes.append(error)

    page.on("pageerror", crashed)
    with FakeAPI() as api:
        lab = Lab(page, server, api)
        yield lab
        page.keyboard.press("Escape")
        lab.close_notebooks()
    page.remove_listener("pageerror", crashed)
    assert not crashes
