"""The routes that send a turn's events as they happen, to readers who may be slow."""

from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec
from jupyter_server.auth.decorator import authorized, ws_authenticated
from jupyter_server.base.websocket import WebSocketMixin
from tornado import web, websocket

from agentkernel.errors import AgentKernelError, InvalidInputError
from agentkernel.protocol import commands
from agentkernel.protocol.attached import Attached
from agentkernel.protocol.messages import Broadcast, FromHost
from agentkernel.protocol.outbox import Data, Outbox, pieces
from agentkernel.server.base import JsonHandler, ServiceHandler, may_execute

if TYPE_CHECKING:
    from agentkernel.host.connection import Connection

# Enough for an upload of 64 MiB in base64.
_FRAME_LIMIT = 96 * 2**20


class NewTurn(msgspec.Struct, forbid_unknown_fields=True):
    prompt: str | None = None
    code: str | None = None
    approves: bool = False
    wait: bool = False
    attachments: list[Attached] = []


class TurnsHandler(JsonHandler):
    _streaming = False

    @web.authenticated
    @authorized
    async def get(self, session_id: str) -> None:
        async with self.service.calling(session_id) as caller:
            self.reply([turn.to_dict() for turn in await caller.send(commands.Turns())])

    @web.authenticated
    @may_execute
    async def post(self, session_id: str) -> None:
        wanted = self.body(NewTurn)
        if (wanted.prompt is None) == (wanted.code is None):
            raise InvalidInputError('Give either "prompt" or "code".')
        streams = "text/event-stream" in self.request.headers.get("Accept", "")
        run = commands.Run(
            wanted.prompt or wanted.code or "",
            kind="execute" if wanted.prompt is None else "prompt",
            approves=wanted.approves or streams,
            wait=wanted.wait,
            attachments=wanted.attachments,
        )
        self._outbox = Outbox(self._write_event, lambda: None, _as_event)
        async with self.service.calling(session_id, self._forward if streams else None) as caller:
            self._leave = caller.peer.leave
            try:
                turn = await caller.send(run)
            except AgentKernelError:
                if not self._streaming:  # Else the stream's own events have told of it.
                    raise
        if self._streaming:
            await self._outbox.emptied()
            self.finish(set_content_type="text/event-stream")
        else:
            self.reply(turn.to_dict())

    def on_connection_close(self) -> None:
        """The turn goes on, but this caller can no longer approve its steps."""
        if hasattr(self, "_leave"):
            self._outbox.close()
            self._leave()

    def _forward(self, message: FromHost) -> None:
        if not isinstance(message, Broadcast):
            return
        if not self._streaming:
            self._streaming = True
            self.set_header("Content-Type", "text/event-stream")
            self.set_header("Cache-Control", "no-cache")
            self.set_header("X-Accel-Buffering", "no")
        self._outbox.send(message)

    async def _write_event(self, data: Data) -> None:
        for piece in pieces(data):
            self.write(piece)
            await self.flush()


def _as_event(message: FromHost) -> bytearray:
    assert isinstance(message, Broadcast)
    frame = bytearray(b"event: %b\ndata: " % message.event.type.encode())
    msgspec.json.Encoder().encode_into(message.event, frame, len(frame))
    frame += b"\n\n"
    return frame


class ChannelHandler(WebSocketMixin, websocket.WebSocketHandler, ServiceHandler):
    _connection: "Connection | None" = None

    @property
    def max_message_size(self) -> int:
        return _FRAME_LIMIT

    @ws_authenticated
    @may_execute
    async def get(self, session_id: str) -> None:
        self._outbox = Outbox(self._write_frame, self.close)
        self._connection = await self.service.connect(session_id, self._outbox.send)
        try:
            await super().get(session_id)
        finally:
            self._connection.close()

    def on_message(self, message: str | bytes) -> None:
        assert self._connection is not None
        self._connection.receive(message)

    def on_close(self) -> None:
        if self._connection:
            self._outbox.close()
            self._connection.close()

    async def _write_frame(self, data: Data) -> None:
        # Before the handshake nothing can be sent, and after the close nothing need be.
        with suppress(websocket.WebSocketClosedError):
            await self.write_message(bytes(data))
