"""Trying approaches at once, looking at how they did, and keeping one."""

import asyncio

from agentkernel.explorations import Exploration, read_approaches
from agentkernel.host.commands.call import Call
from agentkernel.host.exploring import forking, running, stored
from agentkernel.host.exploring.keeping import Keep
from agentkernel.host.session.operation import EXPLORATION
from agentkernel.protocol import commands
from agentkernel.turns import Turn


async def explore(call: Call, command: commands.Explore) -> Exploration:
    forking.check(command)
    await call.refresh_settings()
    starter = call.starter(approves=command.approves)
    async with call.session.operate(EXPLORATION, starter) as operation:
        return await running.explore(call.host, call.session, operation, command)


async def read(call: Call, command: commands.ReadApproaches) -> dict[str, str]:
    return read_approaches(command.text.splitlines())


async def explorations(call: Call, command: commands.Explorations) -> list[Exploration]:
    session, history = call.session, call.session.history
    on_branch = {0, *history.branch.turns}
    spans = [
        span
        for span in history.explorations
        if (span.turn in on_branch if command.number is None else span.number == command.number)
    ]
    holder = session.operations.holder
    live = (
        {holder.team.exploration.number: holder.team.exploration} if holder and holder.team else {}
    )
    found = await asyncio.to_thread(stored.views, session, spans)
    return [live.get(each.number, each) for each in found]


async def keep(call: Call, command: commands.Keep) -> Turn:
    session = call.session
    tried = (
        each for span in reversed(session.history.explorations) for each in span.start.approaches
    )
    # An approach's fork has a numbered name if another session had its own.
    own = next((each.session for each in tried if each.name == command.name), "")
    known = await asyncio.to_thread(session.catalog.sessions) if own else {}
    name = next((data.name for folder, data in known.items() if folder.name == own), command.name)
    async with call.host.visiting(session.catalog, name, call.profile) as fork:
        return await call.take_turn(Keep(session, fork))
