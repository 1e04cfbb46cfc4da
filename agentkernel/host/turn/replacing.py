"""The turns that replace a part of the session: a reset, a rejection, and loading a snapshot."""

import asyncio
from collections.abc import Sequence
from typing import Literal

from agentkernel.agent import context
from agentkernel.agent.interface import Outcome
from agentkernel.checkpoints.changes import Change, Changes
from agentkernel.entries import Entry
from agentkernel.entries.proposals import CellsSettled
from agentkernel.entries.session import News, Retargeted, StateChanged
from agentkernel.errors import NotFoundError
from agentkernel.host.session import lifecycle, waiting_cells
from agentkernel.host.session.operation import RESTORING_TURN
from agentkernel.host.session.waiting import Waiting, named
from agentkernel.host.turn.active import ActiveTurn
from agentkernel.host.turn.frame import Body
from agentkernel.inkernel.describe import some_of
from agentkernel.protocol.commands import ResetPart

_PATHS_IN_TITLE = 5
_STORED: tuple[Literal["variables", "files", "packages"], ...] = ("variables", "files", "packages")


class Reset(Body):
    kind = "reset"

    def __init__(self, parts: Sequence[ResetPart]) -> None:
        self.prompt = "Reset " + ", ".join(parts)
        self._parts = parts
        self._stored = [part for part in _STORED if part in parts]

    async def prepare(self, turn: ActiveTurn) -> list[str]:
        session = turn.session
        if not session.needs_kernel:
            self._stored = []
        if self._stored:
            saving = session.kernel.save_changes(session.launch)
            await lifecycle.unless_interrupted(session, turn.operation, saving)
        return []

    async def act(self, turn: ActiveTurn) -> Outcome:
        session, history = turn.session, turn.session.history
        if "conversation" in self._parts:
            await session.journal.append(context.take_in([], session.journal.put_blob))
        if "state" in self._parts:
            await session.journal.append(StateChanged(removed=list(history.branch.state)))
        if self._stored:
            target = history.checkpoint
            for part in self._stored:
                target = await asyncio.to_thread(session.kernel.checkpoints.without, target, part)
            news = News(text=f"The user cleared your {' and '.join(self._stored)}.", shown=False)
            await session.journal.append(Retargeted(checkpoint=target), news)
            await turn.sync_kernel()
        return Outcome("ok")


class Reject(Body):
    """It is a kind of reset, which clients of every release know."""

    kind = "reset"

    def __init__(self, given: Sequence[str]) -> None:
        self.prompt = "Reject " + (some_of(list(given), _PATHS_IN_TITLE) or "all changes")
        self._given = given
        self._files: Changes = {}
        self._cells: list[str] = []

    async def prepare(self, turn: ActiveTurn) -> list[str]:
        paths, self._cells = waiting_cells.split(turn.session, self._given)
        if paths is not None:
            await lifecycle.save_files(turn.session, turn.operation)
            self._files = (await Waiting.of(turn.session)).to_reject(paths)
        if not (self._files or self._cells):
            raise NotFoundError("Nothing waits for review. An ignored file has to be named.")
        return []

    async def act(self, turn: ActiveTurn) -> Outcome:
        session, files = turn.session, self._files.items()
        if files:
            await session.kernel.change_files({p: Change(None, base) for p, (_, base) in files})
            paths = (path for path, (file, _) in files if file and file.kind != "folder")
            await session.inform(
                f"The user rejected your changes to {named(paths)}. You see the project's versions "
                "again. What you have imported or loaded is as it was."
            )
        if self._cells:
            await session.journal.append(CellsSettled(cell_ids=self._cells), sync=False)
            await session.inform(f"The user rejected your edits of the cells {named(self._cells)}.")
        return Outcome("ok")


class LoadSnapshot(Body):
    kind = "load"
    prompt = "Load a snapshot"
    rules = RESTORING_TURN

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._entries = entries

    async def act(self, turn: ActiveTurn) -> Outcome:
        await turn.session.journal.append(*self._entries)
        return Outcome("ok")
