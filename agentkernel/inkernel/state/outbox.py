"""Send chunks to the host: a few in the reply, and more through its socket or further calls."""

import socket
import tempfile
from typing import IO, Any

from .. import runtime
from ..rpc import Reply
from .chunks import Data, frame_header

# Well under the 10 MB that a gateway's websocket allows.
MESSAGE_SIZE = 4 * 1024 * 1024
_IN_REPLY = 256 * 1024

# Messages that wait for `drain`, and their lengths.
_waiting: tuple[IO[bytes], list[int]] | None = None


class SendError(BaseException):
    """The chunks have nowhere to go. That ends the whole save, whatever pickling code catches."""


class Outbox:
    def __init__(self, socket_name: str | None) -> None:
        global _waiting
        _waiting = None
        self._socket_name = socket_name
        self._socket: socket.socket | None = None
        self._spool: tuple[IO[bytes], list[int]] | None = None
        self._held = bytearray()

    def __enter__(self) -> "Outbox":
        return self

    def __exit__(self, *_: object) -> None:
        if self._socket:
            self._socket.close()

    def send(self, name: str, data: Data) -> None:
        self._held += frame_header(name, data)
        if self._socket_name and len(data) >= _IN_REPLY:
            self._flush(data)
            return
        self._held += data
        if len(self._held) >= (_IN_REPLY if self._socket_name else MESSAGE_SIZE):
            self._flush()

    def reply(self, value: Any) -> Reply:
        global _waiting
        if self._spool:
            self._flush()
            self._spool[0].seek(0)
            _waiting = self._spool
        return _answer(value, self._held, streamed=self._socket is not None)

    def _flush(self, more: Data = b"") -> None:
        try:
            if self._socket_name:
                self._connection().sendall(self._held)
                self._connection().sendall(more)
            else:
                self._spool = self._spool or (tempfile.TemporaryFile(), [])  # noqa: SIM115
                self._spool[1].append(self._spool[0].write(self._held))
        except OSError as error:
            raise SendError(f"Cannot hand data to the host: {error}") from error
        self._held = bytearray()

    def _connection(self) -> socket.socket:
        if self._socket is None:
            self._socket = socket.socket(socket.AF_UNIX)
            self._socket.settimeout(None)
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, MESSAGE_SIZE)
            self._socket.connect(f"{runtime.current().sockets}/{self._socket_name}")
        return self._socket


def drain() -> Reply:
    global _waiting
    assert _waiting
    file, lengths = _waiting
    message = file.read(lengths.pop(0))
    if not lengths:
        file.close()
        _waiting = None
    return _answer(None, message, streamed=False)


def _answer(value: Any, frames: Data, *, streamed: bool) -> Reply:
    answer = {"value": value, "streamed": streamed, "more": _waiting is not None}
    return Reply(answer, [frames] if frames else [])
