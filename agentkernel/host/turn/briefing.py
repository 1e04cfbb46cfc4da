"""What the host tells the model beside the conversation."""

import asyncio
import datetime

from agentkernel.agent.interface import Briefing
from agentkernel.host.session import state
from agentkernel.host.session.live import LiveSession
from agentkernel.host.session.waiting import named
from agentkernel.host.turn import surroundings
from agentkernel.host.turn.active import ActiveTurn
from agentkernel.kernel.interface import View
from agentkernel.project.hiding import is_credential


async def briefing(session: LiveSession, turn: ActiveTurn | None = None) -> Briefing:
    settings, memory = session.profile.settings, session.memory(session.profile)
    # These hold for a whole turn. State can change with any step.
    steady = {"date": f"Today is {datetime.date.today():%A, %Y-%m-%d}."}
    if turn:
        steady |= await surroundings.facts(turn) | session.mcp.facts()
    if settings.has_kernel:
        steady |= _of_kernel(session, in_turn=turn is not None)

    async def facts() -> dict[str, str]:
        return session.secrets.mask(steady | state.facts(session.history))

    async def variables() -> dict[str, str]:
        if not settings.has_kernel:
            return {}
        if turn:
            await turn.checkpoint()
        listed = session.kernel.checkpoints.variables
        return session.secrets.mask(await asyncio.to_thread(listed, session.history.checkpoint))

    def remember_summary(text: str) -> None:
        title = f"{session.catalog.notebook.name}, session {session.name}"
        memory.add_summary(session.folder.name, title, session.secrets.mask(text))

    given = (await surroundings.project_instructions(session), await state.instructions(session))
    instructions = "\n\n".join(filter(None, given))
    return Briefing(instructions or None, facts, variables, memory, remember_summary)


def _of_kernel(session: LiveSession, *, in_turn: bool) -> dict[str, str]:
    settings, history, facts = session.profile.settings, session.history, {}
    if any(history.turns[number].start.kind == "load" for number in history.branch.turns):
        facts["loaded"] = (
            "The start of this conversation took place in another kernel. Check that a variable "
            "from there exists before you rely on it."
        )
    if in_turn and session.kernel.running and not settings.gateway_url:
        facts |= _of_copy(session.kernel.current.view)
    if not settings.network:
        facts["no network"] = "Your kernel has no network, so nothing can be downloaded."
    if settings.gateway_url:
        facts["remote kernel"] = (
            "Your kernel is on another machine, and has only those of the user's files that the "
            "setting send_files names."
        )
    return facts


def _of_copy(view: View) -> dict[str, str]:
    facts = {}
    if hidden := [path for path in view.hidden if is_credential(path.rpartition("/")[2])]:
        facts["hidden files"] = (
            f"Your copy lacks the project's {named(hidden)}. If code needs a value from there, ask "
            "the user to name it in the setting pass_env."
        )
    if not view.is_overlay:
        facts["real copies"] = (
            f"Your copy is at another path than the project, {view.project.top}. Write by "
            "relative paths, never there."
        )
    if view.links:
        more = f", and {view.linked - len(view.links):,} more" * (view.linked > len(view.links))
        facts["links"] = (
            f"Too large to copy, and so links to the user's own: {named(view.links)}{more}. Do not "
            "write to them. To search them, use find -L or os.walk(followlinks=True)."
        )
    return facts
