"""The user's answer to a project's `.mcp.json`."""

import asyncio

from agentkernel.errors import ConflictError, NotFoundError
from agentkernel.host.commands.call import Call
from agentkernel.host.mcp import project_file
from agentkernel.protocol import commands


async def agree(call: Call, command: commands.AgreeToServers) -> None:
    session = call.session
    file = await asyncio.to_thread(project_file.find, session.project, session.catalog.notebook_dir)
    if file is None:
        raise NotFoundError(f"The project has no {project_file.NAME}.")
    if file.digest != command.digest:
        raise ConflictError(
            f"{file.path} is not the version that you answered. Read it again, in the sidebar or "
            "with `%agent servers`."
        )
    await asyncio.to_thread(file.decide, command.agree)
    for each in list(call.host.sessions.values()):
        if each.project == session.project:
            if not command.agree:
                each.mcp.keep_only(await each.wanted_servers(each.profile))
            each.mcp.changed()
