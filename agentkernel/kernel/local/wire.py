"""The Jupyter protocol over a local kernel's Unix sockets.

Messages are framed here, because importing jupyter_client would add a tenth to a first prompt.
"""

import asyncio
import hmac
import json
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import zmq
import zmq.asyncio

from agentkernel.entries.base import Json
from agentkernel.kernel.execution.outputs import LARGEST_OUTPUT
from agentkernel.kernel.execution.request import Message, Request

_DELIMITER = b"<IDS|MSG>"
_LARGEST_FRAME = 2**32
_QUEUED_MESSAGES = 16
_PARSE_IN_THREAD = 10**6


class Wire:
    def __init__(self, connection: Json, receive: Callable[[Message], None]) -> None:
        self._key, self._session = connection["key"].encode(), uuid.uuid4().hex
        self._receive = receive
        self._shell = self._connect(zmq.DEALER, connection, "shell")
        self._control = self._connect(zmq.DEALER, connection, "control")
        self._iopub = self._connect(zmq.SUB, connection, "iopub")
        self._iopub.subscribe(b"")
        self._readers = [
            asyncio.create_task(self._read(socket))
            for socket in (self._shell, self._control, self._iopub)
        ]

    def send(self, request: Request) -> None:
        socket = self._control if request.kind == "interrupt_request" else self._shell
        # The header, the parent's header, the metadata and the content.
        parts: tuple[Json, ...] = (request.header(self._session), {}, {}, request.content)
        signed = [json.dumps(part, default=str).encode() for part in parts]
        signature = hmac.new(self._key, b"".join(signed), "sha256").hexdigest().encode()
        socket.send_multipart([_DELIMITER, signature, *signed, *request.buffers], copy=False)

    def close(self) -> None:
        for reader in self._readers:
            reader.cancel()
        for socket in (self._shell, self._control, self._iopub):
            socket.close()

    @staticmethod
    def _connect(kind: int, connection: Json, channel: str) -> zmq.asyncio.Socket:
        socket = zmq.asyncio.Context.instance().socket(kind)
        socket.linger = 0
        socket.reconnect_ivl = 5
        socket.rcvhwm = _QUEUED_MESSAGES
        socket.maxmsgsize = _LARGEST_FRAME
        socket.connect(f"ipc://{connection['ip']}-{connection[f'{channel}_port']}")
        return socket

    async def _read(self, socket: zmq.asyncio.Socket) -> None:
        while True:
            frames = await socket.recv_multipart(copy=False)
            if sum(map(len, frames[:7])) > _PARSE_IN_THREAD:
                message = await asyncio.to_thread(_parse, frames)
            else:
                message = _parse(frames)
            if message:
                self._receive(message)
            # A ready socket answers at once, so a flood would never let the loop turn.
            await asyncio.sleep(0)


def _parse(frames: list[zmq.Frame]) -> Message | None:
    # Signatures prove nothing here: the only peer is the kernel, and its cells hold the key.
    with suppress(ValueError, TypeError, LookupError, RecursionError):
        parts = [frame.buffer for frame in frames]
        _, header, parent, _, content, *buffers = parts[parts.index(memoryview(_DELIMITER)) + 1 :]
        return Message(
            kind=str(_load(header)["msg_type"]),
            parent=str(_load(parent).get("msg_id")),
            content=_load(content),
            size=len(content),
            buffers=buffers,
        )
    return None


def _load(frame: memoryview) -> dict[str, Any]:
    return {} if len(frame) > LARGEST_OUTPUT else {**json.loads(str(frame, "utf-8", "replace"))}
