"""The tools that attached clients offer. Each runs in its client's process."""

import asyncio
from functools import cached_property
from typing import Any

from agentkernel.entries.base import Json
from agentkernel.entries.blocks import ToolUse
from agentkernel.host.session.peer import Peer
from agentkernel.host.turn.active import ActiveTurn
from agentkernel.host.turn.steps import StepResult
from agentkernel.host.turn.tools.source import Source
from agentkernel.protocol.messages import CallTool, Illustrated


class ClientTools(Source):
    def definitions(self) -> list[Json]:
        return [definition for _, (_, definition) in sorted(self._offered.items())]

    async def run(self, turn: ActiveTurn, call: ToolUse) -> StepResult:
        peer, _ = self._offered[call.name]
        either: Any = str | Illustrated
        result = await self.operation.ask(peer, CallTool(call.name, call.input), either)
        if isinstance(result, str):
            return self.result(result)
        return await asyncio.to_thread(self.result, result.text, images=result.images)

    @cached_property
    def _offered(self) -> dict[str, tuple[Peer, Json]]:
        """Where two clients offer one name, the sender's wins, and then the latest to attach."""
        peers = self.session.peers.offering(lambda offer: offer.tools, self.operation.starter.peer)
        return {tool["name"]: (peer, tool) for peer in reversed(peers) for tool in peer.offer.tools}
