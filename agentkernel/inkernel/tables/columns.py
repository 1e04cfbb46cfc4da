"""A frame, a series or an array of any library, as numpy's columns, each made when asked for."""

import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy

from ..describe import one_line

_LONGEST_CELL = 80
_PLAIN = (str, int, bool, bytes)
_MIXER = numpy.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Column:
    """Where it is null, `values` holds something that means nothing."""

    values: Any
    is_null: Any

    def at(self, rows: Any) -> "Column":
        return Column(self.values[rows], self.is_null[rows])


@dataclass(frozen=True)
class Table:
    kind: str
    length: int
    # By column: its type, and the functions that give some of its rows and one of its cells.
    types: dict[str, str]
    read: Callable[[str, Any], Column]
    cell: Callable[[str, int], Any]
    # pandas' own.
    index: Any = None

    def column(self, name: str, rows: Any = slice(None)) -> Column:
        return self.read(name, rows)

    def shown(self, name: str, row: int) -> str:
        return as_text(self.cell(name, row))


def as_text(value: Any) -> str:
    return one_line(repr(str(value)) if isinstance(value, str) else str(value), _LONGEST_CELL)


def table_of(value: Any) -> Table | None:
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas and isinstance(value, pandas.DataFrame | pandas.Series):
        frame = value.to_frame("value") if value.ndim == 1 else value
        series = _named([(name, frame.iloc[:, at]) for at, name in enumerate(frame.columns)])
        return Table(
            type(value).__name__,
            len(frame),
            {name: str(each.dtype) for name, each in series.items()},
            lambda name, rows: of_pandas(series[name].iloc[rows]),
            lambda name, row: series[name].iloc[row],
            frame.index,
        )
    if polars and isinstance(value, polars.DataFrame | polars.Series):
        own = {"value": value} if len(value.shape) == 1 else {c.name: c for c in value}
        return Table(
            f"polars.{type(value).__name__}",
            len(value),
            {name: str(each.dtype).partition("(categories")[0] for name, each in own.items()},
            lambda name, rows: _of_polars(own[name][rows]),
            lambda name, row: own[name][row : row + 1].to_list()[0],
        )
    return _array_table(value) if isinstance(value, numpy.ndarray) and value.ndim else None


def of_pandas(series: Any) -> Column:
    is_null = numpy.asarray(series.isna())
    plain = getattr(series.dtype, "numpy_dtype", None)
    if plain is not None and plain.kind in "iufb":
        return Column(series.to_numpy(plain, na_value=plain.type(0)), is_null)
    if hasattr(series.dtype, "tz"):  # In UTC, where objects would cost a hundred times as much.
        return Column(series.to_numpy(series.dtype.base), is_null)
    return Column(series.to_numpy(), is_null)


def of_array(array: Any) -> Column:
    data, kind = numpy.asarray(array), array.dtype.kind
    is_null = numpy.ma.getmaskarray(array) if kind != "V" else numpy.zeros(data.shape, bool)
    if kind in "fcmM":
        is_null = is_null | (numpy.isnat(data) if kind in "mM" else numpy.isnan(data))
    elif kind == "O":
        is_null = is_null | numpy.frompyfunc(_is_missing, 1, 1)(data).astype(bool)
    return Column(data, is_null)


def differs(old: Column, new: Column) -> Any:
    """For each pair of cells. Two nulls are alike, and so are 1 and 1.0."""
    both = ~(old.is_null | new.is_null)
    unlike = old.is_null != new.is_null
    ours, theirs = _comparable(old.values, new.values)
    if ours.dtype.kind != "O":
        # In polars a NaN is no null, and is unlike itself.
        return unlike | (both & (ours != theirs) & ((ours == ours) | (theirs == theirs)))
    ours, theirs = ours[both], theirs[both]
    try:
        found = numpy.not_equal(ours, theirs)
    except Exception:  # Cells that are arrays, or that refuse to be compared.
        found = numpy.frompyfunc(_is_unlike, 2, 1)(ours, theirs).astype(bool)
    else:
        # A NaN within a list is unlike itself.
        found[found] = numpy.frompyfunc(_is_unlike, 2, 1)(ours[found], theirs[found]).astype(bool)
    unlike[both] = found
    return unlike


