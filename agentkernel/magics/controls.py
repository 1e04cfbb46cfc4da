"""Buttons under the latest turn, and `%agent panel`."""

from collections.abc import Callable
from html import escape
from typing import TYPE_CHECKING, Any

from IPython.display import display

from agentkernel import verbs
from agentkernel.client.notebook import NotebookSession
from agentkernel.config import TRANSIENT
from agentkernel.errors import AgentKernelError, InvalidInputError
from agentkernel.markup.turns import TURN, literal
from agentkernel.turns import Turn

if TYPE_CHECKING:
    from agentkernel.magics.notebook import Notebook


def show(notebook: "Notebook", session: NotebookSession, turn: Turn) -> None:
    """For a front end with widgets and no extension. Only our server can keep them unsaved."""
    if not (notebook.served and notebook.cells.cell_id):
        return
    import ipywidgets

    def undo() -> str:
        if session.describe().turn != turn.number:
            raise InvalidInputError(f"Turn {turn.number} is no longer the current one.")
        return " ".join(["Undone.", verbs.undo(session, 1), *notebook.catch_up()])

    def fork() -> str:
        return verbs.fork(session, _free_name(session), turn.number)

    notebook.close_controls()
    actions = {"Undo": undo, "Fork": fork}
    row = ipywidgets.HBox(_buttons(actions, lambda: None))
    # The extension has its own buttons, and draws nothing for this entry.
    _show_transient(row, {TURN: {}})

    def close() -> None:
        for widget in (*row.children, row):
            widget.close()

    notebook.close_controls = close


def show_panel(session: NotebookSession) -> None:
    import ipywidgets

    views = {
        "Status": verbs.status,
        "Turns": verbs.history,
        "Variables": verbs.variables,
        "Files": verbs.files,
    }
    pages = [ipywidgets.HTML() for _ in views]

    def refresh() -> None:
        for page, view in zip(pages, views.values(), strict=True):
            text = escape(_attempt(lambda view=view: view(session)))  # type: ignore[misc]
            page.value = f'<pre style="line-height: 1.4; margin: 0">{text}</pre>'

    actions: dict[str, Callable[[], str]] = {
        "Undo": lambda: verbs.undo(session, 1),
        "Redo": lambda: verbs.redo(session),
        "Fork": lambda: verbs.fork(session, _free_name(session), None),
        "Pause": lambda: verbs.pause(session),
        "Restore": lambda: verbs.restore(session),
        "Refresh": lambda: "",
    }
    refresh()
    tabs = ipywidgets.Tab(pages)
    for index, title in enumerate(views):
        tabs.set_title(index, title)
    _show_transient(ipywidgets.VBox([tabs, ipywidgets.HBox(_buttons(actions, refresh))]))


def _buttons(actions: dict[str, Callable[[], str]], after: Callable[[], None]) -> list[Any]:
    """A button for each action, and then the place where they report."""
    import ipywidgets

    said = ipywidgets.HTML()

    def button(label: str) -> Any:
        def click(_: object) -> None:
            said.value = literal(_attempt(actions[label]))
            after()

        made = ipywidgets.Button(description=label, layout={"width": "auto", "flex": "none"})
        made.on_click(click)
        return made

    return [*map(button, actions), said]


def _attempt(action: Callable[[], str]) -> str:
    try:
        return action()
    except AgentKernelError as error:
        return str(error)


def _free_name(session: NotebookSession) -> str:
    taken = {info.name for info in session.siblings()}
    names = (f"{session.name[:56]}-{number}" for number in range(2, len(taken) + 3))
    return next(name for name in names if name not in taken)


def _show_transient(widget: Any, more: dict[str, Any] | None = None) -> None:
    view = {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}
    data = {"application/vnd.jupyter.widget-view+json": view, "text/plain": "", **(more or {})}
    display(data, raw=True, metadata={TRANSIENT: True})
