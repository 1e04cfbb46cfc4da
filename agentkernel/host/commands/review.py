"""Reviewing the agent's changes, and accepting, rejecting or reverting them."""

import asyncio

import msgspec

from agentkernel.host.commands.call import Call
from agentkernel.host.commands.files import notice_hand_edits
from agentkernel.host.session import accepting, lifecycle, waiting_cells
from agentkernel.host.session.operation import CHANGE
from agentkernel.host.session.waiting import Waiting
from agentkernel.host.turn.replacing import Reject
from agentkernel.protocol import commands
from agentkernel.review.results import CellChange, Review
from agentkernel.turns import Turn


async def review(call: Call, command: commands.GetReview) -> Review:
    await notice_hand_edits(call)
    shown = await asyncio.to_thread((await Waiting.of(call.session)).review, command.lines)
    shown.cells = await cells(call, commands.ReviewCells())
    return msgspec.convert(call.secrets.mask(msgspec.to_builtins(shown)), Review)


async def cells(call: Call, command: commands.ReviewCells) -> list[CellChange]:
    return (await waiting_cells.waiting(call.session, call.peer)).changes


async def accept(call: Call, command: commands.Accept) -> list[str]:
    async with call.operate(CHANGE) as operation:
        _check_may_write(call)
        await lifecycle.save_files(call.session, operation)
        return await accepting.accept(call.session, call.peer, command.paths)


async def reject(call: Call, command: commands.Reject) -> Turn:
    return await call.take_turn(Reject(command.paths))


async def revert(call: Call, command: commands.Revert) -> list[str]:
    async with call.operate(CHANGE) as operation:
        _check_may_write(call)
        await lifecycle.save_files(call.session, operation)
        return await accepting.revert(call.session, call.peer)


def _check_may_write(call: Call) -> None:
    """An HTTP caller writes only under the server's root, and the project's top may be above it."""
    call.user_path(str(call.session.project))