def digests(old: Column, new: Column) -> list[Any]:
    """A number for each cell of both, the same for cells that are alike."""
    made = []
    for column, values in zip((old, new), _comparable(old.values, new.values), strict=True):
        if values.dtype.kind in "iubmM":
            bits = values.astype("int64")
        elif values.dtype.kind == "f":
            bits = (values.astype("float64") + 0.0).view("int64")  # -0.0 becomes 0.0.
        else:
            bits = numpy.fromiter(map(_hash, values.tolist()), "int64", len(values))
        made.append(numpy.where(column.is_null, _MIXER, bits.view("uint64")))
    return made


def combined(earlier: Any, more: Any) -> Any:
    mixed = (earlier ^ (earlier >> numpy.uint64(29))) * _MIXER
    return (mixed ^ (mixed >> numpy.uint64(32))) * _MIXER + more


def _named(columns: list[tuple[Any, Any]]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for label, column in columns:
        name, count = str(label), 1
        while name in named:
            name = f"{label} ({(count := count + 1)})"
        named[name] = column
    return named


def _of_polars(series: Any) -> Column:
    is_null = series.is_null().to_numpy()
    if series.dtype.is_integer():  # With a null they would become floats, and lose digits.
        return Column(series.fill_null(0).to_numpy(), is_null)
    if series.dtype.is_nested():
        return Column(numpy.fromiter(series.to_list(), object, len(series)), is_null)
    return Column(series.to_numpy(), is_null)


def _array_table(array: Any) -> Table:
    array = numpy.asarray(array) if isinstance(array, numpy.matrix) else array
    if array.dtype.names and array.ndim == 1:
        parts = {name: array[name] for name in array.dtype.names if not array.dtype[name].shape}
    elif array.ndim == 1:
        parts = {"value": array}
    else:
        parts = {str(at): array[:, at] for at in range(array.shape[1])}
    return Table(
        type(array).__name__,
        len(array),
        {name: str(part.dtype) for name, part in parts.items()},
        lambda name, rows: of_array(parts[name][rows]),
        lambda name, row: parts[name][row],
    )


def _comparable(old: Any, new: Any) -> tuple[Any, Any]:
    """Both in one type. An integer that a float has rounded must not pass for the same."""
    kinds = {old.dtype.kind, new.dtype.kind}
    if len(kinds) == 1 and kinds <= set("iubfcmMSU"):
        return _as(numpy.result_type(old, new), old, new)
    if kinds <= set("iubf"):
        whole = (each for each in (old, new) if each.dtype.kind in "iu" and each.size)
        if all(each.min() >= -(2**53) and each.max() <= 2**53 for each in whole):
            return _as("float64", old, new)
    # As objects, times in nanoseconds would be integers.
    return _as(object, *(e.astype("M8[us]") if e.dtype.kind == "M" else e for e in (old, new)))


def _as(dtype: Any, old: Any, new: Any) -> tuple[Any, Any]:
    return old.astype(dtype, copy=False), new.astype(dtype, copy=False)


def _is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and value != value)


def _is_unlike(old: Any, new: Any) -> bool:
    with suppress(Exception):
        if old == new:
            return False
    return type(old) is not type(new) or type(old) in _PLAIN or _spelled(old) != _spelled(new)


def _spelled(value: Any) -> object:
    """Its pickle tells, where `==` cannot: for arrays, NaNs, and objects with no `__eq__`."""
    try:
        return pickle.dumps(value, 4)
    except Exception:
        return repr(value)


def _hash(value: Any) -> int:
    try:
        return hash(value)
    except Exception:
        return hash(repr(value))
