"""Take a kernel's report of what changed into the store, as a new checkpoint."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from agentkernel.checkpoints import channel
from agentkernel.checkpoints.bases import bases_of
from agentkernel.checkpoints.manifest import (
    BASE,
    HAND,
    WITH_DATA,
    WORKSPACE,
    Draft,
    Manifests,
    Table,
)
from agentkernel.checkpoints.records import Base, Blob, File, Report, Root, is_of_git, same_file
from agentkernel.checkpoints.results import Saved
from agentkernel.errors import KernelError
from agentkernel.kernel.interface import Kernel, View
from agentkernel.store.packfile import PackWriter

_PROGRESS_INTERVAL = 0.2
# A kernel may count on chunks that are gone. It is then told which, and asked again.
_ATTEMPTS = 3


@dataclass
class Agreement:
    """What the kernel last reported, so that it need only report changes. It quotes `token`."""

    token: str = ""
    checkpoint: str | None = None


class Saving:
    """One save. The kernel may be asked more than once, and all that it sends goes in one pack."""

    def __init__(
        self,
        manifests: Manifests,
        writer: PackWriter,
        agreement: Agreement,
        previous: str | None,
        on_progress: Callable[[int], None] | None = None,
    ) -> None:
        self._manifests, self._packs, self._writer = manifests, manifests.packs, writer
        self._agreement, self._previous = agreement, previous
        self._on_progress = on_progress
        self._loop = asyncio.get_running_loop()
        self._received = 0
        self._next_progress = 0.0
        self._resend: list[str] = []

    async def everything(self, kernel: Kernel, limit: int, *, late: bool = False) -> Saved:
        """If `late`, the changes that it finds may be from earlier turns."""
        commit = partial(self._commit_all, kernel.view, late)
        report, checkpoint = await self._run(kernel, "checkpoint.save", {"limit": limit}, commit)
        assert checkpoint
        if self._on_progress:
            self._on_progress(self._received)
        return Saved(checkpoint, report.unsaved, report.live)

    async def hand_edits(self, kernel: Kernel) -> str | None:
        commit = partial(self._commit_hand, kernel.view)
        return (await self._run(kernel, "checkpoint.save_workspace", {}, commit))[1]

    async def _run(
        self,
        kernel: Kernel,
        method: str,
        params: dict[str, Any],
        commit: Callable[[Report, Root], str | None],
    ) -> tuple[Report, str | None]:
        if self._packs.may_have_lost:
            self._resend = await channel.in_thread(self._packs.lost)
        for _ in range(_ATTEMPTS):
            asked = params | {"token": self._agreement.token, "resend": self._resend}
            answer, take_rest = await channel.receive(kernel, method, asked, self._store)
            if done := await channel.in_thread(self._conclude, answer, take_rest, commit):
                return done
        raise KernelError(
            "The kernel's checkpoint refers to data that it does not send. "
            "Pause the session to get a new kernel."
        )

    def _store(self, name: str, data: bytes) -> None:
        self._packs.add_if_missing(self._writer, name, data)
        self._received += len(data)
        if self._on_progress and time.monotonic() >= self._next_progress:
            self._next_progress = time.monotonic() + _PROGRESS_INTERVAL
            self._loop.call_soon_threadsafe(self._on_progress, self._received)

    def _length(self, name: str) -> int | None:
        return self._writer.lengths.get(name) or self._packs.length(name)

    def _conclude(
        self,
        answer: Any,
        take_rest: Callable[[], None],
        commit: Callable[[Report, Root], str | None],
    ) -> tuple[Report, str | None] | None:
        take_rest()
        report = channel.checked(answer, Report)
        with self._packs.lock:
            previous = self._manifests.root(self._previous)
            if unsound := self._unsound(report, previous):
                names = {name for blob in unsound for name in blob.names()}
                self._resend += [name for name in names if self._length(name) is None]
                return None
            return report, commit(report, previous)

    def _unsound(self, report: Report, previous: Root) -> list[Blob]:
        """New blobs whose chunks are not all here. Damage that is carried along is not new."""
        unsound = []
        for table in WITH_DATA:
            for key, record in getattr(report, table.name).items():
                blobs = [
                    b for b in (record.blobs() if record else ()) if not b.is_whole(self._length)
                ]
                if blobs and record != self._manifests.get(previous, table, key):
                    unsound += blobs
        return unsound

    def _changes(self, report: Report, previous: Root, table: Table[Any]) -> dict[str, Any]:
        """From `previous` to what the kernel has now."""
        agreed = self._manifests.root(None if report.whole else self._agreement.checkpoint)
        behind = self._manifests.differing(previous, agreed, table)
        return {key: record for key, _, record in behind} | dict(getattr(report, table.name))

    def _edited(self, previous: Root, changes: dict[str, File | None]) -> dict[str, File | None]:
        return {
            path: file
            for path, file in changes.items()
            if not same_file(file, self._manifests.get(previous, WORKSPACE, path))
        }

    def _bases(
        self, previous: Root, changes: dict[str, File | None], view: View, *, late: bool
    ) -> dict[str, Base | None]:
        """A path keeps its base for as long as it has a record."""
        get = self._manifests.get
        new = {p: file for p, file in changes.items() if file and not get(previous, WORKSPACE, p)}
        gone = (path for path, file in changes.items() if file is None)
        spent = (p for p in gone if (base := get(previous, BASE, p)) and base.kind != "file")
        found = bases_of(new, view, self._store, late=late) if new else {}
        return {**dict.fromkeys(spent), **found}

    def _commit_all(self, view: View, late: bool, report: Report, previous: Root) -> str:
        draft = Draft(self._manifests, self._writer, previous)
        for table in WITH_DATA:
            draft.change(table, changes := self._changes(report, previous, table))
            if table is WORKSPACE:
                draft.change(BASE, self._bases(previous, changes, view, late=late))
            if table is WORKSPACE and HAND.name in previous.tables:
                draft.change(HAND, dict.fromkeys(self._edited(previous, changes)))
        checkpoint = draft.commit(report.imported)
        self._agreement.token, self._agreement.checkpoint = report.token, checkpoint
        return checkpoint

    def _commit_hand(self, view: View, report: Report, previous: Root) -> str | None:
        edited = self._edited(previous, changes := self._changes(report, previous, WORKSPACE))
        if not edited:
            self._packs.commit(self._writer)
            return self._previous
        draft = Draft(self._manifests, self._writer, previous)
        draft.change(WORKSPACE, changes)
        draft.change(BASE, self._bases(previous, changes, view, late=True))
        own = (p for p, f in edited.items() if f and f.kind != "deleted" and not is_of_git(p))
        draft.change(HAND, {**dict.fromkeys(edited), **dict.fromkeys(own, True)})
        return draft.commit(previous.imported)
