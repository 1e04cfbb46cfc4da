"""`%%agent` and `%agent`. Loading them imports nothing more: the work comes on first use."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from IPython.core.getipython import get_ipython
from IPython.core.magic import Magics, line_cell_magic, magics_class, no_var_expand
from IPython.display import JSON

from agentkernel import misreadings
from agentkernel.config import SettingTraits, given_settings
from agentkernel.errors import AgentKernelError
from agentkernel.magics.last_error import LastError
from agentkernel.magics.reporting import Reporter
from agentkernel.settings import FIELDS

if TYPE_CHECKING:
    from agentkernel.magics.notebook import Notebook


class AgentError(Exception):
    """Stops a cell, and Run All, with a message in place of a traceback."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


@magics_class
class AgentKernel(Magics, SettingTraits):  # type: ignore[valid-type, misc]
    """The agent's settings. Each takes effect with the next `%%agent` cell."""

    def __init__(self, shell: Any) -> None:
        super().__init__(shell)
        self._reporter = Reporter(lambda: given_settings(self))
        self._last_error = LastError(shell, ignored=AgentError)
        # `%config` counts at once. Nothing tells of a change to a variable, so look between cells.
        self.observe(self._reporter.check, names=list(FIELDS))
        for event in ("pre_execute", "post_execute"):
            shell.events.register(event, self._reporter.check)

    @cached_property
    def _notebook(self) -> "Notebook":
        from agentkernel.magics.notebook import Notebook

        return Notebook(self.shell, lambda: given_settings(self), self._reporter, self._last_error)

    @no_var_expand
    @line_cell_magic
    def agent(self, line: str, cell: str | None = None) -> None:
        """Work with an AI agent that has its own kernel, and keeps its whole state.

        A cell is a turn. Its body is the prompt, sent exactly as typed::

            %%agent [-s NAME] [-i df,other] [-o result] [--model M] [--provider P]
            Load sales.csv and plot monthly revenue

        -s NAME    use another session of this notebook
        -i NAMES   copy these variables to the agent first; it can also fetch them itself
        -o NAMES   copy these variables back afterwards
        -a FILE    attach an image or another file
        --trust    let -o bring back objects that are not plain data, which runs their code
        --model M  use this model for the turn, and with --provider P, from that provider
        --exec     run the body as code in the agent's kernel, with no model
        --explore  run each line as an approach, all at once, each in a fork
        --again    act anew, where the cell would show its recorded turn
        --retry    go back to before this cell's last turn, then act anew

        A cell that has run before shows its recorded turn, so Run All is safe and free.

        A line is a command. `%agent` alone lists them all::

            %agent status | history | sessions | vars | files | diff | panel
            %agent undo [N] | redo | checkout N | fork NAME | use NAME | reset
            %agent review | accept [PATH] | reject [PATH] | revert | keep NAME
            %agent push df | pull x | apply FILE | export FILE | import FILE | tools f
            %agent pause | restore | compact | state | memory | ask | end | delete

        `%config AgentKernel` lists the settings. This takes a key without saving it in the file::

            import getpass, os; os.environ["ANTHROPIC_API_KEY"] = getpass.getpass()
        """
        from agentkernel.magics import cells, lines

        try:
            if cell is None:
                lines.run(self._notebook, line)
            else:
                cells.run(self._notebook, line, cell)
        except AgentKernelError as error:
            raise AgentError(str(error)) from None
        except KeyboardInterrupt:
            raise AgentError("Interrupted.") from None

    def _complete(self, shell: Any, event: Any) -> list[str]:
        from agentkernel.magics.completion import complete

        return complete(self._notebook, event.text_until_cursor)


def register(shell: Any) -> None:
    if "AgentKernel" in shell.magics_manager.registry:
        return
    misreadings.install(shell)
    magics = AgentKernel(shell)
    shell.register_magics(magics)
    for name in ("%agent", "%%agent"):
        shell.set_hook("complete_command", magics._complete, str_key=name)


def attach(name: str) -> None:
    """For the sidebar: offer this kernel's variables, settings and credentials to a session."""
    _loaded().session(name)


def pull(name: str, variable: str, *, trust: bool = False, overwrite: bool = False) -> None:
    """For the sidebar: copy one of a session's variables into this kernel."""
    _loaded().pull(name, variable, trust=trust, overwrite=overwrite)


def follow(session_id: str, turn: int, names: list[str]) -> JSON:
    """For a turn's cell: follow an undo or a redo now, and say what became of its variables."""
    notebook = _loaded()
    notebook.note_idle()  # The page asks by an expression, which no event follows.
    notebook.catch_up()
    return JSON(notebook.following.deliveries.said_of(session_id, turn, names))


def _loaded() -> "Notebook":
    shell: Any = get_ipython()
    shell.extension_manager.load_extension("agentkernel")
    notebook: Notebook = shell.magics_manager.registry["AgentKernel"]._notebook
    return notebook
