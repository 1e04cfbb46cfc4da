"""One checkpoint as one file: a header that names its root, then every chunk in a frame."""

import re
from pathlib import Path

from agentkernel.checkpoints.channel import read_frames
from agentkernel.checkpoints.manifest import Manifests
from agentkernel.checkpoints.walking import Walk
from agentkernel.errors import InvalidInputError, StoreDamagedError
from agentkernel.inkernel.state.chunks import frame_header, name_of
from agentkernel.store import durable, repacking
from agentkernel.store.packs import MissingChunkError, Packs

_HEADER = re.compile(rb"agentkernel checkpoint (\d+) ([0-9a-f]{32})\n")
_FORMAT = 1
_LONGEST_NODE = 256 * 1024 * 1024
_EMPTY_ROOT = b'{"format":1,"tables":{},"imported":{}}'


def write(manifests: Manifests, checkpoint: str | None, path: Path) -> None:
    walk = Walk(manifests)
    if checkpoint:
        walk.visit(checkpoint)
    root = checkpoint or name_of(_EMPTY_ROOT)
    with durable.storing(path), durable.replacing(path) as descriptor:
        durable.write(descriptor, f"agentkernel checkpoint {_FORMAT} {root}\n".encode())
        for name in walk.copies or [root]:
            data = _read(manifests.packs, walk, name) if checkpoint else _EMPTY_ROOT
            durable.write(descriptor, frame_header(name, data) + data)


def _read(packs: Packs, walk: Walk, name: str) -> bytes:
    try:
        return packs.read(name)
    except MissingChunkError:
        holders = (what for what, blob in walk.blobs if name in blob.names())
        raise StoreDamagedError(
            f"The stored data of {next(holders, 'the manifest')} is damaged. Export another turn."
        ) from None


def read(packs: Packs, path: Path) -> str:
    """Add an archive's checkpoint to the store, whole or not at all."""
    try:
        with path.open("rb") as file, packs.writing() as writer:
            header = _HEADER.fullmatch(file.readline(100))
            if not header:
                raise ValueError("no header of one")
            if int(header[1]) > _FORMAT:
                raise ValueError("a format that needs a newer agentkernel")
            for name, data in read_frames(file, _LONGEST_NODE):
                packs.add_if_missing(writer, name, data)
            checkpoint = header[2].decode()
            with packs.lock:
                packs.commit(writer)
                try:
                    repacking.add_spares(packs, _whole(packs, checkpoint).copies)
                except BaseException:
                    packs.remove(writer.path.name)
                    raise
            return checkpoint
    except OSError as error:
        raise InvalidInputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, StoreDamagedError) as error:
        found = error if isinstance(error, ValueError) else "a manifest that cannot be read"
        raise StoreDamagedError(
            f"{path} is not a sound checkpoint file: it has {found}. Copy or export it again."
        ) from error


def _whole(packs: Packs, checkpoint: str) -> Walk:
    walk = Walk(Manifests(packs))
    walk.visit(checkpoint)
    lacking = walk.unreadable + [
        what for what, blob in walk.blobs if not blob.is_whole(packs.length)
    ]
    if lacking:
        raise ValueError(f"no complete data for {lacking[0]}")
    return walk
