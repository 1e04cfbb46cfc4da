"""Counting the nulls of each column, in time that follows what has changed."""

import itertools
import sys
from collections.abc import Callable, Iterator
from typing import Any

from ..describe import COMPARED_COLUMNS, column_name
from ..state.chunks import CHUNK_SIZE, NAME_LENGTH, Record

# From an address to the start of the saved buffer that holds it, and that buffer's blob.
Locate = Callable[[int], tuple[int, Record] | None]
_PAGE_BYTES, _FEWEST_PAGE_ROWS = 8 * CHUNK_SIZE, 32_768
_TABLES = {"numpy": ("ndarray",), **dict.fromkeys(["pandas", "polars"], ("DataFrame", "Series"))}


def kind_of(value: Any) -> str | None:
    """The library of a frame, a series or an array. Subclasses may run the user's code."""
    kind = type(value)
    library = kind.__module__.partition(".")[0]
    is_table = kind.__name__ in _TABLES.get(library, ())
    return library if is_table and (library != "numpy" or value.ndim) else None


class NullCounter:
    """One pass. A page of memory whose chunks have the names that they had is not read again."""

    def __init__(self, earlier: dict[int, int] | None = None, locate: Locate | None = None) -> None:
        self._earlier, self._locate = earlier or {}, locate
        self.pages: dict[int, int] = {}

    def nulls_of(self, value: Any) -> dict[str, int] | None:
        """The columns that have any. A series or an array is one column, with an empty name."""
        try:
            counts = itertools.islice(self._counts(value), COMPARED_COLUMNS)
            return {column_name(name): int(count) for name, count in counts if count}
        except Exception:  # An extension's array may do anything.
            return None

    def _counts(self, value: Any) -> Iterator[tuple[object, int]]:
        library = kind_of(value)
        if library == "numpy":
            is_whole = value.flags.c_contiguous or value.flags.f_contiguous
            yield "", self._in_array(value.ravel("K") if is_whole else value)
            return
        if len(value.shape) == 1:
            columns: Any = [("", value)]
        else:
            columns = value.items() if library == "pandas" else ((c.name, c) for c in value)
        for name, column in columns:
            yield name, self._in_series(column) if library == "pandas" else column.null_count()

    def _in_series(self, series: Any) -> int:
        pandas, dtype = sys.modules["pandas"], series.dtype
        if isinstance(dtype, pandas.CategoricalDtype):
            return self._by_pages(series.array.codes, lambda codes: codes < 0)
        if str(getattr(dtype, "storage", "")).startswith("pyarrow"):
            return int(series.array.__arrow_array__().null_count)
        if isinstance(dtype, pandas.DatetimeTZDtype):
            dtype = dtype.base
        if not isinstance(dtype, sys.modules["numpy"].dtype):
            return int(series.isna().sum())
        values = series.to_numpy(dtype)
        if values.dtype.kind != "O":
            return self._in_array(values)
        # It is several times quicker to find that a page holds nothing but text.
        pages = _pages(values, _FEWEST_PAGE_ROWS // 8)
        mixed = (p for p in pages if pandas.api.types.infer_dtype(p, skipna=False) != "string")
        return sum(int(pandas.isna(page).sum()) for page in mixed)

    def _in_array(self, array: Any) -> int:
        numpy, kind = sys.modules["numpy"], array.dtype.kind
        if kind not in "fcmM" or not array.size:
            return 0
        return self._by_pages(array, numpy.isnat if kind in "mM" else numpy.isnan)

    def _by_pages(self, array: Any, is_null: Callable[[Any], Any]) -> int:
        count, stride = sys.modules["numpy"].count_nonzero, array.strides[0]
        rows = max(_PAGE_BYTES // max(array[:1].nbytes, 1), 1)
        if array.ndim == 1 and stride > array.itemsize:
            rows = max(_PAGE_BYTES // stride, _FEWEST_PAGE_ROWS)
        total = 0
        for start, key in zip(range(0, len(array), rows), self._keys(array, rows), strict=False):
            found = None if key is None else self._earlier.get(key)
            if found is None:
                found = int(count(is_null(array[start : start + rows])))
            if key is not None:
                self.pages[key] = found
            total += found
        return total

    def _keys(self, array: Any, rows: int) -> Iterator[int | None]:
        """For each page, a digest of the chunks that hold it, and of how it lies in them."""
        address, stride = array.__array_interface__["data"][0], array.strides[0]
        is_simple = array.ndim == 1 and stride > 0 and array.nbytes > _PAGE_BYTES // 8
        found = self._locate(address) if self._locate and is_simple else None
        if found:
            first, blob = address - found[0], found[1]
            if first + (len(array) - 1) * stride + array.itemsize <= blob["size"]:
                layout = array.dtype.str, stride
                for start in range(0, len(array), rows):
                    low, length = first + start * stride, min(rows, len(array) - start)
                    high = low + (length - 1) * stride + array.itemsize - 1
                    span = low // CHUNK_SIZE * NAME_LENGTH, (high // CHUNK_SIZE + 1) * NAME_LENGTH
                    yield hash((blob["chunks"][slice(*span)], low % CHUNK_SIZE, length, layout))
                return
        yield from itertools.repeat(None)


def _pages(array: Any, rows: int) -> Iterator[Any]:
    return (array[start : start + rows] for start in range(0, len(array), rows))
