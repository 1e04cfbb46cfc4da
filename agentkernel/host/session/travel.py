"""Moving through history, and branching off from it. Callers hold the session's lock."""

import asyncio
import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from agentkernel.entries import Entry, Record
from agentkernel.entries.session import Moved, Synced
from agentkernel.errors import KernelError, NotFoundError, OperationInterruptedError, StorageError
from agentkernel.host.session import lifecycle
from agentkernel.host.session.accepting import what
from agentkernel.host.session.history import History
from agentkernel.host.session.live import LiveSession
from agentkernel.host.session.operation import Operation
from agentkernel.store import durable, log
from agentkernel.store.blobs import Blobs
from agentkernel.store.log import LOG_NAME

logger = logging.getLogger(__name__)


async def move(
    session: LiveSession,
    operation: Operation,
    place: int,
    how: Literal["undo", "redo", "checkout"],
    through: list[int] | None = None,
) -> list[str]:
    """Make `place` the head, and bring the kernel there. Redo will stop at each of `through`.

    It raises only if nothing has moved, so that a caller who tries again does not move twice.
    """
    history, kernel = session.history, session.kernel
    check_reachable(history, place)
    needs_kernel = history.checkpoint or history.checkpoint_at(place) or kernel.running
    if needs_kernel:
        await lifecycle.unless_interrupted(session, operation, kernel.save_changes(session.launch))
    stops = [*(through or ()), place]
    accepts = [each for each in history.accepts if each in history.branch.entries]
    await session.journal.append(*[Moved(how=how)] * len(stops), at=stops)
    # Whoever takes back what the agent did no longer trusts it blindly.
    session.approvals.ask_again()
    logger.info("Session %s: %s to turn %d", session.folder.name, how, history.turn)
    stay = [each for each in accepts if each not in history.branch.entries]
    notices = [f"What was accepted stays until a revert: {what(*stay)}."] * bool(stay)
    try:
        return notices + (await lifecycle.resume(session, operation) if needs_kernel else [])
    except (KernelError, StorageError, OperationInterruptedError) as error:
        return [*notices, f"The {how} is recorded, and the next turn will finish it. {error}"]


def check_reachable(history: History, place: int) -> None:
    if not history.reachable(place):
        raise NotFoundError(
            "That turn's checkpoint was given up to free disk space, by expiry or by gc. Its "
            "conversation can still be read and exported. A higher history_limit keeps more."
        )


async def fork(session: LiveSession, operation: Operation, name: str, at: int | None) -> Path:
    """Store a new session with the whole history, at turn `at` or the head. Returns its folder."""
    await lifecycle.save_files(session, operation)
    return await store_fork(session, name, None if at is None else session.history.after(at))


async def store_fork(
    session: LiveSession, name: str, place: int | None = None, closing: Sequence[Entry] = ()
) -> Path:
    """`closing` ends the turn that is running, for a fork from the middle of it."""
    history, now = session.history, time.time()
    check_reachable(history, history.head if place is None else place)
    records = list(history.records)

    def add(entry: Entry, parent: int | None = None) -> None:
        records.append(
            Record(len(records), len(records) - 1 if parent is None else parent, now, entry)
        )

    for entry in closing:
        add(entry)
    add(Moved(how="checkout"), place)
    add(Synced(checkpoint=None))

    def fill(folder: Path) -> None:
        session.kernel.checkpoints.share(folder)
        session.journal.blobs.share(Blobs(folder))
        durable.write_file(folder / LOG_NAME, log.encode(records))

    return await asyncio.to_thread(
        lambda: session.catalog.create(
            name, fill, trusted=session.made_here(), user=session.metadata.user
        )
    )
