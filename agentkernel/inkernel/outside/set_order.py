"""The order of a variable that is a set, on which `enumerate(words)` in two cells relies.

A set's order is that of the slots in its hash table, and depends on its history, which loading
does not repeat. So the items are added again, in a sequence that gives them rising slots.
"""

import ctypes
import graphlib
import itertools
from collections.abc import Iterator
from typing import Any

from ..describe import session_variables
from ..state.reducers.base import SCALARS, SameAs, UnsaveableError, lineage
from .entries import Entries, Entry, is_constant

_MOST_ITEMS = 100_000
_MOST_SLOTS = 2**20
_MOST_PROBES = 50
_ALSO_PLAIN = {("numpy", "number"), ("numpy", "str_"), ("datetime", "date")}
# As in CPython's setobject.c. The outcome is checked, so a change there is named.
_FEWEST_SLOTS, _RUN, _SHIFT = 8, 10, 5
_SLOT_BYTES = 2 * ctypes.sizeof(ctypes.c_size_t)
_UNSIGNED = ctypes.c_size_t(-1).value


class _Filler:
    """Holds a slot for a while, as an item that was since removed once did."""

    def __init__(self, slot: int) -> None:
        self._slot = slot

    def __hash__(self) -> int:
        return self._slot


def entries() -> Entries:
    variables = session_variables()
    sets = {id(value): name for name, value in variables.items() if type(value) is set}
    found: Entries = {}
    for name in sets.values():
        size = _table_size(value := variables[name])
        if len(value) > _MOST_ITEMS or size > _MOST_SLOTS:
            continue
        items = list(value)
        if _hash_by_value(items) and list(set(items)) != items:
            content = SameAs(name), items, size
            found[f"the order of {name}"] = Entry("order", (name,), content, dispensable=True)
    return found


def put(value: set[Any], items: list[Any], size: int) -> None:
    try:
        sequence = _sequence(items, size)
    except (LookupError, graphlib.CycleError):
        sequence = items
    if list(_refilled(set(), sequence, size)) != items or value != set(items):
        raise UnsaveableError("the set has all its items, in another order")
    _refilled(value, sequence, size)


def _hash_by_value(items: list[Any]) -> bool:
    others = set(map(type, items)) - SCALARS
    if tuple in others:
        return all(map(is_constant, items))
    return all(_ALSO_PLAIN.intersection(lineage(kind)) for kind in others)


def _table_size(value: set[Any]) -> int:
    return (value.__sizeof__() - set().__sizeof__()) // _SLOT_BYTES or _FEWEST_SLOTS


def _first_batch(size: int) -> int:
    """Given a dict of this length, an empty set makes a table of `size` before it adds any."""
    return max(size // 4, 5) if size > _FEWEST_SLOTS else 0


def _refilled(value: set[Any], sequence: list[Any], size: int) -> set[Any]:
    value.clear()
    value.update(dict.fromkeys(sequence[: _first_batch(size)]), sequence[_first_batch(size) :])
    for item in sequence:
        if type(item) is _Filler:
            value.discard(item)
    return value


def _sequence(items: list[Any], size: int) -> list[Any]:
    """Each item comes after whatever holds the slots that it has to pass over."""
    holders = dict(zip(_slots(items, size), items, strict=True))
    passed = {
        slot: list(itertools.takewhile(slot.__ne__, itertools.chain(*_runs(item, size))))
        for slot, item in holders.items()
    }
    order = list(graphlib.TopologicalSorter(passed).static_order())
    unused = set(range(size)).difference(order) if len(order) < _first_batch(size) else ()
    order += itertools.islice(unused, max(_first_batch(size) - len(order), 0))
    return [holders[slot] if slot in holders else _Filler(slot) for slot in order]


def _slots(items: list[Any], size: int) -> list[int]:
    """Rising slots for the items, with the fewest probes in all. Raises `LookupError` if none."""
    # Each way has its last slot, its probes and the way before it. A later slot must cost fewer.
    ways: list[Any] = [(-1, 0, None)]
    for item in items:
        longer, probes = [], 0
        for run in _runs(item, size):
            for way in ways:
                if (slot := max(run.start, way[0] + 1)) < run.stop:
                    longer.append((slot, way[1] + probes + slot - run.start, way))
            probes += len(run)
        longer.sort(key=lambda way: way[:2])
        ways = [longer[0]]
        for way in longer:
            if way[1] < ways[-1][1]:
                ways.append(way)
    slots, way = [], ways[-1]
    while way[2]:
        slots.append(way[0])
        way = way[2]
    return slots[::-1]


def _runs(item: Any, size: int) -> Iterator[range]:
    """The slots where a set looks for room for an item."""
    rest = hash(item) & _UNSIGNED
    start, probes = rest % size, 0
    while probes < _MOST_PROBES:
        length = _RUN if start + _RUN <= size else 1
        yield range(start, start + length)
        probes += length
        rest >>= _SHIFT
        start = (start * 5 + 1 + rest) % size
