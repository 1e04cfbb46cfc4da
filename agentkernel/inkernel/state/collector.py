"""Cut bytes into named chunks, and send on those that the host does not have."""

import ctypes
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from .chunks import CHUNK_SIZE, Data, Record, name_of, pieces, split_names

_BATCH = 32 * CHUNK_SIZE
_THREADS = 4


def address_of(view: memoryview) -> int:
    description = (ctypes.c_void_p * 16)()  # Room for a Py_buffer, which starts with the address.
    ctypes.pythonapi.PyObject_GetBuffer(ctypes.py_object(view), description, 0)
    address = description[0] or 0
    ctypes.pythonapi.PyBuffer_Release(description)
    return address


def _names(view: memoryview) -> list[str]:
    return [name_of(piece) for piece in pieces(view)]


class Collector:
    """Lasts for one pass over the kernel's state. Without `send`, it only works out names."""

    def __init__(self, stored: set[str], send: Callable[[str, Data], None] | None = None) -> None:
        self._stored, self._send = stored, send
        # Holding the view keeps its address from being reused.
        self._buffers: dict[tuple[int, int], tuple[memoryview, Record]] = {}

    def chunk(self, data: Data) -> str:
        name = name_of(data)
        if self._send and name not in self._stored:
            self._send(name, data)
            self._stored.add(name)
        return name

    def buffer(self, view: memoryview) -> Record:
        """The blob for a variable's memory. Memory that several share is read once."""
        key = address_of(view), len(view)
        if key not in self._buffers:
            self._buffers[key] = view, {"size": len(view), "chunks": "".join(self._collect(view))}
        return self._buffers[key][1]

    def assume(self, view: memoryview, blob: Record) -> None:
        """Take it that `view` holds `blob`, if this kernel would name its chunks the same way."""
        hash_digit = name_of(b"")[0]
        if all(name[0] == hash_digit for name in split_names(blob["chunks"])):
            self._buffers[address_of(view), len(view)] = view, blob

    def locate(self, address: int) -> tuple[int, Record] | None:
        """The start and the blob of a buffer that holds this address."""
        buffers = self._buffers.items()
        return next(((at, blob) for (at, n), (_, blob) in buffers if at <= address < at + n), None)

    def in_memory(self) -> dict[str, memoryview]:
        return {
            name: piece
            for view, blob in self._buffers.values()
            for name, piece in zip(split_names(blob["chunks"]), pieces(view), strict=True)
        }

    def stream(self, parts: Iterable[Data]) -> Record:
        chunker = Chunker(self)
        for part in parts:
            chunker.write(part)
        return chunker.finish()

    def _collect(self, view: memoryview) -> Iterator[str]:
        batches = [view[at : at + _BATCH] for at in range(0, len(view), _BATCH)]
        with ThreadPoolExecutor(min(_THREADS, os.cpu_count() or 1)) as threads:
            named = threads.map(_names, batches) if len(batches) > 1 else map(_names, batches)
            for batch, names in zip(batches, named, strict=True):
                for piece, name in zip(pieces(batch), names, strict=True):
                    is_new = self._send and name not in self._stored
                    # Named again from a copy, since a thread of the user's may be writing to it.
                    yield self.chunk(bytes(piece)) if is_new else name


class Chunker:
    """Makes a blob of what is written to it."""

    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        self._names: list[str] = []
        self._rest = bytearray()
        self._size = 0

    def write(self, data: Data) -> None:
        view = memoryview(data)
        self._size += len(view)
        while view:
            room = CHUNK_SIZE - len(self._rest)
            self._rest += view[:room]
            view = view[room:]
            if len(self._rest) == CHUNK_SIZE:
                self.cut()

    def cut(self) -> None:
        if self._rest:
            self._names.append(self._collector.chunk(self._rest))
            self._rest = bytearray()

    def finish(self) -> Record:
        self.cut()
        return {"size": self._size, "chunks": "".join(self._names)}
