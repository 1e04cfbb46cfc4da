"""The tool by which the model proposes to try several approaches at once."""

import msgspec

from agentkernel import events
from agentkernel.agent import tools
from agentkernel.entries.base import Json
from agentkernel.entries.blocks import ToolUse
from agentkernel.errors import InvalidInputError
from agentkernel.host.session.approvals import Rule
from agentkernel.host.session.views import stream_output
from agentkernel.host.turn.active import ActiveTurn
from agentkernel.host.turn.steps import StepResult
from agentkernel.host.turn.tools.source import Source
from agentkernel.protocol.commands import Explore

_RULE = Rule(
    "explore",
    "The step was not run: exploring needs the user's approval, and nobody is there to ask. Try "
    "the approaches one after another.",
)


class _Wanted(msgspec.Struct):
    name: str
    prompt: str


class ExploreTool(Source):
    """An approach is offered it too, so that it reads the conversation from the model's cache."""

    def definitions(self) -> list[Json]:
        settings = self.operation.settings
        return [tools.EXPLORE] * (settings.has_kernel and "explore" in settings.builtin_tools)

    async def approval(self, call: ToolUse) -> Rule | None:
        return _RULE if self.operation.starter.explorer else None

    async def run(self, turn: ActiveTurn, call: ToolUse) -> StepResult:
        def show(text: str) -> None:
            outputs = [stream_output(text)]
            self.session.emit(events.ToolOutputDelta(call_id=call.id, start=0, outputs=outputs))

        if (explorer := self.operation.starter.explorer) is None:
            raise InvalidInputError("You are one approach of an exploration. Do yours yourself.")
        command = Explore(_approaches(call.input), replace=True)
        await turn.checkpoint()
        found = await explorer(self.operation, command, call.id, show)
        text = self.result(str(found)).text
        figures = [figure for each in found.approaches for figure in each.figures]
        return StepResult(text, outputs=[stream_output(text), *figures])


def _approaches(input: Json) -> dict[str, str]:
    try:
        wanted = msgspec.convert(input.get("approaches"), list[_Wanted])
    except msgspec.ValidationError as error:
        raise InvalidInputError(
            f"Give approaches as a list of names and prompts: {error}"
        ) from None
    if len({each.name for each in wanted}) < len(wanted):
        raise InvalidInputError("Give each approach a name of its own.")
    return {each.name: each.prompt for each in wanted}
