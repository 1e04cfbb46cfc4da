"""The tools of MCP servers. They act outside the sandbox and beyond undo, so calls are asked."""

import asyncio
import re
from functools import cached_property

from agentkernel import events
from agentkernel.entries.base import Json
from agentkernel.entries.blocks import ToolUse
from agentkernel.host.mcp.results import Gone
from agentkernel.host.mcp.servers import Tool
from agentkernel.host.session.approvals import Rule
from agentkernel.host.session.views import stream_output
from agentkernel.host.turn.active import ActiveTurn
from agentkernel.host.turn.steps import StepResult
from agentkernel.host.turn.tools.source import Source
from agentkernel.masking import excerpt

_INDEX = re.compile(r"(?:function_?declarations|tools(?!\[\d+\]\.function_?decl))[.\[](\d+)", re.I)


async def start_servers(turn: ActiveTurn) -> None:
    """Before the turn's tools are fixed. Raises `OperationInterruptedError`."""
    session, operation = turn.session, turn.operation
    wanted = await session.wanted_servers(operation.profile)
    if any(entry.is_agreed for entry in wanted.servers.values()):
        with turn.block("resuming", "Connecting to MCP servers"):
            await operation.unless_stopped(session.mcp.start(wanted))
    else:
        session.mcp.keep_only(wanted)
    await turn.notice(*session.mcp.news(operation.settings.model))


class McpTools(Source):
    def definitions(self) -> list[Json]:
        return [tool.definition for tool in self._offered.values()]

    async def approval(self, call: ToolUse) -> Rule | None:
        tool = self._offered[call.name]
        if tool.is_allowed or tool.server.state != "ready":
            return None
        nobody = (
            "The step was not run: an MCP server's tool needs approval, and nobody is there to "
            f'ask. Give {tool.server.name} "allow": ["{tool.name}"] in the setting mcp_servers, or '
            "use a client that can answer."
        )
        return Rule(tool.identity, nobody)

    async def run(self, turn: ActiveTurn, call: ToolUse) -> StepResult:
        tool, session = self._offered[call.name], self.session

        def show(progress: str) -> None:
            outputs = [stream_output(excerpt(progress, 500, session.secrets))]
            session.emit(events.ToolOutputDelta(call_id=call.id, start=0, outputs=outputs))

        was_ready, limit = tool.server.state == "ready", self.operation.settings.step_timeout
        try:
            calling = tool.server.call(tool.name, call.input, show)
            result = await self.operation.answer_to(calling, limit or None)
        except Gone as error:
            await turn.notice(*session.mcp.news(self.operation.settings.model))
            fate = "may or may not have acted" if was_ready else "was not made"
            text = f"The server is gone until the next turn, and this call {fate}. {error}"
            return self.result(text, is_error=True)
        return await asyncio.to_thread(
            self.result, result.text, images=result.images, is_error=result.is_error
        )

    async def give_up(self, turn: ActiveTurn, offered: list[Json], refusal: str) -> set[str]:
        """The tool that a refusal points to. If it points to none, those of the largest server."""
        names, model = [each["name"] for each in offered], self.operation.settings.model
        blamed = [name for name in names if re.search(rf"['\"`]{name}['\"`]", refusal)]
        if not blamed and (index := _INDEX.search(refusal)):
            blamed = names[int(index[1]) :][:1]
        ours = [self._offered[name] for name in blamed or names if name in self._offered]
        if ours and blamed:
            self.session.mcp.refuse(model, ours[0], refusal)
            await turn.notice(*self.session.mcp.news(model))
            return {ours[0].definition["name"]}
        by_server = [[each for each in ours if each.server is tool.server] for tool in ours]
        largest = max(
            by_server, key=lambda tools: len(str([t.definition for t in tools])), default=[]
        )
        for tool in largest[:1]:
            await turn.notice(f"Going on without the MCP server {tool.server.name}. {refusal}")
        return {tool.definition["name"] for tool in largest}

    @cached_property
    def _offered(self) -> dict[str, Tool]:
        tools = self.session.mcp.tools(self.operation.settings.model)
        return {tool.definition["name"]: tool for tool in tools}
