"""Resuming, pausing and expiring a session. Callers hold its lock."""

import asyncio
import logging
import time
from collections.abc import Awaitable
from typing import TypeVar

from agentkernel.entries.session import Expired, Synced
from agentkernel.errors import OperationInterruptedError
from agentkernel.host.session.garbage import collect_garbage, shrink, stored_bytes
from agentkernel.host.session.live import LiveSession
from agentkernel.host.session.operation import Operation
from agentkernel.kernel.layout import remove_tree
from agentkernel.settings import Settings

log = logging.getLogger(__name__)
T = TypeVar("T")
# Each save leaves a pack. Past this many checkpoints that nothing needs, a pause collects.
_SPENT_CHECKPOINTS = 100
# Breaking into a running kernel's work may cost it its life, and most such work is short.
_GRACE_SECONDS = 2.0


async def resume(session: LiveSession, operation: Operation) -> list[str]:
    """Bring the kernel to the head. Returns what the user must hear."""
    if not session.needs_kernel:
        return []
    return await unless_interrupted(session, operation, session.kernel.ready(session.launch))


async def save_files(session: LiveSession, operation: Operation) -> None:
    """Have the head's checkpoint hold the workspace as it is."""
    await unless_interrupted(session, operation, session.kernel.save_if_changed(session.launch))


async def unless_interrupted(session: LiveSession, operation: Operation, work: Awaitable[T]) -> T:
    """Do work that may start a kernel. An interrupt leaves the session paused if it was."""
    was_running = session.kernel.running
    try:
        return await operation.unless_stopped(work, grace=_GRACE_SECONDS * was_running)
    except OperationInterruptedError:
        if not (was_running and session.kernel.running):
            await session.kernel.stop()
            session.mark_paused()
        raise OperationInterruptedError(
            "The resume was interrupted. Nothing is lost, and the next turn begins it anew."
        ) from None


async def pause(session: LiveSession) -> None:
    was_running = session.kernel.running
    await session.mcp.stop()
    await session.kernel.pause(session.launch)
    session.mark_paused()
    if not was_running:
        return
    log.info("Session %s paused", session.folder.name)
    spent = sum(not needed for needed in session.history.checkpoints.values())
    limit = session.profile.settings.history_limit
    if spent > _SPENT_CHECKPOINTS or await stored_bytes(session) > limit:
        await collect_garbage(session, limit)


async def revive(session: LiveSession) -> None:
    """End expiry, and start the idle time anew."""
    await session.journal.append(Synced(checkpoint=session.history.disk))
    await session.update_metadata(expired=False)
    log.info("Session %s restored", session.folder.name)


async def tend(session: LiveSession) -> float:
    """Do what has fallen due, and return the seconds until something may be due again."""
    settings, kernel = session.profile.settings, session.kernel
    limit = settings.history_limit
    if kernel.has_saved(limit // 10) and await stored_bytes(session) > limit:
        await collect_garbage(session, limit)
    idle, patience = time.time() - session.last_use, settings.pause_after
    if kernel.running and idle >= patience and await kernel.holds_something_live():
        patience = max(patience, settings.pause_live_after)
    if idle >= patience and not session.paused:
        await pause(session)
        session.announce()
        await shrink(session, lambda: session.operations.has_waiting)
    await expire_if_due(session, settings)
    waits = [_until_expiry(session, settings), patience - idle]
    return min([wait for wait in waits if wait > 0] + [max(settings.pause_after, 1.0)])


def expiry_is_due(session: LiveSession, settings: Settings) -> bool:
    history = session.history
    return bool(history.turns) and not history.expired and _until_expiry(session, settings) <= 0


async def expire_if_due(session: LiveSession, settings: Settings) -> None:
    if not expiry_is_due(session, settings):
        return
    await pause(session)
    await session.kernel.save_local_files(session.launch)
    session.mark_paused()
    await session.journal.append(Expired())
    await session.update_metadata(expired=True)
    for folder in session.folder.glob(f"{session.kernel.work.name}*"):
        await asyncio.to_thread(remove_tree, folder)
    await collect_garbage(session, 0)
    log.info("Session %s expired", session.folder.name)


def _until_expiry(session: LiveSession, settings: Settings) -> float:
    return session.history.last_used + settings.expire_after - time.time()
