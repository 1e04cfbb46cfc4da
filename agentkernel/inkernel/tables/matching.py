"""Which row of one table is which row of the other."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy

from ..describe import some_of
from .columns import Column, Table, combined, differs, digests, of_pandas

_SAMPLE = 1000
# A way that pairs half of the rows, with this share of their cells alike, ends the search.
_CONVINCING = 0.95
_MOST_KEYS_TRIED = 3


@dataclass
class Match:
    """The positions of the pairs, in the new table's order."""

    how: str
    old: Any
    new: Any
    key: list[str] = field(default_factory=list)
    # How many of the new table's other rows repeat one that has a pair.
    repeats: int = 0


def match(old: Table, new: Table, key: list[str]) -> Match:
    """By `key`, or by an index that was set. Else in the way that leaves the least unexplained."""
    if key:
        return _by_key(old, new, key)
    if _has_labels(old) and _has_labels(new) and old.index.nlevels == new.index.nlevels:
        return _by_index(old, new)
    shared = [name for name in new.types if name in old.types]
    best, most = None, -1.0
    for found in _guesses(old, new, shared):
        alike = _share_alike(old, new, shared, found)
        # Of two that do about as well, the earlier is the likelier.
        if alike * len(found.new) > most * 1.02:
            best, most = found, alike * len(found.new)
        if alike >= _CONVINCING and 2 * len(found.new) >= min(old.length, new.length):
            break
    assert best
    return best


def _by_position(old: int, new: int) -> Match:
    rows = numpy.arange(min(old, new))
    return Match("position", rows, rows)


def _guesses(old: Table, new: Table, shared: list[str]) -> Iterator[Match]:
    # A filter and a sort keep the rows' numbers. A join or `reset_index` gives new ones.
    if _is_numbered(old) and _is_numbered(new) and not (_is_fresh(old) and _is_fresh(new)):
        yield _by_index(old, new)
    if old.length == new.length:
        yield _by_position(old.length, new.length)
    for _, name in zip(range(_MOST_KEYS_TRIED), _keys(old, shared), strict=False):
        yield _by_key(old, new, [name])
    if shared:
        yield _paired("all that they hold", _columns(old, new, shared))
    steady = [name for name in shared if _is_steady(old.column(name), new.column(name))]
    if steady and steady != shared:
        yield _paired(f"what they hold in {some_of(steady, 5)}", _columns(old, new, steady))
    yield _by_position(old.length, new.length)


def _has_labels(table: Table) -> bool:
    index = table.index
    return index is not None and (index.dtype.kind not in "iu" or index.name is not None)


def _is_numbered(table: Table) -> bool:
    return table.index is not None and not _has_labels(table)


def _is_fresh(table: Table) -> bool:
    return bool((table.index == numpy.arange(table.length)).all())


def _keys(table: Table, names: list[str]) -> Iterator[str]:
    """Columns in which no value repeats. Measurements seldom do, and are no key."""
    for name in names:
        if _is_key(table.column(name, slice(_SAMPLE))) and _is_key(table.column(name)):
            yield name


def _is_key(column: Column) -> bool:
    if column.values.dtype.kind in "fc" or column.is_null.any():
        return False
    ordered = numpy.sort(digests(column, column.at(slice(0)))[0])
    return not (ordered[1:] == ordered[:-1]).any()


def _is_steady(old: Column, new: Column) -> bool:
    """Whether nearly all of its new values are among the old."""
    had, has = digests(old, new.at(_spread(len(new.values))))
    return bool(len(has) and numpy.isin(has, had).mean() >= _CONVINCING)


def _by_key(old: Table, new: Table, key: list[str]) -> Match:
    found = _paired(f"the key {', '.join(map(repr, key))}", _columns(old, new, key))
    found.key = key
    return found


def _by_index(old: Table, new: Table) -> Match:
    def level(table: Table, at: int) -> Column:
        return of_pandas(table.index.get_level_values(at))

    levels = ((level(old, at), level(new, at)) for at in range(old.index.nlevels))
    return _paired("the index", levels)


def _columns(old: Table, new: Table, names: list[str]) -> Iterator[tuple[Column, Column]]:
    return ((old.column(name), new.column(name)) for name in names)


def _paired(how: str, columns: Iterable[tuple[Column, Column]]) -> Match:
    """Where several rows have one value, the first of each side are a pair, then the second."""
    had = has = numpy.zeros(1, "uint64")
    for pair in columns:
        had, has = map(combined, (had, has), digests(*pair))
    old_order, new_order = had.argsort(kind="stable"), has.argsort(kind="stable")
    had, has = had[old_order], has[new_order]
    first, end = had.searchsorted(has, "left"), had.searchsorted(has, "right")
    wanted = first + numpy.arange(len(has)) - has.searchsorted(has, "left")
    partner = numpy.full(len(has), -1)
    partner[new_order[wanted < end]] = old_order[wanted[wanted < end]]
    paired = numpy.flatnonzero(partner >= 0)
    return Match(how, partner[paired], paired, repeats=int(((wanted >= end) & (end > first)).sum()))


def _share_alike(old: Table, new: Table, shared: list[str], found: Match) -> float:
    if not (shared and len(found.new)):
        return float(not shared)
    some = _spread(len(found.new))
    pairs = ((old.column(n, found.old[some]), new.column(n, found.new[some])) for n in shared)
    return 1 - float(numpy.mean([differs(*pair).mean() for pair in pairs]))


def _spread(length: int) -> Any:
    return (
        numpy.random.default_rng(0).integers(length, size=_SAMPLE)
        if length > _SAMPLE
        else numpy.arange(length)
    )
