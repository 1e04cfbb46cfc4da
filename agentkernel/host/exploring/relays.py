"""The parent's clients as an approach sees them: its tools, hooks, notebook and approvals."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from msgspec.structs import replace

from agentkernel.events import ApprovalRequest
from agentkernel.host.session.approvals import Rule
from agentkernel.host.session.live import LiveSession
from agentkernel.host.session.operation import Operation
from agentkernel.host.session.peer import Peer, nobody
from agentkernel.protocol.messages import AnyQuestion, FetchVariable, FromHost

T = TypeVar("T")


class Clients:
    """A client takes one question at a time, so the approaches take turns."""

    def __init__(self, parent: LiveSession, operation: Operation) -> None:
        self._parent, self._operation = parent, operation
        self._asking = asyncio.Lock()

    def stand_ins(self, fork: LiveSession, hear: Callable[[FromHost], None]) -> list[Peer]:
        """The sender's comes first, and `hear` gets all that it is sent."""
        sender = self._operation.starter.peer
        others = (peer for peer in self._parent.peers if peer is not sender)
        return [
            _StandIn(self, fork, sender, hear),
            *(_StandIn(self, fork, p, nobody) for p in others),
        ]

    async def refusal(self, approach: str, request: ApprovalRequest, rule: Rule) -> str | None:
        named = replace(request, call_id=f"{approach}.{request.call_id}", approach=approach)
        async with self._asking:
            return await self._parent.refusal(self._operation, named, rule)

    async def relay(self, stand_in: "_StandIn", question: AnyQuestion, expected: type[T]) -> T:
        parent, fork = self._parent, stand_in.fork
        async with self._asking:
            parent.relayed[stand_in.client] = fork, stand_in
            try:
                return await self._operation.question(stand_in.client, question, expected)
            finally:
                del parent.relayed[stand_in.client]
                if isinstance(question, FetchVariable):
                    with suppress(FileNotFoundError):
                        parent.transfer_file(question.file).rename(
                            fork.transfer_file(question.file)
                        )


class _StandIn(Peer):
    def __init__(
        self, clients: Clients, fork: LiveSession, client: Peer, hear: Callable[[FromHost], None]
    ) -> None:
        super().__init__(hear, client.root)
        self.fork, self.client, self._clients = fork, client, clients
        self.offer, self.protocol = client.offer, client.protocol

    @property
    def answering(self) -> bool:
        return self.client.answering

    async def ask(
        self, question: AnyQuestion, expected: type[T], *, turn: int, request: int | None
    ) -> T:
        return await self._clients.relay(self, question, expected)
