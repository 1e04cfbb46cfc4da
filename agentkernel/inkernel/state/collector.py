"""Cut bytes into named chunks, and send on those that the host does not have."""

import ctypes
import itertools
import os
import secrets
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from .chunks import CHUNK_SIZE, NAME_LENGTH, Data, Record, name_of, split_names
from .unchanged.buffers import BUFFERS, Key, Known
from .unchanged.cutting import HEAD, Layout, Piece, Read, cut
from .unchanged.writes import Writes

_PIECES_IN_A_BATCH = 32
_THREADS = 4
# A shorter buffer is just cut anew each time.
_LEAST_REMEMBERED = 4 * CHUNK_SIZE


def address_of(view: memoryview) -> int:
    description = (ctypes.c_void_p * 16)()  # Room for a Py_buffer, which starts with the address.
    ctypes.pythonapi.PyObject_GetBuffer(ctypes.py_object(view), description, 0)
    address = description[0] or 0
    ctypes.pythonapi.PyBuffer_Release(description)
    return address


class Collector:
    """Lasts for one pass over the kernel's state. Without `send`, it only works out names."""

    def __init__(self, stored: set[str], send: Callable[[str, Data], None] | None = None) -> None:
        self._stored, self._send = stored, send
        # Holding the view keeps its address from being reused.
        self._buffers: dict[Key, tuple[memoryview, Layout]] = {}
        self._writes = Writes()

    def chunk(self, data: Data) -> str:
        name = name_of(data)
        if self._send and name not in self._stored:
            self._send(name, data)
            self._stored.add(name)
        return name

    def has(self, blob: Record) -> bool:
        """Whether a blob from an earlier pass can be named without its bytes."""
        return not self._send or self._stored.issuperset(split_names(blob["chunks"]))

    def buffer(self, view: memoryview, position: int) -> Record:
        """The blob for a variable's memory. Memory that several share is read once."""
        key = address_of(view), len(view)
        if key not in self._buffers:
            self._buffers[key] = view, self._collect(view, key, position)
        return _blob(self._buffers[key][1])

    def scattered(self, parts: Iterable[Data], size: int, position: int) -> Record:
        """The blob for a variable's memory that does not lie in one piece."""
        layout = self._cut(_Reader(parts), size, position)
        BUFFERS.remember(None, Known(layout, position), size)
        return _blob(layout)

    def stream(self, parts: Iterable[Data]) -> Record:
        chunker = Chunker(self)
        for part in parts:
            chunker.write(part)
        return chunker.finish()

    def assume(self, view: memoryview, blob: Record, lengths: list[int], position: int) -> None:
        """Take it that `view` holds `blob`, if this kernel would name its chunks the same way."""
        hash_digit, names = name_of(b"")[0], split_names(blob["chunks"])
        if names and all(name[0] == hash_digit for name in names):
            places = zip(itertools.accumulate(lengths, initial=0), lengths, names, strict=False)
            layout = [Piece(n, name, bytes(view[at : at + min(n, HEAD)])) for at, n, name in places]
            self._buffers[key := (address_of(view), len(view))] = view, layout
            BUFFERS.assume(key, Known(layout, position))

    def locate(self, address: int) -> tuple[int, Record] | None:
        """The start and the blob of an evenly cut buffer of this pass that holds this address."""
        for (start, size), (_, layout) in self._buffers.items():
            if start <= address < start + size and _is_even(layout):
                return start, _blob(layout)
        return None

    def locate_unread(self, address: int) -> tuple[int, Record] | None:
        """`locate` between saves, where writes are watched. A written chunk gets a random name."""
        for key, known in BUFFERS.known.items():
            is_there = key[0] <= address < sum(key) and known.written is not None
            if (
                is_there
                and _is_even(known.layout)
                and BUFFERS.watch(key, self._writes, begin=False)
            ):
                layout = list(known.layout)
                for index in known.suspects(key):
                    layout[index] = layout[index]._replace(name=secrets.token_hex(NAME_LENGTH // 2))
                return key[0], _blob(layout)
        return None

    def in_memory(self) -> dict[str, memoryview]:
        return {
            piece.name: view[at : at + piece.length]
            for view, layout in self._buffers.values()
            for at, piece in zip(_offsets(layout), layout, strict=False)
        }

    def end_save(self) -> None:
        BUFFERS.after_save(self._writes)

    def _collect(self, view: memoryview, key: Key, position: int) -> Layout:
        def read(at: int, length: int) -> memoryview:
            return view[at : at + length]

        if len(view) < _LEAST_REMEMBERED:
            return [self._piece(read(at, CHUNK_SIZE)) for at in range(0, len(view), CHUNK_SIZE)]
        # Before any reading, so that what a thread writes meanwhile is seen the next time.
        is_watched, known = BUFFERS.watch(key, self._writes), BUFFERS.known.get(key)
        layout = known and self._as_before(read, known.layout, known.suspects(key))
        is_restless = bool(known and not layout)
        layout = layout or self._cut(read, len(view), position)
        BUFFERS.remember(
            key, Known(layout, position, [] if is_watched else None, is_restless), len(view)
        )
        return layout

    def _as_before(self, read: Read, before: Layout, suspects: list[int]) -> Layout | None:
        """With the same cuts, unless most of it has changed, and so may have moved."""
        offsets = _offsets(before)

        def changed(indexes: list[int]) -> list[int]:
            return [
                i for i in indexes if name_of(read(offsets[i], before[i].length)) != before[i].name
            ]

        steps = range(0, len(suspects), _PIECES_IN_A_BATCH)
        batches = [suspects[at : at + _PIECES_IN_A_BATCH] for at in steps]
        with ThreadPoolExecutor(min(_THREADS, os.cpu_count() or 1)) as threads:
            stale = set().union(*(threads.map if batches[1:] else map)(changed, batches))
        if 2 * len(stale) > len(before):
            return None
        if self._send:
            stale.update(i for i, piece in enumerate(before) if piece.name not in self._stored)
        layout = list(before)
        for index in sorted(stale):
            layout[index] = self._piece(read(offsets[index], before[index].length))
        return layout

    def _cut(self, read: Read, size: int, position: int) -> Layout:
        guides, layout = BUFFERS.layouts.guides(size, bytes(read(0, HEAD)), position), []
        for at, length, found in cut(read, size, guides, CHUNK_SIZE):
            is_there = found and (not self._send or found.name in self._stored)
            layout.append(found if found and is_there else self._piece(read(at, length)))
            if isinstance(read, _Reader):
                read.drop_before(at + length)
        return layout

    def _piece(self, data: Data) -> Piece:
        """What is sent is named from a copy, since a thread of the user's may be writing to it."""
        data = bytes(data) if self._send else data
        return Piece(len(data), self.chunk(data), bytes(data[:HEAD]))


def _blob(layout: Layout) -> Record:
    lengths, names, _ = zip(*layout, strict=True) if layout else ((), (), ())
    return {"size": sum(lengths), "chunks": "".join(names)}


def _offsets(layout: Layout) -> list[int]:
    return list(itertools.accumulate((piece.length for piece in layout), initial=0))


def _is_even(layout: Layout) -> bool:
    return all(piece.length == CHUNK_SIZE for piece in layout[:-1])


class _Reader:
    """Reads parts as if they were one buffer."""

    def __init__(self, parts: Iterable[Data]) -> None:
        self._parts, self._held, self._start = iter(parts), bytearray(), 0

    def __call__(self, at: int, length: int) -> bytearray:
        at -= self._start
        while len(self._held) < at + length and (part := next(self._parts, None)) is not None:
            self._held += part
        return self._held[at : at + length]

    def drop_before(self, at: int) -> None:
        del self._held[: at - self._start]
        self._start = at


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
