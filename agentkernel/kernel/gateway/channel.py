"""One kernel's address on a gateway: its REST routes and its websocket.

Tokens, certificates and timeouts come from jupyter_server's `GatewayClient`.
"""

import asyncio
import json
import os
import socket
import sys
import uuid
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from jupyter_server.gateway.gateway_client import GatewayClient, gateway_request
from jupyter_server.services.kernels.connection.base import (
    deserialize_binary_message,
    serialize_binary_message,
)
from jupyter_server.utils import url_escape, url_path_join
from tornado import httpclient, iostream, web, websocket

from agentkernel.errors import KernelError
from agentkernel.kernel.execution.request import Message, Request

FAILURES = (OSError, httpclient.HTTPError, web.HTTPError, websocket.WebSocketError)
_LARGEST_MESSAGE = 2**32
_PARSE_IN_THREAD = 10**6
_PING_EVERY = 30


class Channel:
    def __init__(self, url: str) -> None:
        self._url = url
        self._client = GatewayClient.instance()
        self._path = self._client.kernels_endpoint
        self._exists = False
        # The gateway keeps what a session misses, and replays it when the same session returns.
        self._session = uuid.uuid4().hex
        self._socket: websocket.WebSocketClientConnection | None = None

    async def create_kernel(self, environ: Mapping[str, str]) -> None:
        variables = {k: v for k, v in {**os.environ, **environ}.items() if k.startswith("KERNEL_")}
        if self._client.http_user:
            variables.setdefault("KERNEL_USERNAME", self._client.http_user)
        try:
            answer = await self._ask("POST", body=json.dumps({"env": variables}))
            self._path = url_path_join(self._path, url_escape(json.loads(answer)["id"]))
        except (*FAILURES, ValueError, LookupError, TypeError) as error:
            raise KernelError(
                f"The gateway at {self._url.rpartition('@')[2]} did not start a kernel: "
                f"{_cause(error)}. Check the gateway_url setting, and the token in "
                "JUPYTER_GATEWAY_AUTH_TOKEN."
            ) from error
        self._exists = True

    async def interrupt(self) -> None:
        with suppress(*FAILURES):
            await self._ask("POST", "interrupt", body="{}")

    async def delete_kernel(self) -> None:
        self.disconnect()
        if self._exists:
            with suppress(*FAILURES):
                await self._ask("DELETE")

    async def connect(self) -> None:
        base = self._client.ws_url if self._client.url == self._url else None
        url = url_path_join(base or "ws" + self._url[len("http") :], self._path, "channels")
        request = httpclient.HTTPRequest(
            f"{url}?session_id={self._session}", **self._client.load_connection_args()
        )
        self._socket = await websocket.websocket_connect(
            request, ping_interval=_PING_EVERY, max_message_size=_LARGEST_MESSAGE
        )
        if self._socket.protocol and self._socket.protocol.stream:
            self._socket.protocol.stream.max_buffer_size = _LARGEST_MESSAGE

    def disconnect(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None

    async def send(self, request: Request, kind: str) -> None:
        """A message for a line that is down is dropped: `read` reports the line."""
        header = request.header(self._session, kind)
        message = {"header": header, "parent_header": {}, "metadata": {}, "channel": "shell"}
        data = serialize_binary_message(
            message | {"content": request.content, "buffers": request.buffers}
        )
        with suppress(websocket.WebSocketClosedError, iostream.StreamClosedError):
            if self._socket:
                await self._socket.write_message(data, binary=True)

    async def read(self) -> Message | None:
        """The next message that makes sense, or None when the line is down."""
        while self._socket and (data := await self._socket.read_message()) is not None:
            self._acknowledge()
            with suppress(Exception):  # Nothing about a message's shape can be relied on.
                big = len(data) > _PARSE_IN_THREAD
                return await asyncio.to_thread(_parse, data) if big else _parse(data)
        return None

    def _acknowledge(self) -> None:
        """A gateway holds back a small message until the last is acknowledged, 40 ms later."""
        stream = self._socket.protocol.stream if self._socket and self._socket.protocol else None
        if sys.platform == "linux" and stream and not stream.closed():
            stream.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    async def _ask(self, method: str, action: str = "", **options: Any) -> bytes:
        url = url_path_join(self._url, self._path, action).rstrip("/")
        headers = {"Content-Type": "application/json"}
        return (await gateway_request(url, method=method, headers=headers, **options)).body


def _parse(data: str | bytes) -> Message:
    message = json.loads(data) if isinstance(data, str) else deserialize_binary_message(data)
    buffers = [memoryview(buffer) for buffer in message.get("buffers") or ()]
    return Message(
        kind=str(message["header"]["msg_type"]),
        parent=str(message["parent_header"].get("msg_id")),
        content={**message["content"]},
        size=len(data) - sum(map(len, buffers)),
        buffers=buffers,
    )


def _cause(error: BaseException) -> str:
    cause = error.__cause__ or error
    if isinstance(cause, httpclient.HTTPClientError) and cause.response:
        with suppress(ValueError, LookupError, TypeError):
            body = json.loads(cause.response.body)
            return f"HTTP {cause.code}, {body['message'] or body['reason']}"[:500].rstrip(".")
    return str(cause)[:500]
