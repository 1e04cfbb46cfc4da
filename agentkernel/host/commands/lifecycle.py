"""Pausing, restoring, renaming, collecting, checking and deleting a session."""

import asyncio
import logging
from contextlib import suppress

from agentkernel.host.commands.call import Call
from agentkernel.host.session import garbage, lifecycle
from agentkernel.host.session.operation import CHECK, FILING, RESUME
from agentkernel.kernel.layout import remove_tree
from agentkernel.protocol import commands
from agentkernel.protocol.results import Position, SessionInfo
from agentkernel.store import durable

log = logging.getLogger(__name__)


async def pause(call: Call, command: commands.Pause) -> Position:
    async with call.operate(FILING):
        await lifecycle.pause(call.session)
        return call.session.position()


async def restore(call: Call, command: commands.Restore) -> Position:
    session = call.session
    async with call.operate(RESUME) as operation:
        await lifecycle.revive(session)
        notices = await lifecycle.resume(session, operation)
        await session.tell(*notices)
    return session.position(notices)


async def rename(call: Call, command: commands.Rename) -> SessionInfo:
    session = call.session
    async with call.operate(FILING):
        await session.rename(command.name)
        return session.info()


async def collect(call: Call, command: commands.Collect) -> int:
    async with call.operate(FILING) as operation:
        freed = await garbage.collect_garbage(call.session, operation.settings.history_limit)
        return freed + await garbage.shrink(call.session)


async def verify(call: Call, command: commands.Verify) -> list[str]:
    async with call.operate(CHECK):
        return await asyncio.to_thread(garbage.damage, call.session)


async def delete(call: Call, command: commands.Delete) -> None:
    session = call.session
    async with call.operate(CHECK):
        await session.kernel.stop()
        await session.mcp.stop()
        # One rename removes the session from every listing, however the rest goes.
        doomed = session.folder.with_name(f".deleted-{session.folder.name}")
        with durable.storing(session.folder):
            await asyncio.to_thread(session.folder.rename, doomed)
        call.host.forget(session)
    with suppress(OSError):
        await asyncio.to_thread(durable.sync_folder, doomed.parent)
        await asyncio.to_thread(session.catalog.emptied.touch)
    for folder in doomed.parent.glob(".deleted-*"):
        await asyncio.to_thread(remove_tree, folder)
    log.info("Session %s deleted", session.folder.name)
