"""`%%agent --explore`: one approach a line, shown side by side as they run."""

from contextlib import suppress
from functools import partial

from IPython.display import DisplayHandle, clear_output, display

from agentkernel import events
from agentkernel.client.notebook import NotebookSession
from agentkernel.errors import AgentKernelError
from agentkernel.explorations import Approach, Exploration, read_approaches
from agentkernel.magics import AgentError
from agentkernel.magics.asking import approver
from agentkernel.magics.identity import Identity
from agentkernel.magics.notebook import Notebook
from agentkernel.markup import explorations


def run(notebook: Notebook, session: NotebookSession, identity: Identity, text: str) -> None:
    cell, shown = identity.cell, _Display(in_place=hasattr(notebook.shell, "kernel"))
    recorded = session.recall(cell).exploration
    if recorded and not (cell.forced and identity.seen):
        found = session.exploration(recorded)
        notebook.replayed[session.id] = found.turn
        shown.finish(found, replayed=True)
        return
    approaches, ask = read_approaches(text.splitlines()), approver(notebook, session, shown)
    try:
        found = notebook.restoring(
            session, partial(session.explore_for, cell, approaches, ask, shown.add)
        )
    except KeyboardInterrupt:
        with suppress(AgentKernelError):
            if shown.number:
                shown.finish(session.exploration(shown.number))
        raise AgentError("Interrupted. Each fork keeps what it had done.") from None
    shown.finish(found)
    if not any(each.status == "ok" for each in found.approaches):
        raise AgentError(next((e.error for e in found.approaches if e.error), "Interrupted."))


class _Display:
    def __init__(self, *, in_place: bool) -> None:
        self.number, self._in_place = 0, in_place
        self._approaches: dict[str, Approach] = {}
        self._handle: DisplayHandle | None = None

    def add(self, event: events.AnyEvent) -> None:
        if isinstance(event, events.ApproachUpdate):
            self.number, self._approaches[event.approach.name] = event.exploration, event.approach
            self.draw()

    def draw(self) -> None:
        if self._in_place:
            now = Exploration(number=self.number, turn=0, approaches=[*self._approaches.values()])
            self._show(explorations.table(now))

    def start_over(self) -> None:
        self._handle = None
        clear_output(wait=True)

    def finish(self, found: Exploration, *, replayed: bool = False) -> None:
        self._show(explorations.table(found, replayed=replayed))
        for output in explorations.other_figures(found):
            display(output["data"], raw=True, metadata=output["metadata"])

    def _show(self, data: dict[str, str]) -> None:
        is_new, self._handle = self._handle is None, self._handle or DisplayHandle()
        self._handle.display(data, raw=True, update=not is_new)
