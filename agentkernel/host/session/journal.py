"""A session's log, blobs and history behind one object, so that they never disagree."""

import asyncio
import copy
import time
from collections.abc import Sequence
from pathlib import Path

import msgspec

from agentkernel.entries import Entry, Record
from agentkernel.entries.base import Json
from agentkernel.entries.session import StepFinished, TurnStarted
from agentkernel.host.session.history import Branch, History
from agentkernel.store.blobs import Blobs
from agentkernel.store.log import LOG_NAME, Log
from agentkernel.threads import in_thread_if

_INLINE_OUTPUTS = 8192


class Journal:
    def __init__(self, folder: Path) -> None:
        """Reads the whole log, so call it in a thread."""
        self.log = Log(folder / LOG_NAME)
        self.blobs = Blobs(folder)
        records = self.log.load()
        starts = ((each.id, each.entry) for each in records if isinstance(each.entry, TurnStarted))
        for number, (index, start) in enumerate(starts, 1):
            if start.number != number:
                raise self.log.damaged(index, f"should start turn {number}, not {start.number}")
        self.history = History(records)
        self._appending = asyncio.Lock()
        self._branch: Branch | None = None

    def relocate(self, folder: Path) -> None:
        self.log.path = folder / LOG_NAME
        self.blobs = Blobs(folder)

    def entries(self) -> Sequence[Entry]:
        return (self._branch or self.history.branch).entries

    def on(self, branch: Branch) -> "Journal":
        """This journal as it reads on another branch."""
        view = copy.copy(self)
        view._branch = branch
        return view

    async def append(self, *entries: Entry, at: Sequence[int] = (), sync: bool = True) -> None:
        """Add at the head, or each `at` a record. History changes once they are written."""
        appending = self._append(entries, at, sync)
        # A caller that is cancelled must not leave the file ahead of the history.
        await (asyncio.shield(appending) if sync else appending)

    async def _append(self, entries: Sequence[Entry], at: Sequence[int], sync: bool) -> None:
        async with self._appending:
            head, now = self.history.head, time.time()
            parents = at or range(head, head + len(entries))
            records = [
                Record(head + 1 + index, parents[index], now, entry)
                for index, entry in enumerate(entries)
            ]
            await in_thread_if(sync, self.log.append, records, sync=sync)
            for record in records:
                self.history.add(record)

    async def finish_step(self, step: StepFinished) -> None:
        """Log a step's result. The turn's next durable entry carries it to the disk."""
        encoded = msgspec.json.encode(step.outputs)
        if len(encoded) > _INLINE_OUTPUTS:
            blob = await asyncio.to_thread(self.put_blob, encoded)
            step = msgspec.structs.replace(step, outputs=[], outputs_blob=blob)
        await self.append(step, sync=False)

    def put_blob(self, data: bytes) -> str:
        return self.blobs.put(data)

    def get_blob(self, name: str) -> bytes:
        return self.blobs.get(name)

    def outputs(self, step: StepFinished) -> list[Json]:
        if step.outputs_blob is None:
            return step.outputs
        return msgspec.json.decode(self.get_blob(step.outputs_blob), type=list[Json])
