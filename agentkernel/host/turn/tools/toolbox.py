"""The tools of all sources, with the hooks and the approval that stand before each call."""

import time

from agentkernel.agent import tools
from agentkernel.entries.base import Json
from agentkernel.entries.blocks import ToolUse
from agentkernel.errors import AgentKernelError, StorageError
from agentkernel.events import ApprovalRequest
from agentkernel.host.session.live import LiveSession
from agentkernel.host.session.operation import Operation
from agentkernel.host.session.peer import UnansweredError
from agentkernel.host.turn.active import ActiveTurn
from agentkernel.host.turn.hooks import Hooks
from agentkernel.host.turn.steps import StepResult, step
from agentkernel.host.turn.tools.clients import ClientTools
from agentkernel.host.turn.tools.explore import ExploreTool
from agentkernel.host.turn.tools.mcp import McpTools
from agentkernel.host.turn.tools.memory import MemoryTool
from agentkernel.host.turn.tools.notebook import NotebookTool
from agentkernel.host.turn.tools.python import PythonTool
from agentkernel.host.turn.tools.source import Source
from agentkernel.host.turn.tools.state import StateTool

# In the order in which the model sees them. Another order would cost every session its cache.
SOURCES = (PythonTool, MemoryTool, ClientTools, NotebookTool, StateTool, ExploreTool, McpTools)
BUILT_IN = {tool["name"] for tool in (tools.PYTHON, tools.MEMORY, tools.NOTEBOOK, tools.STATE)}
# A save that took less than this never holds up the next step for long.
_QUICK_SAVE_SECONDS = 0.5


class Tools:
    """What the model is offered. Between turns it only has to fit in a request."""

    def __init__(self, session: LiveSession, operation: Operation) -> None:
        self.definitions: list[Json] = []
        self._sources: dict[str, Source] = {}
        unwanted = BUILT_IN.difference(operation.settings.builtin_tools)
        for source in (make(session, operation) for make in SOURCES):
            for definition in source.definitions():
                if (name := definition["name"]) not in unwanted and name not in self._sources:
                    self.definitions.append(definition)
                    self._sources[name] = source

    async def give_up(self, refusal: str) -> bool:
        return False


class TurnTools(Tools):
    def __init__(self, turn: ActiveTurn, hooks: Hooks) -> None:
        super().__init__(turn.session, turn.operation)
        self._turn, self._hooks = turn, hooks
        self._model_began = time.monotonic()

    async def run(self, call: ToolUse) -> None:
        turn, kernel = self._turn, self._turn.session.kernel
        model_seconds = time.monotonic() - self._model_began
        try:
            refusal = tools.INVALID_CALL if tools.is_invalid(call.input) else None
            if not refusal:
                call, refusal = await self._hooks.before_call(call)
            refusal = refusal or await self._refusal(call)
        except UnansweredError as error:
            refusal = f"The step was not run. {error}"
        async with step(turn, call) as finish:
            result = StepResult(refusal, is_error=True) if refusal else await self._act(call)
            await finish(await self._hooks.after_call(call, result))
        # After a good step, a new kernel here would let the turn end well without its variables.
        if kernel.died and result.is_error:
            await turn.use_kernel()
        is_quick = kernel.last_save_seconds <= max(2 * model_seconds, _QUICK_SAVE_SECONDS)
        if kernel.running and kernel.dirty and is_quick:
            turn.save_in_background()
        self._model_began = time.monotonic()

    async def give_up(self, refusal: str) -> bool:
        for source in dict.fromkeys(self._sources.values()):
            if names := await source.give_up(self._turn, self.definitions, refusal):
                self.definitions = [each for each in self.definitions if each["name"] not in names]
                self._sources = {n: each for n, each in self._sources.items() if n not in names}
                return True
        return False

    async def _refusal(self, call: ToolUse) -> str | None:
        turn, session = self._turn, self._turn.session
        source = self._sources.get(call.name)
        if source is None:
            instead = f"Use {', '.join(self._sources)}" if self._sources else "You have none"
            return f"There is no tool {call.name!r}. {instead}."
        if not (rule := await source.approval(call)):
            return None
        shown = session.secrets.mask(call.input)
        request = ApprovalRequest(call_id=call.id, tool=call.name, input=shown)
        if approver := turn.operation.starter.approver:
            asking = approver(request, rule)
        else:
            asking = session.refusal(turn.operation, request, rule)
        return await turn.operation.answer_to(asking, None)

    async def _act(self, call: ToolUse) -> StepResult:
        source = self._sources[call.name]
        try:
            return await source.run(self._turn, call)
        except StorageError:
            raise
        except (UnansweredError, AgentKernelError) as error:
            return source.result(str(error), is_error=True)
