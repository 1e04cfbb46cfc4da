"""JupyterLab in a browser page, as its user works it."""

import itertools
import re
import shutil
from pathlib import Path

import nbformat
from playwright.sync_api import expect

from tests.support import file_keyring
from tests.support.server import Server

_numbers = itertools.count(1)
QUIET = (
    "--expose-app-in-browser",
    "--JupyterNotebookApp.expose_app_in_browser=True",
    "--LabApp.news_url=None",
    "--LabApp.extension_manager=readonly",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
)


def lab_server(root):
    """A server under a base URL, as on JupyterHub. It has no model: a notebook brings one."""
    server = Server(root, *QUIET, app="jupyterlab", base_url="/user/al/")
    # In its own folder, the keyring would bring a module that hides Notebook 7's.
    shutil.copy(file_keyring.__file__, server.home)
    server.env |= file_keyring.environment(server.home / "keyring.json")
    server.env["PYTHONPATH"] = str(server.home)
    # Else a question about Jupyter's news covers the corner of the page.
    settings = Path(server.env["JUPYTER_CONFIG_DIR"], "lab/user-settings/@jupyterlab")
    (settings / "apputils-extension").mkdir(parents=True)
    news = settings / "apputils-extension/notification.jupyterlab-settings"
    news.write_text('{"fetchNews": "false"}')
    return server


class Lab:
    def __init__(self, page, server, api):
        self.page, self.server, self.api = page, server, api
        self.sidebar = page.get_by_role("region", name="Agent", exact=True)
        self.turns = self.sidebar.get_by_role("article")
        self.prompt = self.sidebar.get_by_role("textbox", name="Prompt")
        self.dialog = page.get_by_role("dialog")
        self.cells = page.locator(".jp-NotebookPanel:not(.lm-mod-hidden) .jp-Cell")
        self.notebook = None

    def load(self, route="lab"):
        self.page.goto(f"{self.server.url}{route}?token={self.server.token}")
        self.wait_until_started()

    def reload(self, *widgets):
        """JupyterLab saves its layout a moment after each change, so wait until that has the
        notebook and these `widgets` in its main area."""
        wanted = (f"notebook:{self.notebook}", *widgets)
        while not all(name in self._saved_main_area() for name in wanted):
            self.page.wait_for_timeout(100)
        self.page.reload()
        self.wait_until_started()

    def _saved_main_area(self):
        saved = self.server.get("lab/api/workspaces/default").json["data"]
        return str(saved.get("layout-restorer:data", {}).get("main"))

    def wait_until_started(self):
        self.page.wait_for_function("window.jupyterapp", timeout=90_000)
        self.page.evaluate("jupyterapp.restored.then(() => {})")

    def command(self, name, **arguments):
        run = "([name, args]) => jupyterapp.commands.execute(name, args).then(() => {})"
        self.page.evaluate(run, [name, arguments])

    def write_notebook(self, *sources, name=None, spec="python3"):
        """A notebook in a folder of its own, so that it shares no files or memory."""
        self.notebook = name or f"project-{next(_numbers)}/analysis.ipynb"
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(s) for s in sources])
        notebook.metadata.kernelspec = {"name": spec, "display_name": "Python 3"}
        self.folder.mkdir(exist_ok=True)
        nbformat.write(notebook, self.server.root / self.notebook)

    def open_notebook(self, *sources, name=None, model=True, spec="python3"):
        self.write_notebook(*(sources or [""]), name=name, spec=spec)
        self.command("docmanager:open", path=self.notebook)
        self.command("agentkernel:show")
        self.wait_for_kernel()
        if model:
            self.give_model()

    def close_notebooks(self):
        self.page.evaluate(
            """async () => {
                for (const widget of [...jupyterapp.shell.widgets('main')]) {
                    widget.id === 'agentkernel-sidebar' ? widget.close() : widget.dispose();
                }
                await jupyterapp.serviceManager.sessions.shutdownAll();
            }"""
        )

    def give_model(self):
        self.set_variables(AGENTKERNEL_BASE_URL=self.api.url, AGENTKERNEL_APPROVAL="auto")

    def set_variables(self, **environment):
        self.evaluate(f"__import__('os').environ.update({environment!r})")

    def wait_for_kernel(self):
        kernel = "jupyterapp.shell.currentWidget?.sessionContext?.session?.kernel"
        self.page.wait_for_function(f"{kernel}?.status === 'idle'", timeout=60_000)

    def evaluate(self, expression):
        """The repr of an expression in the current notebook's kernel."""
        reply = self.page.evaluate(
            """async value => {
                const { kernel } = jupyterapp.shell.currentWidget.sessionContext.session;
                const request = { code: '', silent: true, user_expressions: { value } };
                return (await kernel.requestExecute(request).done).content.user_expressions.value;
            }""",
            expression,
        )
        assert reply["status"] == "ok", reply
        return reply["data"]["text/plain"]

    @property
    def folder(self):
        return (self.server.root / self.notebook).parent

    def sources(self):
        cells = "jupyterapp.shell.currentWidget.model.sharedModel.cells"
        return self.page.evaluate(f"{cells}.map(cell => cell.getSource())")

    def sessions(self):
        listed = self.server.get(f"agentkernel/sessions?notebook={self.notebook}").json
        return {session["name"]: session for session in listed}

    def run_cell(self, index):
        self.cells.nth(index).locator(".cm-content").click()
        self.page.keyboard.press("ControlOrMeta+Enter")

    def button(self, name):
        return self.sidebar.get_by_role("button", name=name, exact=True)

    def tab(self, name):
        self.sidebar.get_by_role("tab", name=name).click()

    def clipboard(self):
        self.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        return self.page.evaluate("navigator.clipboard.readText()")

    def answer(self, button, text=None):
        """Fill in the open dialog, and press one of its buttons."""
        pressed = self.dialog.get_by_role("button", name=button, exact=True)
        expect(pressed).to_be_visible()
        if text is not None:
            self.dialog.get_by_role("textbox").fill(text)
        pressed.click()

    def send(self, prompt, *replies):
        self.api.add(*replies)
        self.prompt.fill(prompt)
        self.button("Send").click()

    def ask(self, prompt, *replies):
        """Send a prompt, and return its turn once that has finished."""
        self.send(prompt, *replies)
        return self.finished(prompt)

    def finished(self, prompt):
        turn = self.turns.filter(has=self.page.locator(".ak-prompt", has_text=prompt))
        expect(turn).to_have_attribute("data-status", re.compile("^(?!running)"))
        return turn
