"""Speaking to one server through the SDK. Importing this takes a second, so do it in a thread."""

import asyncio
import json
import os
import sys
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from importlib.metadata import version
from typing import Any

import httpx2
import mcp_types as types
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from agentkernel.entries.base import Json
from agentkernel.errors import DISTRIBUTION
from agentkernel.host.mcp.results import CallResult, Gone, Remarks
from agentkernel.kernel.isolation import tether
from agentkernel.mcp_config import ServerConfig

_MOST_PAGES = 200
_CONNECT_SECONDS = 10
_LARGEST_EVENT = 64 * 2**20


class Wire:
    def __init__(self, client: Client) -> None:
        self._client = client

    @property
    def instructions(self) -> str:
        return self._client.instructions or ""

    async def tools(self) -> list[Json]:
        """Definitions, under the server's own names."""
        if self._client.server_capabilities.tools is None:
            return []
        found: dict[str, Json] = {}
        cursors: list[str | None] = [None]
        while len(cursors) <= _MOST_PAGES:
            page = await self._client.list_tools(cursor=cursors[-1])
            for tool in page.tools:
                said = tool.description or tool.title or tool.name
                found[tool.name] = {
                    "name": tool.name,
                    "description": said,
                    "input_schema": tool.input_schema,
                }
            if not page.next_cursor or page.next_cursor in cursors:
                return list(found.values())
            cursors.append(page.next_cursor)
        raise Gone(f"Its list of tools has more than {_MOST_PAGES} pages.")

    async def call(self, name: str, input: Json, on_progress: Callable[[str], None]) -> CallResult:
        async def progress(progress: float, total: float | None, message: str | None) -> None:
            count = f"{progress:g}" + (f" of {total:g}" if total else "")
            on_progress(f"{message} ({count})" if message else count)

        try:
            result = await self._client.call_tool(name, input, progress_callback=progress)
        except (ConnectionClosedError, SessionNotFoundError) as error:
            raise Gone(explain(error)) from None
        except Exception as error:  # Whatever a server sends costs only this call.
            return CallResult(explain(error), [], is_error=True)
        return _result_of(result)


@asynccontextmanager
async def connected(
    config: ServerConfig, environ: Mapping[str, str], remarks: Remarks
) -> AsyncIterator[Wire]:
    """Enter and leave it in one task."""
    async with AsyncExitStack() as stack:
        if config.command:
            tethered = ["-I", "-S", tether.__file__, str(os.getpid()), config.command, *config.args]
            program = StdioServerParameters(
                command=sys.executable, args=tethered, env={**environ, **config.env}, cwd=config.cwd
            )
            transport = _piped(program, remarks)
        elif config.type == "sse":
            transport = sse_client(config.url, config.headers, max_sse_event_size=_LARGEST_EVENT)
        else:
            http = await stack.enter_async_context(await asyncio.to_thread(_http, config, remarks))
            transport = streamable_http_client(
                config.url,
                http_client=http,
                max_sse_event_size=_LARGEST_EVENT,
                keep_open_on_network_error=True,
            )
        us = types.Implementation(name="agentkernel", version=version(DISTRIBUTION))
        client = Client(transport, client_info=us, cache=None, validate_tool_results=False)
        yield Wire(await stack.enter_async_context(client))


def explain(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, ConnectionClosedError) and error.__cause__:
        error = error.__cause__
    if isinstance(error, httpx2.RequestError):
        return f"It cannot be reached ({str(error) or type(error).__name__})."
    if isinstance(error, MCPError | Gone | OSError):
        return f"{str(error).rstrip('.')}."
    if errors := getattr(error, "errors", None):  # Pydantic's own text quotes input, cut short.
        first = errors()[0]
        return f"Its answer is not valid MCP ({'.'.join(map(str, first['loc']))}: {first['msg']})."
    return f"{type(error).__name__}: {error}"


@asynccontextmanager
async def _piped(program: StdioServerParameters, remarks: Remarks) -> AsyncIterator[Any]:
    """Its standard error stays in memory, and the end of that pipe is the end of the server."""
    loop, (outlet, inlet) = asyncio.get_running_loop(), os.pipe()

    def read() -> None:
        if data := os.read(outlet, 2**16):
            remarks.add(data)
        else:
            loop.remove_reader(outlet)
            remarks.exited.set()

    loop.add_reader(outlet, read)
    try:
        with open(inlet, "w") as errors:
            async with stdio_client(program, errors) as streams:
                errors.close()
                yield streams
    finally:
        loop.remove_reader(outlet)
        os.close(outlet)


def _http(config: ServerConfig, remarks: Remarks) -> httpx2.AsyncClient:
    async def note(response: httpx2.Response) -> None:
        """The SDK's own error does not give the status."""
        if response.request.method == "POST":
            remarks.status = response.status_code

    # The turn has its own limit on a call.
    timeout = httpx2.Timeout(None, connect=_CONNECT_SECONDS)
    hooks = {"response": [note]}
    return httpx2.AsyncClient(headers=config.headers, timeout=timeout, event_hooks=hooks)


def _result_of(result: types.CallToolResult) -> CallResult:
    texts, images = [], []
    for block in result.content:
        match block:
            case types.TextContent(text=text):
                texts.append(text)
            case types.ImageContent(data=data):
                images.append(data)
            case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
                texts.append(f"{resource.uri}:\n{resource.text}")
            case types.EmbeddedResource(resource=types.BlobResourceContents() as blob):
                if (blob.mime_type or "").startswith("image/"):
                    images.append(blob.blob)
                else:
                    texts.append(f"[The file {blob.uri} cannot be shown here.]")
            case types.ResourceLink():
                texts.append(f"A link to {block.name}: {block.uri}")
            case _:
                texts.append(f"[Content of the type {block.type} cannot be shown here.]")
    if not texts and result.structured_content is not None:
        texts.append(json.dumps(result.structured_content, ensure_ascii=False))
    return CallResult("\n".join(texts), images, result.is_error)
