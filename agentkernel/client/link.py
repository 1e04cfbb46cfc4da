"""A client's end of a connection, for callers on any thread and any event loop."""

import itertools
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, Generic, TypeVar

import msgspec

from agentkernel.client import wire
from agentkernel.client.inbox import Inbox
from agentkernel.client.transport import Background, Receive, Transport
from agentkernel.client.waiting import drive, outcome, unless
from agentkernel.entries.session import Failure
from agentkernel.errors import AgentKernelError, HostUnreachableError
from agentkernel.events import AnyEvent
from agentkernel.protocol import version
from agentkernel.protocol.commands import Command, Interrupt, Withdraw
from agentkernel.protocol.messages import Ask, Changed, Request, Response

R = TypeVar("R")
_GONE = Failure(
    HostUnreachableError.code,
    "The Jupyter server that hosted the session stopped. Every finished turn is stored: "
    "try again to go on from there.",
)
# Whether this is within a tool or a hook, which a turn may be waiting for.
_answering: ContextVar[bool] = ContextVar("answering", default=False)


async def _answer_nothing(ask: Ask) -> None:
    pass


class Link:
    def __init__(
        self,
        connect: Callable[[Receive], Transport],
        answer: Callable[[Ask], Awaitable[Any]] = _answer_nothing,
        on_change: Callable[[Changed], None] = lambda change: None,
    ) -> None:
        """It blocks until it has connected."""
        self._answer, self._on_change = answer, on_change
        self._inboxes: dict[int, Inbox] = {}
        # The requests that nobody follows any more, and the ends of those that were told to stop.
        self._abandoned: set[int] = set()
        self._stopping: list[Future[None]] = []
        self._ids = itertools.count()
        # Each response says it. Until the first, the host is taken to be as new as this client.
        self._host_version = version.CURRENT
        self.closed = False
        self._loop = Background.get().loop
        self._transport = connect(self._receive)

    async def call(self, command: Command[R], timeout: float | None = None) -> R:
        """For commands with no events. A caller that gives up withdraws it, and does not wait."""
        exchange = self.begin(command)
        try:
            while await exchange.next(timeout):
                pass
        except BaseException:
            self.abandon(exchange.request, may_be_long=False)
            raise
        return exchange.result()

    def begin(self, command: Command[R], *, quiet: bool = False) -> "Exchange[R]":
        request, inbox = next(self._ids), Inbox(quiet=quiet)
        self._inboxes[request] = inbox
        try:
            self._request(request, command)
        except BaseException:
            self._inboxes.pop(request, None)
            raise
        return Exchange(self, request, inbox, command)

    def withdraw(self, request: int) -> None:
        """Stop what this request started, and nothing else. The first hosts could only stop all."""
        if (inbox := self._inboxes.get(request)) and not inbox.ended.done():
            stopping = Withdraw(request) if self._host_version >= Withdraw.since else Interrupt()
            with suppress(HostUnreachableError):
                self._request(next(self._ids), stopping)

    def abandon(self, request: int, *, may_be_long: bool = True) -> None:
        """Withdraw a request whose caller has gone. It takes no lock, so finalizers may call it."""
        if (inbox := self._inboxes.get(request)) and may_be_long:
            self._stopping.append(inbox.ended)
        withdraws = may_be_long or self._host_version >= Withdraw.since
        self._loop.call_soon_threadsafe(self._take_over, request, withdraws)

    async def settled(self) -> None:
        """Wait for the end of what was abandoned, so that the next command finds it over."""
        for ended in () if _answering.get() else self._stopping[:]:
            await outcome(ended)
            with suppress(ValueError):
                self._stopping.remove(ended)

    def forget(self, request: int) -> None:
        self._inboxes.pop(request, None)
        self._abandoned.discard(request)

    def close(self) -> None:
        self.closed = True
        self._transport.close()
        self._loop.call_soon_threadsafe(self._receive, None)

    async def respond(self, ask: Ask) -> None:
        failure = Failure("INTERRUPTED", "The user interrupted it.")
        token = _answering.set(True)
        try:
            self._send(wire.encode(Response(ask.id, await self._answer(ask))))
            return
        except AgentKernelError as error:
            failure = Failure(error.code, str(error))
        except Exception as error:
            text = f"{type(error).__name__}: {error}".encode(errors="replace").decode()
            failure = Failure("CLIENT_ERROR", text)
        except BaseException:
            self._refuse(ask.id, failure)
            raise
        finally:
            _answering.reset(token)
        self._refuse(ask.id, failure)

    def _refuse(self, ask: int, failure: Failure) -> None:
        with suppress(HostUnreachableError):
            self._send(wire.encode(Response(ask, error=failure)))

    def _request(self, request: int, command: Command[Any]) -> None:
        if command.since > self._host_version:
            raise version.upgrade_server(f"has no command {command.__struct_config__.tag!r}")
        encoded = msgspec.Raw(wire.encode(command))
        self._send(msgspec.json.encode(Request(request, encoded, version.CURRENT)))

    def _send(self, data: bytes) -> None:
        if self.closed:
            raise HostUnreachableError(_GONE.message)
        self._transport.send(data)

    def _receive(self, data: bytes | None) -> None:
        if data is None:
            self.closed = True
            for request, inbox in list(self._inboxes.items()):
                inbox.put(Response(request, error=_GONE))
            return
        match message := wire.decode(data):
            case None:
                pass
            case wire.UnknownAsk():
                error = version.upgrade_client("asked something that this one cannot read")
                self._refuse(message.id, Failure(error.code, str(error)))
            case Changed():
                self._on_change(message)
            case Response():
                self._host_version = message.protocol
                if waiting := self._inboxes.get(message.id):
                    waiting.put(message)
                if message.id in self._abandoned:
                    self.forget(message.id)
            case _:
                waiting = None if message.request is None else self._inboxes.get(message.request)
                if waiting and message.request not in self._abandoned:
                    waiting.put(message)
                elif isinstance(message, Ask):
                    self._respond_elsewhere(message)

    def _take_over(self, request: int, withdraws: bool) -> None:
        if (inbox := self._inboxes.get(request)) is None:
            return
        if withdraws:
            self.withdraw(request)
        self._abandoned.add(request)
        for ask in inbox.take_asks():
            self._respond_elsewhere(ask)
        if inbox.ended.done():
            self.forget(request)

    def _respond_elsewhere(self, ask: Ask) -> None:
        threading.Thread(target=drive, args=[self.respond(ask)], daemon=True).start()


class Exchange(Generic[R]):
    """One request. The host's questions about it are answered where its events are taken."""

    def __init__(self, link: Link, request: int, inbox: Inbox, command: Command[R]) -> None:
        self.link, self.request = link, request
        self._inbox, self._command = inbox, command
        self._response: Response | None = None

    async def next(self, timeout: float | None = None) -> AnyEvent | None:
        """None once the response has come. Raises `TimeoutError` while nothing arrives."""
        while self._response is None:
            message = await self._inbox.get(timeout)
            if isinstance(message, Response):
                self._response = message
                self.link.forget(self.request)
            elif isinstance(message, Ask):
                await unless(self.moved_on(), self.link.respond(message))
            else:
                return message.event
        return None

    def moved_on(self) -> "Future[None]":
        return self._inbox.moved_on()

    def result(self) -> R:
        assert self._response is not None
        if error := self._response.error:
            raise AgentKernelError.from_code(error.code, error.message)
        result: R = wire.result_of(self._response, self._command)
        return result
