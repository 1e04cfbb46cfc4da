"""The tool that runs a cell in the session's kernel."""

import asyncio

from agentkernel.agent import tools
from agentkernel.entries.base import Json
from agentkernel.entries.blocks import ToolUse
from agentkernel.host.session.approvals import FOR_CODE, Rule, approval_mode
from agentkernel.host.turn.active import ActiveTurn
from agentkernel.host.turn.steps import StepResult, as_result, run_cell
from agentkernel.host.turn.tools.source import Source
from agentkernel.host.turn.watching import Tables


class PythonTool(Source):
    _tables: Tables | None = None

    def definitions(self) -> list[Json]:
        return [tools.PYTHON]

    async def approval(self, call: ToolUse) -> Rule | None:
        mode = await asyncio.to_thread(approval_mode, self.operation.settings)
        return FOR_CODE if mode == "ask" else None

    async def run(self, turn: ActiveTurn, call: ToolUse) -> StepResult:
        code = call.input.get("code")
        if not isinstance(code, str):
            return StepResult("python takes one argument, `code`, a string.", is_error=True)
        self._tables = self._tables or Tables(self.session)
        execution = await run_cell(turn, call.id, code)
        if self.session.kernel.running and not self.operation.stop.is_set():
            await self._tables.tell_after(code)
        return as_result(execution)
