"""What a session's store must keep: collecting the rest, and checking what is kept."""

import asyncio
import logging
from collections.abc import Callable

from agentkernel.checkpoints.channel import in_thread
from agentkernel.entries.session import Collected, StepFinished
from agentkernel.errors import StoreDamagedError
from agentkernel.host.session.live import LiveSession

log = logging.getLogger(__name__)


async def collect_garbage(session: LiveSession, budget: int) -> int:
    """Keep the head's checkpoint, then the newest others that fit. Returns the bytes freed."""
    history, checkpoints = session.history, session.kernel.checkpoints
    blobs, values = session.journal.blobs, _values(session)
    budget = max(budget - await asyncio.to_thread(blobs.size, values), 0)
    needed = [each for each in (history.checkpoint, history.disk) if each is not None]
    needed += [each.receipt for each in history.accepts[-1:] if each.receipt in history.checkpoints]
    destinations = [each for each, wanted in reversed(history.checkpoints.items()) if wanted]
    ranked = list(dict.fromkeys(needed + destinations))
    keep = {*needed, *ranked[: await asyncio.to_thread(checkpoints.fitting, ranked, budget)]}
    # The log lets go of a checkpoint before its data goes.
    if dropped := [each for each in history.checkpoints if each not in keep]:
        await session.journal.append(Collected(checkpoints=dropped))
    freed = await asyncio.to_thread(checkpoints.collect, keep)
    freed += await asyncio.to_thread(blobs.discard, values - _wanted_values(session))
    log.info("Session %s: gc freed %d bytes", session.folder.name, freed)
    return freed


async def shrink(session: LiveSession, should_stop: Callable[[], bool] = lambda: False) -> int:
    """Compress the checkpoints of other turns. Returns the bytes freed."""
    history = session.history
    present = [each for each in (history.checkpoint, history.disk) if each is not None]
    others = list(history.checkpoints)
    return await in_thread(session.kernel.checkpoints.shrink, present, others, should_stop)


async def stored_bytes(session: LiveSession) -> int:
    values = await asyncio.to_thread(session.journal.blobs.size, _values(session))
    return values + await asyncio.to_thread(session.kernel.checkpoints.size)


def damage(session: LiveSession) -> list[str]:
    """A sentence for each thing that fails its checksum. It reads all, so call it in a thread."""
    found = session.kernel.checkpoints.verify(list(session.history.checkpoints))
    entries = (record.entry for record in session.history.records)
    named = {e.outputs_blob for e in entries if isinstance(e, StepFinished) and e.outputs_blob}
    named |= {each.end.results for each in session.history.explorations if each.end}
    for blob in named | _wanted_values(session) | session.journal.blobs.names():
        try:
            session.journal.blobs.verified(blob)
        except StoreDamagedError as error:
            found.append(str(error))
    return found


def _wanted_values(session: LiveSession) -> set[str]:
    """A turn's values go with its checkpoint. Run All still needs each cell's last `-o`."""
    history = session.history
    kept = (span for span in history.turns.values() if history.reachable(span.last or span.first))
    replayed = {blob for spans in history.cells.values() for blob in spans[-1].delivered}
    return replayed.union(*(span.values for span in kept))


def _values(session: LiveSession) -> set[str]:
    return {blob for span in session.history.turns.values() for blob in span.values}
