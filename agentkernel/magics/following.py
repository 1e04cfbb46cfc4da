"""Keeping this kernel's cells and variables in step with the sessions, whoever moves those."""

from collections.abc import Container
from typing import Any

from agentkernel.client.notebook import NotebookSession
from agentkernel.magics.deliveries import Deliveries
from agentkernel.magics.display import TurnDisplay


class Following:
    def __init__(self, namespace: dict[str, Any]) -> None:
        self.deliveries = Deliveries(namespace)
        # By session id, and then by cell id.
        self._displays: dict[str, dict[str, TurnDisplay]] = {}
        self._seen: dict[str, float] = {}

    def add(self, session: NotebookSession, cell: str, display: TurnDisplay) -> None:
        self._displays.setdefault(session.id, {})[cell] = display

    def catch_up(self, session: NotebookSession) -> list[str]:
        """Returns what became of the notebook's variables."""
        if session.closed or session.id not in self._displays:
            return []
        # A mark may come a cell late, but a variable must not.
        changed = session.last_change(ask=self.deliveries.any_from(session.id))
        if changed == self._seen.get(session.id):
            return []
        branch = {node.number for node in session.timeline() if node.on_branch}
        said = self.move(session, branch)
        self._seen[session.id] = changed
        return said

    def move(self, session: NotebookSession, branch: Container[int]) -> list[str]:
        self._seen.pop(session.id, None)
        for display in self._displays.get(session.id, {}).values():
            if display.turn:
                display.mark(undone=display.turn.number not in branch)
        return self.deliveries.follow(session.id, branch)
