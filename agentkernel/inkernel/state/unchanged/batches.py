"""Long lists and arrays of text and numbers, pickled a batch at a time.

A batch whose items are the very objects that they were is not pickled again. Nor does a pickler's
memo have to hold them all, which takes more memory than they do.
"""

import datetime
import decimal
import io
import operator
import pickle
import sys
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ..building.libraries import BATCH_LENGTH
from ..chunks import Record, name_of
from ..placeholders import Placeholders
from ..reducers.base import SCALARS
from .addresses import WIDTH, addresses, are_readable
from .cutting import HEAD, Layout, Layouts, Piece, Read, cut

BATCH = 16_384
_MOST_BYTES = 4 * 2**20
_LEAVES = frozenset[type]([*SCALARS, datetime.date, decimal.Decimal])


def leaves() -> frozenset[type]:
    """The classes whose objects never change, and hold no others."""
    pandas = sys.modules.get("pandas")
    missing = (getattr(pandas, name) for name in ("NA", "NaT") if hasattr(pandas, name))
    return _LEAVES.union(map(type, missing))


@dataclass
class Batch:
    items: list[Any]
    has_floats: bool
    blob: Record | None = None

    def pickles(self, placeholders: Placeholders) -> Iterator[bytes]:
        size = sum(map(operator.length_hint, self.items))
        step = max(len(self.items) * _MOST_BYTES // max(size, _MOST_BYTES), 1)
        nan = getattr(sys.modules.get("numpy"), "nan", None) if self.has_floats else None
        for start in range(0, len(self.items), step):
            items = self.items[start : start + step]
            # Code tests for it with `is`.
            missing = [at for at, item in enumerate(items) if item is nan] if nan else []
            distinct = len(set(map(id, items)))
            content = items, missing, 2 * distinct <= len(items)
            plain = pickle.Pickler(file := io.BytesIO(), 5)
            plain.fast = distinct == len(items)
            plain.dump(content)
            if placeholders.found_in(file.getvalue()):
                slow = _Substituting(file := io.BytesIO(), 5)
                slow.placeholders = placeholders
                slow.dump(content)
            yield BATCH_LENGTH.pack(file.tell()) + file.getvalue()


class _Substituting(pickle.Pickler):
    placeholders: Placeholders

    def persistent_id(self, value: Any) -> tuple[str, ...] | None:
        return self.placeholders.split(value) if type(value) is str else None


@dataclass
class Batched:
    """One list or array. For as long as this lives, so do its items."""

    batches: list[Batch] = field(default_factory=list)
    layout: Layout = field(default_factory=list)


class Batches:
    def __init__(self) -> None:
        # By a digest of the items' addresses.
        self._known = weakref.WeakValueDictionary[str, Batch]()
        self.layouts = Layouts()

    def of_list(self, items: list[Any], position: int) -> Batched | None:
        """None unless it holds only leaves."""

        def read(at: int, length: int) -> bytes:
            return addresses(items, at // WIDTH, (at + length) // WIDTH)

        return self._of(len(items), read, lambda start, stop: items[start:stop], position)

    def of_array(self, array: Any, position: int) -> Batched | None:
        flat = array.reshape(-1) if array.ndim == 1 or array.flags.c_contiguous else array.flat

        def read(at: int, length: int) -> bytes:
            return bytes(flat[at // WIDTH : (at + length) // WIDTH].tobytes())

        return self._of(array.size, read, lambda start, stop: flat[start:stop].tolist(), position)

    def _of(
        self, count: int, read: Read, take: Callable[[int, int], list[Any]], position: int
    ) -> Batched | None:
        made, allowed, size = Batched(), leaves(), count * WIDTH
        can_tell = are_readable() and count >= BATCH
        guides = self.layouts.guides(size, bytes(read(0, HEAD)), position) if can_tell else []
        for at, length, piece in cut(read, size, guides, BATCH * WIDTH, WIDTH):
            batch = (
                self._known.get(piece.name if piece else name_of(read(at, length)))
                if can_tell
                else None
            )
            if batch is None:
                items = take(at // WIDTH, (at + length) // WIDTH)
                if not allowed.issuperset(kinds := set(map(type, items))):
                    return None
                batch, piece = Batch(items, float in kinds), None
            if can_tell and batch.items:
                if piece is None:  # From the copy, since a thread may have changed the original.
                    held = addresses(batch.items)
                    piece = Piece(len(held), name_of(held), held[:HEAD])
                self._known[piece.name] = batch
                made.layout.append(piece)
            made.batches.append(batch)
        return made
