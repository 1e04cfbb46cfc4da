"""Undo, redo, checkout, fork and reset."""

import asyncio

from agentkernel.errors import InvalidInputError, NotFoundError, StorageError
from agentkernel.host.commands.call import Call
from agentkernel.host.registry.listing import stored_info
from agentkernel.host.session import travel
from agentkernel.host.session.live import LiveSession
from agentkernel.host.session.operation import CHANGE
from agentkernel.host.turn.replacing import Reset
from agentkernel.protocol import commands
from agentkernel.protocol.results import Position, SessionInfo
from agentkernel.store.catalog import check_name, read_metadata
from agentkernel.turns import Turn


async def undo(call: Call, command: commands.Undo) -> Position:
    session, history = call.session, call.session.history
    async with call.operate(CHANGE) as operation:
        turns = history.branch.turns
        if len(turns) < command.count:
            held = f"only {len(turns)} of them" if turns else "no turn"
            raise NotFoundError(f"Cannot undo {command.count}: this branch has {held}.")
        *through, place = (history.span(each).base for each in reversed(turns[-command.count :]))
        notices = await travel.move(session, operation, place, "undo", through)
        return await _arrived(session, notices)


async def redo(call: Call, command: commands.Redo) -> Position:
    session = call.session
    async with call.operate(CHANGE) as operation:
        if not session.history.redo:
            raise NotFoundError("There is nothing to redo. checkout goes to any earlier turn.")
        place = session.history.redo[-1]
        return await _arrived(session, await travel.move(session, operation, place, "redo"))


async def checkout(call: Call, command: commands.Checkout) -> Position:
    session = call.session
    async with call.operate(CHANGE) as operation:
        if command.turn == session.history.turn:
            return session.position()
        place = session.history.after(command.turn)
        return await _arrived(session, await travel.move(session, operation, place, "checkout"))


async def fork(call: Call, command: commands.Fork) -> SessionInfo:
    check_name(command.name)
    async with call.operate(CHANGE) as operation:
        folder = await travel.fork(call.session, operation, command.name, command.at)
        metadata = await asyncio.to_thread(read_metadata, folder)
        return stored_info(call.session.catalog, folder, metadata, operation.settings)


async def reset(call: Call, command: commands.Reset) -> Turn:
    if not command.parts:
        raise InvalidInputError("Name what to reset.")
    return await call.take_turn(Reset(command.parts))


async def _arrived(session: LiveSession, notices: list[str]) -> Position:
    try:
        await session.tell(*notices)
    except StorageError:
        session.owe(*notices)
    return session.position(notices)
