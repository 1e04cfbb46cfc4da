"""How two frames, series or arrays differ."""

import math
from typing import Any

import numpy

from ..describe import column_name, describe, some_of
from .columns import Table, as_text, differs, of_array, table_of
from .matching import Match, match

_MOST_CELLS, _MOST_ROWS, _COLUMNS_OF_A_ROW = 20, 5, 12
# An array with more columns, or more axes, is compared cell by cell where each one stands.
_WIDEST = 200
_BLOCK_CELLS = 2**22
Json = dict[str, Any]


def compared(old: Any, new: Any, key: list[str]) -> Json:
    """The fields of a `Comparison`, or else `refusal`."""
    if any(map(_is_wide, (old, new))):
        if all(isinstance(each, numpy.ndarray) for each in (old, new)) and not key:
            return _of_arrays(old, new)
        return {"refusal": "An array of that shape is compared only with another, and by no key."}
    had, has = table_of(old), table_of(new)
    if had is None or has is None:
        kind = describe(new if had else old)["text"]
        return {"refusal": f"Only frames, series and arrays are compared, and it is: {kind}."}
    shared = [name for name in has.types if name in had.types]
    if lacking := [name for name in key if name not in shared]:
        choices = some_of(list(map(column_name, shared)), 20)
        return {"refusal": f"The key {lacking[0]!r} is not a column of both. These are: {choices}."}
    return _of_tables(had, has, match(had, has, key))


def _of_tables(old: Table, new: Table, found: Match) -> Json:
    nulls: dict[str, tuple[int, int]] = {}
    counts, cells = {}, []
    changed = numpy.zeros(len(found.new), bool)
    for name in new.types:
        has, had = new.column(name), old.column(name) if name in old.types else None
        before, after = int(had.is_null.sum()) if had else 0, int(has.is_null.sum())
        nulls |= {name: (before, after)} if before != after else {}
        if had and (unlike := differs(had.at(found.old), has.at(found.new))).any():
            counts[name] = int(unlike.sum())
            changed |= unlike
            # The sample goes round the columns, so that each of them shows.
            first = numpy.flatnonzero(unlike)[:_MOST_CELLS].tolist()
            cells += [(rank, len(counts), pair, name) for rank, pair in enumerate(first)]
    sample = [
        {
            "row": _label(new, found, int(found.new[pair])),
            "column": name,
            "old": old.shown(name, int(found.old[pair])),
            "new": new.shown(name, int(found.new[pair])),
        }
        for *_, pair, name in sorted(sorted(cells)[:_MOST_CELLS], key=lambda cell: cell[2])
    ]
    types = {n: (old.types[n], t) for n, t in new.types.items() if old.types.get(n, t) != t}
    return {
        "kinds": (old.kind, new.kind),
        "matched_by": found.how,
        "rows_before": old.length,
        "rows_after": new.length,
        "rows_added": new.length - len(found.new),
        "rows_removed": old.length - len(found.old),
        "rows_changed": int(changed.sum()),
        "rows_repeated": found.repeats,
        "reordered": bool((numpy.diff(found.old) < 0).any()),
        "columns_added": [name for name in new.types if name not in old.types],
        "columns_removed": [name for name in old.types if name not in new.types],
        "columns_changed": [name for name in new.types if name in counts or name in types],
        "types": types,
        "nulls": nulls,
        "cells_changed": counts,
        "sample": sample,
        "added_sample": _other_rows(new, found.new),
        "removed_sample": _other_rows(old, found.old),
    }


def _other_rows(table: Table, paired: Any) -> list[list[str]]:
    """A heading, and the first rows that have no pair."""
    alone = numpy.ones(table.length, bool)
    alone[paired] = False
    names = list(table.types)[:_COLUMNS_OF_A_ROW]
    rows = [
        [_label(table, None, row), *(table.shown(name, row) for name in names)]
        for row in numpy.flatnonzero(alone)[:_MOST_ROWS].tolist()
    ]
    return [["", *map(column_name, names)], *rows] if rows else []


def _label(table: Table, found: Match | None, row: int) -> str:
    if found and found.key:
        return ", ".join(f"{column_name(name)}={table.shown(name, row)}" for name in found.key)
    if table.index is None:
        return str(row)
    label = table.index[row]
    return ", ".join(map(as_text, label if isinstance(label, tuple) else [label]))


def _is_wide(value: Any) -> bool:
    if not isinstance(value, numpy.ndarray) or value.ndim < 2:
        return False
    return bool(value.ndim > 2 or value.shape[1] > _WIDEST)


def _of_arrays(old: Any, new: Any) -> Json:
    """They are one column, "value". Where their shapes differ, the part that both have counts."""
    if old.ndim != new.ndim:
        return {"refusal": f"Its axes differ: the shape was {old.shape}, and is {new.shape}."}
    common = tuple(slice(min(pair)) for pair in zip(old.shape, new.shape, strict=True))
    had, has = old[common], new[common]
    changed, count, sample = numpy.zeros(len(had), bool), 0, list[Json]()
    for rows in _blocks(had):
        unlike = differs(of_array(had[rows]), of_array(has[rows]))
        changed[rows] = unlike.any(axis=tuple(range(1, had.ndim)))
        count += int(numpy.count_nonzero(unlike))
        for flat in numpy.flatnonzero(unlike)[: _MOST_CELLS - len(sample)]:
            row, *rest = map(int, numpy.unravel_index(flat, unlike.shape))
            at = (row + rows.start, *rest)
            place = {"row": str(at[0]), "column": ", ".join(map(str, rest))}
            sample.append(place | {"old": as_text(had[at]), "new": as_text(has[at])})
    nulls = [sum(int(of_array(a[rows]).is_null.sum()) for rows in _blocks(a)) for a in (old, new)]
    is_cast = old.dtype != new.dtype
    return {
        "kinds": [f"ndarray of rows {' × '.join(map(str, a.shape[1:]))}" for a in (old, new)],
        "matched_by": "position",
        "rows_before": len(old),
        "rows_after": len(new),
        "rows_added": len(new) - len(has),
        "rows_removed": len(old) - len(had),
        "rows_changed": int(changed.sum()),
        "columns_changed": ["value"] * bool(count or is_cast),
        "types": {"value": (str(old.dtype), str(new.dtype))} if is_cast else {},
        "nulls": {"value": nulls} if nulls[0] != nulls[1] else {},
        "cells_changed": {"value": count} if count else {},
        "sample": sample,
    }


def _blocks(array: Any) -> list[slice]:
    rows = max(_BLOCK_CELLS // max(math.prod(array.shape[1:]), 1), 1)
    return [slice(start, start + rows) for start in range(0, len(array), rows)]
