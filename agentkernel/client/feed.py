"""Following a long command: its events, its approval requests, and leaving it early."""

import gc
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from typing import Any, Generic, Self, TypeVar

from agentkernel.client.approvals import Approver, answer
from agentkernel.client.attachment import Attachment
from agentkernel.client.link import Exchange
from agentkernel.client.outputs import Output
from agentkernel.client.transport import Background
from agentkernel.client.waiting import call_out, drive, settle, undriven, unless
from agentkernel.errors import NotFoundError
from agentkernel.events import AnyEvent, ApprovalRequest, Finish
from agentkernel.protocol.commands import Command
from agentkernel.turns import Turn

R = TypeVar("R")
OnEvent = Callable[[AnyEvent], object]
_TICK_SECONDS = 0.1
# The thread on which Python's collector is at work, while it is.
_collecting_on: int | None = None


class Feed(Generic[R]):
    """The command is sent when its first event is asked for."""

    def __init__(
        self,
        attachment: Attachment,
        command: Command[R],
        approver: Approver | None = None,
        output: Output | None = None,
    ) -> None:
        self._output = output
        self._attachment, self._command, self._approver = attachment, command, approver
        self._exchange: Exchange[R] | None = None
        self._unanswered: ApprovalRequest | None = None

    async def next(self, tick: Callable[[], None] | None = None) -> AnyEvent | None:
        """None at the end, where a failure is raised. `tick` is called while nothing arrives.

        A request that neither the reader nor the approver has answered is left to other clients.
        """
        self._exchange = self._exchange or await self._attachment.begin(self._command)
        if request := self._unanswered:
            self._unanswered = None
            decision = None
            if self._approver:
                deciding = call_out(self._approver, request)
                decision = await unless(self._exchange.moved_on(), deciding)
            with suppress(NotFoundError):  # Someone else was quicker.
                await self._exchange.link.call(answer(request.call_id, decision))
        while True:
            try:
                event = await self._exchange.next(tick and _TICK_SECONDS)
                break
            except TimeoutError:
                assert tick
                tick()
        if event is None:
            self._result = self._exchange.result()
        turn = event.turn if isinstance(event, Finish) else event or self._result
        if self._output and isinstance(turn, Turn):
            self._output.put_in(turn)
        self._unanswered = event if isinstance(event, ApprovalRequest) else None
        return event

    async def follow(
        self, on_event: OnEvent | None = None, tick: Callable[[], None] | None = None
    ) -> R:
        """Whatever ends the wait early stops the command. `on_event` still gets its `finish`."""
        try:
            self._exchange = await self._attachment.begin(self._command, quiet=on_event is None)
            while event := await self.next(tick):
                if on_event:
                    await settle(undriven(on_event, event))
        except BaseException as error:
            finish = await self.stop()
            if finish and on_event and not isinstance(error, Exception):
                await settle(undriven(on_event, finish))
            raise
        return self._result

    async def stop(self) -> Finish | None:
        """Stop the command if it has not ended, and wait for that."""
        finish = None
        if exchange := self._exchange:
            exchange.link.withdraw(exchange.request)
            try:
                while event := await exchange.next():
                    finish = event if isinstance(event, Finish) else finish
            except BaseException:
                self.abandon()
                raise
        return finish

    def abandon(self) -> None:
        """Stop the command without waiting."""
        if self._exchange:
            self._exchange.link.abandon(self._exchange.request)


def blocking_events(feed: Feed[Any]) -> Iterator[AnyEvent]:
    if _note_collection not in gc.callbacks:
        gc.callbacks.append(_note_collection)
    try:
        while event := drive(feed.next()):
            yield event
    finally:
        # The collector interrupts any thread anywhere, and the host may need what that one holds.
        if _collecting_on == threading.get_ident() or Background.is_here():
            feed.abandon()
        else:
            drive(feed.stop())


def _note_collection(phase: str, details: object) -> None:
    global _collecting_on
    _collecting_on = threading.get_ident() if phase == "start" else None


class Events(AsyncIterator[AnyEvent]):
    """Not a generator, which `break` would leave running until the loop gets round to it."""

    def __init__(self, feed: Feed[Any]) -> None:
        self._feed = feed

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> AnyEvent:
        try:
            event = await self._feed.next()
        except BaseException:
            await self._feed.stop()
            raise
        if event is None:
            raise StopAsyncIteration
        return event

    async def aclose(self) -> None:
        await self._feed.stop()

    def __del__(self) -> None:
        self._feed.abandon()
