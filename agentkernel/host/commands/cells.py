"""What a page needs in order to draw a turn in its cell, or to make cells of it."""

import asyncio

from agentkernel.entries.base import Json
from agentkernel.host.commands.call import Call
from agentkernel.host.notebooks.inserting import cells_of
from agentkernel.host.session.views import turn_view
from agentkernel.markup.layout import Layout, lay_out
from agentkernel.markup.turns import Drawing
from agentkernel.protocol import commands


async def lay_out_turn(call: Call, command: commands.LayOutTurn) -> Layout:
    journal = call.session.journal
    return await asyncio.to_thread(lambda: lay_out(turn_view(journal, command.number)))


async def draw_turn(call: Call, command: commands.DrawTurn) -> list[Json]:
    session = call.session
    turn = await asyncio.to_thread(turn_view, session.journal, command.number)
    undone = turn.number not in session.history.standing(session.history.branch.turns)
    drawing = Drawing(session.folder.name, session.name, turn, command.remarks, undone)
    return await asyncio.to_thread(drawing.outputs)


async def code_of_turn(call: Call, command: commands.CodeOfTurn) -> list[str]:
    return await asyncio.to_thread(cells_of, call.session.journal, command.number, command.call_id)
