"""A session as a notebook's kernel holds it: `Session`, and what only cells need."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from agentkernel.client import values
from agentkernel.client.answers import Namespace, tool_table
from agentkernel.client.approvals import Approver
from agentkernel.client.async_session import AsyncSession
from agentkernel.client.feed import Feed, OnEvent
from agentkernel.client.session import Session
from agentkernel.client.waiting import drive
from agentkernel.entries.session import Cell
from agentkernel.errors import InvalidInputError
from agentkernel.explorations import Exploration
from agentkernel.protocol import commands
from agentkernel.protocol.attached import Attached
from agentkernel.protocol.results import Recollection, SessionInfo
from agentkernel.store.catalog import Catalog
from agentkernel.turns import Turn


@dataclass(frozen=True)
class CellTurn:
    """The turn that a cell asks for."""

    kind: Literal["prompt", "execute", "push"]
    prompt: str
    inputs: Mapping[str, Any] = field(default_factory=dict)
    outputs: Sequence[str] = ()
    # First go back to before the last turn of the first of these cells that has one.
    retry: Sequence[str] = ()
    attachments: Sequence[Attached] = ()


class NotebookSession(Session):
    """It is not exported, so that how Run All recognises a cell can still change."""

    def __init__(self, driven: AsyncSession) -> None:
        super().__init__(driven)
        self._attachment, self._answers = driven._attachment, driven._answers

    def is_at(self, catalog: Catalog, name: str) -> bool:
        info = self._attachment.info
        folder = Path(info.folder)
        place = (info.name, Path(info.notebook), folder.parent)
        return place == (name, catalog.notebook, catalog.store) and folder.is_dir()

    def siblings(self) -> Sequence[SessionInfo]:
        return self.list(self._attachment.info.notebook, **self._attachment.given)

    def configure(self, settings: Mapping[str, Any]) -> None:
        """Take on these settings, and the environment as it is now."""
        drive(self._attachment.configure(settings))

    def offer_variables(self, namespace: Namespace) -> None:
        self._answers.namespace = namespace
        drive(self._answers.offer())

    def change_tools(
        self, *, add: Iterable[Callable[..., Any]] = (), remove: Sequence[str] = ()
    ) -> Sequence[str]:
        """Returns the names that are on offer afterwards."""
        answers, before = self._answers, self._answers.tools
        kept = {name: tool for name, tool in before.items() if name not in remove}
        answers.tools = kept | tool_table(add)
        try:
            drive(answers.offer())
        except InvalidInputError:
            answers.tools = before
            raise
        return tuple(answers.tools)

    def recall(self, cell: Cell) -> Recollection:
        return self._attachment.call_blocking(commands.Recall(cell))

    def cells_with(self, text: str) -> Sequence[str]:
        """The ids of the cells that are recorded with this digest of a text."""
        return self.recall(Cell(id="", text=text)).cells

    def last_change(self, *, ask: bool) -> float:
        """When the log last changed, as far as the host has announced it unless it is `ask`ed."""
        if ask:
            return self._attachment.call_blocking(commands.Describe()).session.updated
        return self._attachment.info.updated

    def record_command(self, cell: Cell, said: str) -> None:
        self._attachment.call_blocking(commands.RecordCommand(cell, said))

    def turn(self, number: int) -> Turn:
        return self._attachment.call_blocking(commands.GetTurn(number))

    def delivered(self, turn: Turn, name: str, *, trust: bool) -> Any:
        """A value that was stored with a turn, as one of its `outputs`."""
        path = self._attachment.call_blocking(commands.Delivered(turn.number, name))
        return values.unpack(name, Path(path), trust=trust)

    def start_from(self, source: str, *, run: bool) -> Turn:
        return drive(self._async._follow(commands.Import(os.path.abspath(source), run=run)))

    def exploration(self, number: int) -> Exploration:
        return self._attachment.call_blocking(commands.Explorations(number))[0]

    def explore_for(
        self, cell: Cell, approaches: dict[str, str], approve: Approver | None, on_event: OnEvent
    ) -> Exploration:
        command = commands.Explore(approaches, cell, approves=approve is not None, replace=True)
        return drive(Feed(self._attachment, command, approve).follow(on_event))

    def take(
        self,
        wanted: CellTurn,
        cell: Cell,
        approve: Approver | None,
        on_event: OnEvent,
        tick: Callable[[], None],
    ) -> Turn:
        """Take a turn, which the log records as this cell's. `tick` is called while it is quiet."""
        run = commands.Run(
            wanted.prompt,
            wanted.kind,
            outputs=[*wanted.outputs],
            cell=cell,
            retry=[*wanted.retry],
            approves=approve is not None,
            attachments=[*wanted.attachments],
        )

        async def follow(run: commands.Run) -> Turn:
            return await Feed(self._attachment, run, approve).follow(on_event, tick)

        return drive(self._async._with_inputs(run, wanted.inputs, follow))
