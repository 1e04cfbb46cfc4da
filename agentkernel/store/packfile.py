"""One pack on disk: chunks, an index of them, and a trailer that is written twice."""

import os
import secrets
import struct
import zlib
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from agentkernel.inkernel.state.chunks import CHUNK_SIZE, Data
from agentkernel.store import durable

SUFFIX = ".pack"
_MAGIC = b"AKPACK01"
_ENTRY = struct.Struct("<16sQI")
_TRAILER = struct.Struct("<8sQI")
_PAGE = 4096
_WRITEBACK_EVERY = 8 * 1024 * 1024


class Place(NamedTuple):
    pack: str
    offset: int
    length: int


def _trailer(count: int) -> bytes:
    return _TRAILER.pack(_MAGIC, count, zlib.crc32(count.to_bytes(8, "little")))


def read_index(path: Path) -> tuple[list[tuple[str, Place]], bool]:
    """A pack's chunks, and whether its index and trailers look whole.

    Entries have no checksum in common, so that a damaged one costs only its own chunk.
    """
    with path.open("rb") as file:
        end = file.seek(0, os.SEEK_END) - 2 * _TRAILER.size
        if end < 0:
            return [], False
        file.seek(end)
        trailers = [file.read(_TRAILER.size), file.read(_TRAILER.size)]
        counts = [n for raw in trailers if raw == _trailer(n := _TRAILER.unpack(raw)[1])]
        if not counts or (start := end - counts[0] * _ENTRY.size) < 0:
            return [], False
        file.seek(start)
        entries = [
            (name.hex(), Place(path.name, offset, length))
            for name, offset, length in _ENTRY.iter_unpack(file.read(end - start))
            if offset + length <= start
        ]
    return entries, counts == [len(entries)] * 2


class PackWriter:
    """Writes one new pack, which exists only once `finish` has returned."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / (secrets.token_hex(8) + SUFFIX)
        self.entries: list[tuple[str, Place]] = []
        self.lengths: dict[str, int] = {}
        self._file = ExitStack()
        self._descriptor: int | None = None
        self._unwritten = bytearray()
        self._size = self._written_back = 0

    def add(self, name: str, data: Data) -> None:
        if len(data) == CHUNK_SIZE:
            # Whole chunks start on a page, so that a kernel can map them.
            self._append(bytes(-self._size % _PAGE))
        self.entries.append((name, Place(self.path.name, self._size, len(data))))
        self.lengths[name] = len(data)
        self._append(data)

    def finish(self) -> None:
        for name, place in self.entries:
            self._append(_ENTRY.pack(bytes.fromhex(name), place.offset, place.length))
        self._append(_trailer(len(self.entries)) * 2)
        self._write(self._unwritten)
        with durable.storing(self.path.parent):
            self._file.close()

    def discard(self) -> None:
        """Remove what was written, unless the pack was finished."""
        self._file.__exit__(GeneratorExit, GeneratorExit(), None)

    def _append(self, data: Data) -> None:
        self._size += len(data)
        if len(self._unwritten) + len(data) < CHUNK_SIZE:
            self._unwritten += data
            return
        self._write(self._unwritten)
        self._unwritten = bytearray()
        self._write(data)

    def _write(self, data: Data) -> None:
        if not data:
            return
        with durable.storing(self.path.parent):
            if self._descriptor is None:
                durable.make_folder(self.path.parent)
                self._descriptor = self._file.enter_context(durable.replacing(self.path))
            durable.write(self._descriptor, memoryview(data))
            behind = self._size - self._written_back
            if behind >= _WRITEBACK_EVERY and hasattr(os, "posix_fadvise"):
                # Linux starts writing these pages now, which leaves little for the final sync.
                advice = os.POSIX_FADV_DONTNEED
                os.posix_fadvise(self._descriptor, self._written_back, behind, advice)
                self._written_back = self._size
