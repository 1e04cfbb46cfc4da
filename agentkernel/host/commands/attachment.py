"""Commands about a client's own attachment: its context, its offer, and its leaving."""

from agentkernel.agent.tools import fault_of
from agentkernel.entries.session import CommandRan, SystemSet
from agentkernel.errors import InvalidInputError
from agentkernel.host.commands.call import Call
from agentkernel.host.session.operation import PATIENT_FILING
from agentkernel.host.turn.tools.toolbox import BUILT_IN
from agentkernel.protocol import commands


async def configure(call: Call, command: commands.Configure) -> None:
    session, context = call.session, command.context
    if call.peer.root is not None:
        raise InvalidInputError("Settings come from the server's configuration or the notebook.")
    await session.claim_for(call.host.profiles.settings_with(context.settings).user)
    profile = call.peer.profile = call.host.profiles.brought(session.catalog.notebook, context)
    profile.teach(session.secrets)
    system = profile.settings.system
    if "system" in context.settings and system != (session.history.template or ""):
        storing = _store_system(call, system or "")
        if session.operations.long:
            # It takes its place in line, before this client's next turn. Opening does not wait.
            call.host.spawn(storing)
        else:
            await storing
    if "expire_after" in context.settings:
        await session.update_metadata(keep_for=profile.settings.expire_after)


async def _store_system(call: Call, template: str) -> None:
    async with call.operate(PATIENT_FILING):
        await call.session.journal.append(SystemSet(template=template))


async def choose(call: Call, command: commands.Choose) -> None:
    profiles, session = call.host.profiles, call.session
    under = profiles.without_choices(call.peer, session)
    await profiles.choices.make(session.catalog.notebook, command, under)


async def offer(call: Call, command: commands.Offer) -> None:
    seen = set(BUILT_IN)
    for tool in command.tools:
        if fault := fault_of(tool):
            raise InvalidInputError(fault)
        if (name := tool["name"]) in seen:
            raise InvalidInputError(f"There is already a tool named {name!r}. Rename yours.")
        seen.add(name)
    call.peer.offer = command


async def close(call: Call, command: commands.Close) -> None:
    """Detach. With no server, the last client's leaving pauses the session and frees its lock."""
    session = call.session
    call.host.detach(call.peer, session)
    if not call.host.address and not session.peers:
        session.operations.interrupt()
        await call.host.release(session, unless_attached=True)


async def record_command(call: Call, command: commands.RecordCommand) -> None:
    async with call.operate(PATIENT_FILING):
        await call.session.journal.append(CommandRan(cell=command.cell, said=command.said))
