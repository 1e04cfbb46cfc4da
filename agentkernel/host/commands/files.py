"""The session's variables and files, as the user reaches them.

Files are read from the checkpoint, so the host never follows a path that the agent made.
"""

import asyncio
import posixpath
from collections.abc import Iterator

from agentkernel.checkpoints import transfer
from agentkernel.host.commands.call import Call
from agentkernel.host.session import accepting, lifecycle
from agentkernel.host.session.operation import CHANGE, FILING, UPKEEP
from agentkernel.host.session.paths import from_top
from agentkernel.host.turn import attaching
from agentkernel.protocol import commands
from agentkernel.protocol.results import Contents, FilePart
from agentkernel.store.catalog import check_path


async def contents(call: Call, command: commands.GetContents) -> Contents:
    session = call.session
    await notice_hand_edits(call)
    checkpoints, checkpoint = session.kernel.checkpoints, session.history.checkpoint
    start = "/" + session.place

    def read() -> Contents:
        files = checkpoints.files(checkpoint).items()
        return Contents(
            variables=checkpoints.variables(checkpoint),
            files={posixpath.relpath("/" + path, start): size for path, size in files},
            packages=checkpoints.packages(checkpoint),
            uploads={
                posixpath.relpath("/" + path, start): path
                for path in checkpoints.users_files(checkpoint)
            },
        )

    return await asyncio.to_thread(read)


async def workspace(call: Call, command: commands.Workspace) -> str:
    """A new session or a fork has no folders until a kernel has laid them out."""
    session = call.session
    laid_out = session.history.disk == session.history.checkpoint and session.workspace.is_dir()
    if not (laid_out or session.running or session.history.expired):
        async with call.operate(CHANGE) as operation:
            launch = session.launch
            if launch.settings.gateway_url:
                # A gateway's folders are out of reach, so a local kernel lays out a copy.
                await session.kernel.save_changes_locally(launch)
            else:
                session.owe(*await lifecycle.resume(session, operation))
    return str(session.workspace)


async def open_file(call: Call, path: str) -> tuple[str, int, Iterator[bytes]]:
    """A saved file's path from the workspace's top, its size, and its verified content."""
    session = call.session
    checkpoints, checkpoint = session.kernel.checkpoints, session.history.checkpoint
    files = await asyncio.to_thread(checkpoints.files, checkpoint)
    # A diff names files from the workspace's top, so that form works too.
    if (stored := from_top(session, path)) in files:
        path = stored
    chunks = await asyncio.to_thread(checkpoints.read_file, checkpoint, path)
    return path, files[path], chunks


async def read_file(call: Call, command: commands.ReadFile) -> FilePart:
    _, size, chunks = await open_file(call, command.path)

    def head() -> bytes:
        data = bytearray()
        while len(data) < command.limit and (chunk := next(chunks, None)) is not None:
            data += chunk
        return bytes(data[: command.limit])

    return FilePart(data=await asyncio.to_thread(head), size=size)


async def apply(call: Call, command: commands.Apply) -> str:
    session = call.session
    await notice_hand_edits(call)
    async with call.operate(FILING):
        path, _, _ = await open_file(call, command.path)
        target = call.user_path(str(session.project / path))
        await accepting.apply(session, path, overwrite=command.overwrite)
        return str(target)


async def upload(call: Call, command: commands.Upload) -> None:
    session = call.session
    check_path(command.path)
    path = from_top(session, command.path)
    async with call.operate(CHANGE) as operation:
        session.owe(*await lifecycle.resume(session, operation))
        await attaching.put(session, path, command.data)
        await session.kernel.save_changes(session.launch)
        await session.tell(f"The user put the file {command.path} into your workspace.")


async def pull(call: Call, command: commands.Pull) -> None:
    session = call.session
    async with call.operate(CHANGE) as operation:
        session.owe(*await lifecycle.resume(session, operation))
        file = session.transfer_file(command.file)
        await transfer.pull(session.kernel.current, command.name, file)


async def notice_hand_edits(call: Call) -> None:
    session = call.session
    if not session.operations.long:
        async with call.operate(UPKEEP):
            if session.kernel.running:
                await session.kernel.save_changes(session.launch)
