"""Read blobs from the files that the host supplied for a restore. It has verified them."""

import ctypes
import functools
import mmap
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from . import inbox
from .chunks import CHUNK_SIZE, Record, is_named, split_names
from .collector import address_of

# Shorter runs are copied, as a process may have only so many mappings.
_SHORTEST_MAPPED = 4 * CHUNK_SIZE
_MAP_FIXED = 0x10
_ZEROS = bytes(CHUNK_SIZE)


class DamagedError(Exception):
    def __str__(self) -> str:
        return "its stored data is damaged or missing"


class Source:
    def __init__(
        self, places: Mapping[str, Sequence[Any]], in_memory: Mapping[str, memoryview]
    ) -> None:
        self._places, self._in_memory = places, in_memory
        # Each buffer that was handed out: its blob, its chunks' lengths, its place in its pickle.
        self.buffers: list[tuple[memoryview, Record, list[int], int]] = []

    def chunks(self, blob: Record) -> Iterator[bytes]:
        """Raises at once, not midway, if a chunk is missing."""
        return map(self._read, self._names(blob))

    def buffer(self, blob: Record, position: int) -> memoryview:
        """Memory of its own, which is a private mapping of the packs wherever it can be."""
        names = self._names(blob)
        if blob["size"] < _SHORTEST_MAPPED or os.name != "posix":
            view = memoryview(bytearray().join(map(self._read, names)))
        else:
            view = memoryview(mmap.mmap(-1, blob["size"], flags=mmap.MAP_PRIVATE))
            self._fill(view, names)
        self.buffers.append((view, blob, list(map(self._length, names)), position))
        return view

    def _names(self, blob: Record) -> list[str]:
        names = split_names(blob["chunks"])
        if sum(map(self._length, names)) != blob["size"]:
            raise DamagedError
        return names

    def _length(self, name: str) -> int:
        if name in self._places:
            return int(self._places[name][2])
        if name in self._in_memory:
            return len(self._in_memory[name])
        raise DamagedError

    def _read(self, name: str) -> bytes:
        if name not in self._places:
            if not is_named(data := bytes(self._in_memory[name]), name):
                raise RuntimeError("a thread changed its data during the restore")
            return data
        file, offset, length = self._places[name]
        with inbox.path_of(file).open("rb") as source:
            source.seek(offset)
            return source.read(length)

    def _fill(self, view: memoryview, names: list[str]) -> None:
        at = 0
        for run in self._runs(names):
            mappable = len(run) * CHUNK_SIZE >= _SHORTEST_MAPPED and at % mmap.PAGESIZE == 0
            if mappable and self._places[run[0]][1] % mmap.PAGESIZE == 0:
                file, offset, _ = self._places[run[0]]
                _map_over(view[at : at + len(run) * CHUNK_SIZE], file, offset)
                at += len(run) * CHUNK_SIZE
                continue
            for data in map(self._read, run):
                # Untouched pages are zeros already, and take no memory.
                if data != _ZEROS:
                    view[at : at + len(data)] = data
                at += len(data)

    def _runs(self, names: list[str]) -> list[list[str]]:
        """Whole chunks that follow one another in a file go together."""
        runs: list[list[str]] = []
        expected = None
        for name in names:
            file, offset, length = self._places.get(name, ("", 0, 0))
            if (file, offset, length) != expected:
                runs.append([])
            runs[-1].append(name)
            expected = (file, offset + length, length) if length == CHUNK_SIZE else None
        return runs


@functools.cache
def _libc_mmap() -> Any:
    function = ctypes.CDLL(None, use_errno=True).mmap
    function.restype = ctypes.c_void_p
    function.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
    return function


def _map_over(part: memoryview, file: str, offset: int) -> None:
    """Python's `mmap` cannot choose an address, which joining several packs takes."""
    address, access = address_of(part), mmap.PROT_READ | mmap.PROT_WRITE
    with inbox.path_of(file).open("rb", buffering=0) as source:
        flags = mmap.MAP_PRIVATE | _MAP_FIXED
        if _libc_mmap()(address, len(part), access, flags, source.fileno(), offset) != address:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
