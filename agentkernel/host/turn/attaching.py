"""Files that come with a prompt. The model is shown images and PDFs, and reads the rest itself.

They go into the workspace. Where the model has no kernel they are blobs, and it is shown them all.
"""

import asyncio
import base64
import itertools
import posixpath
from contextlib import suppress
from pathlib import PurePosixPath

from agentkernel.entries.blocks import Block, Document
from agentkernel.entries.session import TurnStarted
from agentkernel.errors import InvalidInputError
from agentkernel.host.session.live import LiveSession
from agentkernel.host.session.paths import ATTACHMENTS, from_top
from agentkernel.protocol.attached import Attached
from agentkernel.store import durable


async def store(session: LiveSession, files: list[Attached]) -> list[str]:
    """Save them before the turn, as uploads are. Returns their paths from the notebook's folder."""
    checkpoints = session.kernel.checkpoints
    taken = set(await asyncio.to_thread(checkpoints.files, session.history.checkpoint))
    paths = []
    for file in files:
        paths.append(path := _free_path(session, PurePosixPath(ATTACHMENTS, file.name), taken))
        taken.add(from_top(session, path))
        await put(session, from_top(session, path), file.data)
    await session.kernel.save_changes(session.launch)
    return paths


async def put(session: LiveSession, path: str, data: bytes) -> None:
    """Write a file of the user's into the workspace of a running kernel."""
    file = session.transfer_file()
    try:
        with durable.storing(file.parent):
            await asyncio.to_thread(file.write_bytes, data)
        await session.kernel.checkpoints.write_file(session.kernel.current, path, file)
    finally:
        file.unlink(missing_ok=True)


def keep(session: LiveSession, files: list[Attached]) -> list[str]:
    """For a model with no kernel: their blobs. It refuses what cannot be shown, and blocks."""
    for file in files:
        try:
            _as_block(session, file.name, file.data, has_kernel=False)
        except ValueError as error:
            raise InvalidInputError(
                f"The model cannot read {file.name}: {error}. Without the python tool it takes "
                "images, PDFs and UTF-8 text."
            ) from None
    return [session.journal.put_blob(file.data) for file in files]


def shown(session: LiveSession, start: TurnStarted) -> list[Block]:
    """What the model is shown of a turn's files. It blocks."""
    found, checkpoints = [], session.kernel.checkpoints
    for path, blob in itertools.zip_longest(start.attachments, start.attached):
        if blob:
            data = session.journal.get_blob(blob)
        else:
            stored = from_top(session, path)
            data = b"".join(checkpoints.read_file(session.history.checkpoint, stored))
        with suppress(ValueError):
            found.append(_as_block(session, posixpath.basename(path), data, has_kernel=not blob))
    return found


def _as_block(session: LiveSession, name: str, data: bytes, *, has_kernel: bool) -> Block:
    """Raises `ValueError` for a file that is not to be shown."""
    from agentkernel.agent.context import documents, images

    put_blob = session.journal.put_blob
    if documents.is_pdf(data):
        block = documents.store_pdf(name, data, put_blob, session.secrets)
        if has_kernel and not isinstance(block, Document):
            raise ValueError("it is long, and code can pick what matters")
        return block
    try:
        return images.store_image(base64.b64encode(data).decode(), put_blob)
    except ValueError:
        if has_kernel:
            raise
    with suppress(UnicodeDecodeError):
        return documents.as_note(name, session.secrets.mask(data.decode("utf-8-sig")))
    raise ValueError("it is damaged, or another kind of file")


def _free_path(session: LiveSession, wanted: PurePosixPath, taken: set[str]) -> str:
    numbered = (wanted.with_stem(f"{wanted.stem}-{number}") for number in itertools.count(2))
    return next(
        path
        for path in map(str, itertools.chain([wanted], numbered))
        if from_top(session, path) not in taken
        and not (session.catalog.notebook_dir / path).exists()
    )
