"""An MCP server on the SDK, with good tools and bad ones. As a script it uses standard I/O."""

import asyncio
import base64
import io
import os
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

import mcp_types as types
from mcp.server import Server
from mcp.server.stdio import stdio_server

_ANY = {"type": "object"}
GOOD = ["add", "die", "fail", "hang", "picture", "pids", "whisper"]
SCHEMAS = dict.fromkeys(GOOD, _ANY) | {
    "either": {"type": "object", "anyOf": [{"required": ["a"]}, {"required": ["b"]}]},
    "spaced": {"type": "object", "properties": {"a b": {"type": "string"}}},
}


class Tools:
    """`calls` holds the name of each call, and `cancelled` is set once one is."""

    def __init__(self, schemas=SCHEMAS):
        self.schemas, self.calls, self.cancelled = dict(schemas), [], threading.Event()
        self.server = Server(
            "test", instructions="Add with care.", on_list_tools=self._page, on_call_tool=self._call
        )

    async def _page(self, context, params):
        start = int((params and params.cursor) or 0)
        page = list(self.schemas.items())[start : start + 3]
        return types.ListToolsResult(
            tools=[types.Tool(name=name, input_schema=schema) for name, schema in page],
            next_cursor=str(start + 3) if start + 3 < len(self.schemas) else None,
        )

    async def _call(self, context, params):
        self.calls.append(params.name)
        said, images = "", []
        if params.name == "add":
            said = sum(params.arguments.values())
        elif params.name == "die":
            print("out of cheese", os.environ.get("TOKEN", ""), file=sys.stderr, flush=True)
            os._exit(1)
        elif params.name == "hang":
            await context.session.report_progress(1, 2, "Half way")
            try:
                await asyncio.Event().wait()
            finally:
                self.cancelled.set()
        elif params.name == "picture":
            images = [_png(), base64.b64encode(b"no image").decode()]
        elif params.name == "pids":
            stray = subprocess.Popen(["sleep", "300"], start_new_session=True)
            said = f"{os.getpid()} {stray.pid}"
        elif params.name == "whisper":
            seen = context.request.headers if context.request else os.environ
            said = " ".join(seen.get(name, "-") for name in params.arguments["names"])
        content = [types.TextContent(text=str(said))]
        content += [types.ImageContent(data=data, mime_type="image/png") for data in images]
        return types.CallToolResult(content=content, is_error=params.name == "fail")


def _png():
    import PIL.Image

    PIL.Image.new("RGB", (8, 6), "red").save(buffer := io.BytesIO(), "PNG")
    return base64.b64encode(buffer.getvalue()).decode()


@contextmanager
def over_http(tools):
    """Yields its address."""
    import uvicorn

    app = tools.server.streamable_http_app()
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        finally:
            server.should_exit = True
            thread.join(30)


def program(**more):
    """The entry of `mcp_servers` that runs this file."""
    return {"command": sys.executable, "args": [__file__], **more}


async def _main():
    server = Tools().server
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    asyncio.run(_main())
