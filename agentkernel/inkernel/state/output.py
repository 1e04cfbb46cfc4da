"""Turn what a pickler writes into blobs, and check it for size and for secrets."""

import math
import pickle
import struct
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from ..describe import in_bytes
from .chunks import CHUNK_SIZE, Data, Record
from .collector import Chunker
from .placeholders import WORK
from .reducers.base import UnsaveableError
from .reducers.data import OUT_OF_BAND
from .unchanged.batches import BATCH, Batch, Batched

if TYPE_CHECKING:
    from .pickling import Shared

# Makes a buffer's blob, given its place among those of its pickle.
_Collect = Callable[[int], Record]
# The memo of a longer pickle is too slow to search.
LONG_PICKLE = 1024 * 1024
# Plain values that code compares by identity, and how each shows in a pickle.
CONSTANTS = (("math", "nan"), ("numpy", "nan"), ("argparse", "SUPPRESS"))
_MARKS = (pickle.BINFLOAT + struct.pack(">d", math.nan), b"==SUPPRESS==")


class PlaceholderFoundError(BaseException):
    """The value has to be pickled again, by the slower pickler that looks into each string."""


class Output:
    """A pickler's file. Buffers wait for the end, so that a value that fails sends none."""

    def __init__(self, shared: "Shared", substituting: bool) -> None:
        self._shared, self._substituting = shared, substituting
        self._stream = Chunker(shared.collector)
        self._buffers: list[_Collect] = []
        self._stand_ins: dict[int, tuple[_Collect, int]] = {}
        self._size = self.stream_size = 0
        self.holds_constant = False

    def write(self, data: bytes | bytearray) -> None:
        self._shared.watchdog.pause()
        self._check(data)
        self.stream_size += len(data)
        self.holds_constant |= self.stream_size < LONG_PICKLE and any(m in data for m in _MARKS)
        # A long string gets chunks of its own, which changes around it do not shift.
        if len(data) >= CHUNK_SIZE:
            self._stream.cut()
        self._stream.write(data)
        self._shared.watchdog.resume()

    def later(self, parts: Iterable[Data], size: int, writeable: bool) -> pickle.PickleBuffer:
        """A stand-in for a buffer that does not exist in one piece."""
        return self._stand_in(
            partial(self._shared.collector.scattered, parts, size), size, writeable
        )

    def batches(self, batched: Batched) -> bytes | pickle.PickleBuffer:
        """Their pickles, run together. Each long one has chunks of its own."""
        placeholders, collector = self._shared.placeholders, self._shared.collector
        if sum(len(batch.items) for batch in batched.batches) < BATCH:
            return b"".join(
                part for batch in batched.batches for part in batch.pickles(placeholders)
            )

        def checked(batch: Batch) -> Iterator[bytes]:
            for part in batch.pickles(placeholders):
                self._check(part, is_substituted=True)
                yield part

        def blob(position: int) -> Record:
            for batch in batched.batches:
                if batch.blob and collector.has(batch.blob):
                    self._count(batch.blob["size"])
                else:
                    batch.blob = collector.stream(checked(batch))
            blobs = [batch.blob for batch in batched.batches if batch.blob]
            return {
                "size": sum(b["size"] for b in blobs),
                "chunks": "".join(b["chunks"] for b in blobs),
            }

        return self._stand_in(blob, OUT_OF_BAND, writeable=False)

    def _stand_in(self, collect: _Collect, size: int, writeable: bool) -> pickle.PickleBuffer:
        stand_in = pickle.PickleBuffer(bytearray() if writeable else b"")
        self._stand_ins[id(stand_in)] = collect, size
        return stand_in

    def keeps_in_band(self, buffer: pickle.PickleBuffer) -> bool:
        whole = partial(self._shared.collector.buffer, buffer.raw()), len(buffer.raw())
        collect, size = self._stand_ins.pop(id(buffer), whole)
        if size < OUT_OF_BAND:
            return True
        self._count(size)
        self._buffers.append(collect)
        return False

    def finish(self) -> Record:
        collector = self._shared.collector
        buffers = [collect(position) for position, collect in enumerate(self._buffers)]
        pickled = {"stream": self._stream.finish(), "buffers": buffers}
        self._stream, self._buffers, self._size = Chunker(collector), [], 0
        return pickled

    def _check(self, data: bytes | bytearray, *, is_substituted: bool = False) -> None:
        self._count(len(data))
        for key in self._shared.placeholders.found_in(data):
            if not (self._substituting or is_substituted):
                raise PlaceholderFoundError
            if key != WORK:
                raise UnsaveableError(f"it holds the value of {key}, which is never stored")

    def _count(self, size: int) -> None:
        self._size += size
        if self._size > self._shared.limit:
            limit = in_bytes(int(self._shared.limit))
            raise UnsaveableError(f"it is larger than checkpoint_limit, which is {limit}")
