"""Large values made only of dicts, lists, sets and leaves, such as parsed JSON.

One is as it was if each container in it holds the very objects that it held, in the same order.
"""

import array
import bisect
import datetime
import gc
import itertools
import weakref
from collections.abc import Collection
from typing import Any

from ..chunks import Record, name_of
from .addresses import addresses
from .batches import leaves

_CONTAINERS = frozenset({dict, list, set})
_TIMES = {datetime.datetime, datetime.time, datetime.timedelta, datetime.timezone}
_IN_A_BATCH = 4096


class Still:
    """It keeps all of its value alive, so that no address in it can come to mean another object."""

    def __init__(self, value: Any, pickled: Record, containers: list[Any]) -> None:
        self.value, self.pickled = value, pickled
        self._ids = array.array("Q", sorted(map(id, containers)))
        # In the order of their addresses, they are read several times faster than in a memo's.
        containers.sort(key=id)
        self._batches = []
        for start in range(0, len(containers), _IN_A_BATCH):
            batch = containers[start : start + _IN_A_BATCH]
            dicts = [each for each in batch if type(each) is dict]
            self._batches.append((batch, dicts, *_contents(batch, dicts)))
        self._overlaps = weakref.WeakKeyDictionary[Still, bool]()

    def is_as_it_was(self) -> bool:
        same = (_contents(batch, dicts)[0] == digest for batch, dicts, digest, _ in self._batches)
        return all(same)

    def among(self, ids: Collection[int]) -> set[int]:
        """Those that are the `id` of one of its containers."""
        own = self._ids
        if 20 * len(ids) > len(own):
            return set(ids).intersection(own)
        return {
            key for key in ids if (at := bisect.bisect_left(own, key)) < len(own) and own[at] == key
        }

    def overlaps(self, other: "Still") -> bool:
        if other not in self._overlaps:
            self._overlaps[other] = bool(self.among(other._ids))
        return self._overlaps[other]


def are_plain(kinds: Collection[type]) -> bool:
    """Of the classes that a pickler met, beside the built-in ones."""
    return (leaves() | _TIMES | {type}).issuperset(kinds)


def containers_in(memo: list[Any]) -> list[Any] | None:
    """From what such a pickler has in its memo. None if another part of that could change."""
    found = set(map(type, memo))
    classes = [each for each in memo if type(each) is type] if type in found else []
    if bytearray in found or not (leaves() | _TIMES).issuperset(classes):
        return None
    return list(itertools.compress(memo, map(_CONTAINERS.__contains__, map(type, memo))))


def _contents(containers: list[Any], dicts: list[Any]) -> tuple[str, list[Any]]:
    """A digest of what they hold, and those objects. The collector is not shown keys of text."""
    held = gc.get_referents(*containers)
    held += itertools.chain.from_iterable(dicts)
    return name_of(addresses(held) + array.array("Q", map(len, containers)).tobytes()), held
