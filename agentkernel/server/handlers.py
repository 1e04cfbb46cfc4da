"""The routes. Each is authenticated and authorized, and leaves the work to the host."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from importlib import resources
from typing import TYPE_CHECKING, Any, Literal, TypeVar
from urllib.parse import quote

import msgspec
from jupyter_server.auth.decorator import authorized, ws_authenticated
from jupyter_server.base.websocket import WebSocketMixin
from tornado import web, websocket
from tornado.iostream import StreamClosedError

from agentkernel.errors import InvalidInputError
from agentkernel.protocol import commands
from agentkernel.protocol.messages import Broadcast, FromHost
from agentkernel.server.base import JsonHandler, ServiceHandler

if TYPE_CHECKING:
    from agentkernel.host.connection import Connection

# Enough for an upload of 64 MiB in base64.
_FRAME_LIMIT = 96 * 2**20
F = TypeVar("F", bound=Callable[..., Any])


def _may_execute(method: F) -> F:
    decorate: Callable[[F], F] = authorized(action="execute")
    return decorate(method)


class NewSession(msgspec.Struct, forbid_unknown_fields=True):
    notebook: str
    name: str = "default"


class NewTurn(msgspec.Struct, forbid_unknown_fields=True):
    prompt: str | None = None
    code: str | None = None
    approves: bool = False


class Approval(msgspec.Struct, forbid_unknown_fields=True):
    decision: Literal["allow", "always", "deny"]
    reason: str = ""


class SessionsHandler(JsonHandler):
    @web.authenticated
    @authorized
    async def get(self) -> None:
        self.reply(await self.service.listing(self.get_query_argument("notebook", "", strip=False)))

    @web.authenticated
    @authorized
    async def post(self) -> None:
        wanted = self.body(NewSession)
        self.reply(await self.service.open(wanted.notebook, wanted.name, "if-missing"))


class SessionHandler(JsonHandler):
    @web.authenticated
    @authorized
    async def get(self, session_id: str) -> None:
        async with self.service.calling(session_id) as caller:
            overview = await caller.send(commands.Survey())
            self.reply(caller.info() | {"pending": overview.pending})

    @web.authenticated
    @authorized
    async def delete(self, session_id: str) -> None:
        async with self.service.calling(session_id) as caller:
            await caller.send(commands.Delete())
        self.set_status(204)
        self.finish()


class MessagesHandler(JsonHandler):
    @web.authenticated
    @authorized
    async def get(self, session_id: str) -> None:
        async with self.service.calling(session_id) as caller:
            messages = await caller.send(commands.Messages())
            self.reply({"status": caller.session.status, "messages": messages})


class TurnsHandler(JsonHandler):
    _streaming = False

    @web.authenticated
    @authorized
    async def get(self, session_id: str) -> None:
        async with self.service.calling(session_id) as caller:
            self.reply([turn.to_dict() for turn in await caller.send(commands.Turns())])

    @web.authenticated
    @_may_execute
    async def post(self, session_id: str) -> None:
        wanted = self.body(NewTurn)
        if (wanted.prompt is None) == (wanted.code is None):
            raise InvalidInputError('Give either "prompt" or "code".')
        streams = "text/event-stream" in self.request.headers.get("Accept", "")
        run = commands.Run(
            wanted.prompt or wanted.code or "",
            kind="execute" if wanted.prompt is None else "prompt",
            approves=wanted.approves or streams,
        )
        async with self.service.calling(session_id, self._forward if streams else None) as caller:
            self._leave = caller.peer.leave
            turn = await caller.send(run)
        if self._streaming:
            self.finish(set_content_type="text/event-stream")
        else:
            self.reply(turn.to_dict())

    def on_connection_close(self) -> None:
        """The turn goes on, but this caller can no longer approve its steps."""
        getattr(self, "_leave", lambda: None)()

    def _forward(self, message: FromHost) -> None:
        if not isinstance(message, Broadcast):
            return
        if not self._streaming:
            self._streaming = True
            self.set_header("Content-Type", "text/event-stream")
            self.set_header("Cache-Control", "no-cache")
            self.set_header("X-Accel-Buffering", "no")
        data = msgspec.json.encode(message.event)
        self.write(b"event: %b\ndata: %b\n\n" % (message.event.type.encode(), data))
        self.flush().add_done_callback(_ignore_result)


class ActionHandler(JsonHandler):
    @web.authenticated
    @_may_execute
    async def post(self, session_id: str, action: str) -> None:
        async with self.service.calling(session_id) as caller:
            position = await caller.send(_ACTIONS[action]())
            self.reply(caller.info() | {"notices": position.notices if position else []})


class ApprovalHandler(JsonHandler):
    @web.authenticated
    @_may_execute
    async def post(self, session_id: str, call_id: str) -> None:
        answer = self.body(Approval)
        async with self.service.calling(session_id) as caller:
            await caller.send(commands.Approve(call_id, answer.decision, answer.reason))
            self.reply(caller.info())


class FileHandler(JsonHandler):
    @web.authenticated
    @authorized
    async def get(self, session_id: str) -> None:
        async with self.service.calling(session_id) as caller:
            path, size, chunks = await caller.open_file(
                self.get_query_argument("path", strip=False)
            )
            name = quote(path.rpartition("/")[2], safe="", errors="replace")
            self.set_header("Content-Type", "application/octet-stream")
            self.set_header("Content-Disposition", f"attachment; filename*=UTF-8''{name}")
            self.set_header("Content-Length", size)
            with suppress(StreamClosedError):
                while (chunk := await asyncio.to_thread(next, chunks, None)) is not None:
                    self.write(chunk)
                    await self.flush()
                self.finish(set_content_type="application/octet-stream")


class OpenApiHandler(JsonHandler):
    @web.authenticated
    @authorized
    def get(self) -> None:
        description = resources.files(__package__).joinpath("openapi.yaml").read_bytes()
        self.finish(description, set_content_type="application/yaml")


class ChannelHandler(WebSocketMixin, websocket.WebSocketHandler, ServiceHandler):
    _connection: "Connection | None" = None

    @property
    def max_message_size(self) -> int:
        return _FRAME_LIMIT

    @ws_authenticated
    @_may_execute
    async def get(self, session_id: str) -> None:
        self._connection = await self.service.connect(session_id, self._send)
        try:
            await super().get(session_id)
        finally:
            self._connection.close()

    def on_message(self, message: str | bytes) -> None:
        assert self._connection is not None
        self._connection.receive(message)

    def on_close(self) -> None:
        if self._connection:
            self._connection.close()

    def _send(self, data: bytes) -> None:
        with suppress(websocket.WebSocketClosedError):
            self.write_message(data).add_done_callback(_ignore_result)


def _ignore_result(sent: "asyncio.Future[None]") -> None:
    """A client that has gone is noticed when its connection closes."""
    if not sent.cancelled():
        sent.exception()


_ACTIONS: dict[str, type[commands.Command[Any]]] = {
    "interrupt": commands.Interrupt,
    "undo": commands.Undo,
    "redo": commands.Redo,
    "pause": commands.Pause,
    "restore": commands.Restore,
}
_SESSION = "/agentkernel/sessions/([^/]+)"
ROUTES = [
    ("/agentkernel/openapi.yaml", OpenApiHandler),
    ("/agentkernel/sessions", SessionsHandler),
    (_SESSION, SessionHandler),
    (f"{_SESSION}/messages", MessagesHandler),
    (f"{_SESSION}/turns", TurnsHandler),
    (f"{_SESSION}/({'|'.join(_ACTIONS)})", ActionHandler),
    (f"{_SESSION}/approvals/([^/]+)", ApprovalHandler),
    (f"{_SESSION}/file", FileHandler),
    (f"{_SESSION}/channel", ChannelHandler),
]
