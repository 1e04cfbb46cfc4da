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
from agentkernel.store.coding import NEW, PLAIN

SUFFIX = ".pack"
# A save writes the first format. The second also has each chunk's size and coding.
_PLAIN, _CODED = b"AKPACK01", b"AKPACK02"
_ENTRIES = {_PLAIN: struct.Struct("<16sQI"), _CODED: struct.Struct("<16sQIIB")}
_TRAILER = struct.Struct("<8sQI")
_PAGE = 4096
_WRITEBACK_EVERY = 8 * 1024 * 1024


class Place(NamedTuple):
    pack: str
    offset: int
    # In the pack, and of the chunk itself.
    length: int
    size: int
    coding: int = NEW

    @property
    def is_plain(self) -> bool:
        return self.coding in (NEW, PLAIN)


def _trailer(magic: bytes, count: int) -> bytes:
    return _TRAILER.pack(magic, count, zlib.crc32(count.to_bytes(8, "little")))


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
        said = [(_TRAILER.unpack(raw)[:2], raw) for raw in trailers]
        sound = [each for each, raw in said if each[0] in _ENTRIES and raw == _trailer(*each)]
        if not sound or (start := end - sound[0][1] * (entry := _ENTRIES[sound[0][0]]).size) < 0:
            return [], False
        file.seek(start)
        entries = [
            (name.hex(), Place(path.name, offset, length, *(coded or [length])))
            for name, offset, length, *coded in entry.iter_unpack(file.read(end - start))
            if offset + length <= start
        ]
    return entries, sound == [(sound[0][0], len(entries))] * 2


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

    def add(self, name: str, data: Data, coding: int = NEW, size: int | None = None) -> None:
        """With another `coding`, `data` is what that made of a chunk of `size` bytes."""
        if len(data) == CHUNK_SIZE:
            # Whole chunks start on a page, so that a kernel can map them.
            self._append(bytes(-self._size % _PAGE))
        place = Place(self.path.name, self._size, len(data), size or len(data), coding)
        self.entries.append((name, place))
        self.lengths[name] = place.size
        self._append(data)

    def finish(self) -> None:
        magic = _PLAIN if all(place.coding == NEW for _, place in self.entries) else _CODED
        for name, place in self.entries:
            fields = place[1:3] if magic == _PLAIN else place[1:]
            self._append(_ENTRIES[magic].pack(bytes.fromhex(name), *fields))
        self._append(_trailer(magic, len(self.entries)) * 2)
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
