"""Unpickle values from their blobs."""

import io
from collections import deque
from collections.abc import Iterator
from typing import Any

from . import rebuild
from .chunks import Record
from .placeholders import Placeholders
from .source import Source
from .travelling import BaseUnpickler
from .watchdog import Watchdog


class _Stream(io.RawIOBase):
    def __init__(self, watchdog: Watchdog) -> None:
        self.chunks: Iterator[bytes] = iter(())
        self._rest = memoryview(b"")
        self._watchdog = watchdog

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        self._watchdog.resume()
        self._rest = self._rest or memoryview(next(self.chunks, b""))
        count = min(len(target), len(self._rest))
        target[:count], self._rest = self._rest[:count], self._rest[count:]
        return count


class Unpickler(BaseUnpickler):
    """Loads pickles that were made one after another with one memo."""

    def __init__(self, source: Source, watchdog: Watchdog) -> None:
        self._source, self._watchdog = source, watchdog
        self._stream = _Stream(watchdog)
        self._placeholders = Placeholders()
        blobs = self._blobs = deque[tuple[Record, int]]()
        buffers = (source.buffer(*blobs.popleft()) for _ in iter(int, 1))
        super().__init__(io.BufferedReader(self._stream), buffers=buffers)

    def value_of(self, pickled: Record) -> Any:
        self._stream.chunks = self._source.chunks(pickled["stream"])
        self._blobs.extend((blob, position) for position, blob in enumerate(pickled["buffers"]))
        with self._watchdog.watching():
            return self.load()

    def persistent_load(self, key: Any) -> Any:
        """The parts of a string with placeholders, or else an object that a module holds."""
        return self._placeholders.join(key) if type(key) is tuple else key

    def find_class(self, module: str, name: str) -> Any:
        # What pickles itself as a global of `__main__` means a variable.
        if module == "__main__" and name.isidentifier():
            return rebuild.variable(name)
        return super().find_class(module, name)
