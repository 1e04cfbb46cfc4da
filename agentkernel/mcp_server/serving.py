"""The server on standard input and output."""

import asyncio
import inspect
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from mcp.server import MCPServer
from mcp_types import ToolAnnotations

from agentkernel.errors import DISTRIBUTION, InvalidInputError
from agentkernel.kernel.isolation import modes
from agentkernel.mcp_server.holding import Sessions
from agentkernel.mcp_server.tools import Tools
from agentkernel.settings import Settings, environment_settings
from agentkernel.store.catalog import check_name

_INSTRUCTIONS = """\
A Python kernel for the notebook {notebook}. It keeps its variables, files and packages between \
calls and between conversations, so look at `variables` before you load anything again. It works \
in its own copy of the project: it sees the project's files as they are now, but what it writes \
reaches the project, and your other tools, only once the user accepts it. The user sees each call \
in JupyterLab, and may undo it. Isolation: {isolation}"""


async def serve(notebook: str, name: str, settings: Mapping[str, Any]) -> None:
    """Raises at once for an argument that no call could work with."""
    sessions = Sessions(notebook, name, settings)
    check_name(name)
    if not sessions.notebook.parent.is_dir():
        raise InvalidInputError(
            f"The folder {sessions.notebook.parent} does not exist. Give the notebook's full path."
        )
    isolation = modes.describe(Settings().updated(environment_settings()).updated(settings))
    server = MCPServer[None](
        "agentkernel",
        instructions=_INSTRUCTIONS.format(notebook=sessions.notebook, isolation=isolation.summary),
        version=version(DISTRIBUTION),
        log_level="WARNING",
    )
    tools = Tools(sessions)
    reading = (tools.history, tools.variables, tools.diff, tools.review)
    for tool in (tools.python, tools.undo, tools.redo, tools.checkout, tools.fork, *reading):
        hints = ToolAnnotations(read_only_hint=tool in reading)
        server.add_tool(tool, description=inspect.getdoc(tool), annotations=hints)
    following = asyncio.create_task(sessions.follow_servers())
    try:
        await server.run_stdio_async()
    finally:
        following.cancel()
        await sessions.close()
