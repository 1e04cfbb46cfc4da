"""Values for the user's eyes. Only an approach's own `scalars` ever go to the model."""

import base64
import contextlib
import io
import itertools
import math
import pprint
from typing import Any

from .describe import describe_error, one_line, session_variables, without_secrets

PAGE_ROWS = 50
_MOST_COLUMNS = 100
_LONGEST_CELL = 200
_LONGEST_TEXT = 20_000
_PICTURE_SIDE = 2000
_GLANCED_ITEMS = 6
_LONGEST_RESULT = 80
_BRACKETS: dict[type, tuple[str, str]] = {
    list: ("[", "]"),
    tuple: ("(", ")"),
    set: ("{", "}"),
    dict: ("{", "}"),
}
_TABLE_LIBRARIES = ("pandas", "polars", "numpy", "torch")
_SCALARS = (bool, int, float, complex, str)


def glances() -> dict[str, str]:
    """The start of each plain value. It runs none of the user's code."""
    found = {name: _glance(value, depth=2) for name, value in session_variables().items()}
    return {name: one_line(text, _LONGEST_CELL) for name, text in found.items() if text}


def scalars(names: list[str]) -> dict[str, bool | int | float | str]:
    """Those of these variables that are a number, a truth value or a short text."""
    variables, found = session_variables(), dict[str, Any]()
    for name in filter(variables.__contains__, names):
        value = variables[name]
        if _library(value) in ("numpy", "torch") and _is_scalar(value):
            with contextlib.suppress(Exception):
                value = value.item()
        if type(value) is float:
            found[name] = value if math.isfinite(value) else str(value)
        elif type(value) in (bool, int) and abs(value) < 2**53:
            found[name] = value
        elif type(value) is str and len(value) <= _LONGEST_RESULT:
            found[name] = one_line(value, _LONGEST_RESULT)
    return found


def view(name: str, start: int) -> dict[str, Any] | None:
    """A page of a table, a picture, or else text. None if there is no such variable."""
    if name not in (variables := session_variables()):
        return None
    value = variables[name]
    try:
        return _picture(value) or _table(value, start) or {"text": _text(value)}
    except Exception as error:
        return {"text": f"It cannot be shown. {describe_error(error)}"}


def _library(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


def _glance(value: Any, depth: int) -> str:
    kind = type(value)
    if kind is str:
        return repr(one_line(value, _LONGEST_CELL))
    if kind is int and value.bit_length() > 600:  # Python refuses to spell a huge one.
        return ""
    if kind in _SCALARS or (_library(value) in ("numpy", "datetime") and _is_scalar(value)):
        return str(value)
    if kind not in _BRACKETS or not depth or not value:
        return ""

    def inner(item: Any) -> str:
        return "None" if item is None else _glance(item, depth - 1) or "…"

    first = itertools.islice(value.items() if kind is dict else value, _GLANCED_ITEMS)
    items = [": ".join(map(inner, each)) if kind is dict else inner(each) for each in first]
    opening, closing = _BRACKETS[kind]
    return opening + ", ".join(items + ["…"] * (len(value) > _GLANCED_ITEMS)) + closing


def _is_scalar(value: Any) -> bool:
    return _library(value) == "datetime" or getattr(value, "shape", None) == ()


def _picture(value: Any) -> dict[str, Any] | None:
    library, buffer = _library(value), io.BytesIO()
    figure = getattr(value, "figure", None) if library in ("matplotlib", "seaborn") else None
    if figure is not None:
        dpi = min(144, _PICTURE_SIDE / max(figure.get_size_inches()))
        figure.savefig(buffer, format="png", dpi=dpi, bbox_inches="tight")
    elif library == "PIL" and hasattr(value, "thumbnail"):
        copy = value.convert("RGBA")
        copy.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
        copy.save(buffer, "PNG")
    else:
        return None
    return {"png": base64.b64encode(buffer.getvalue()).decode()}


def _table(value: Any, start: int) -> dict[str, Any] | None:
    library = _library(value)
    shape: Any = getattr(value, "shape", ()) if library in _TABLE_LIBRARIES else ()
    if len(shape) not in (1, 2):
        return None
    stop = start + PAGE_ROWS
    index: Any = range(start, min(stop, shape[0]))
    if library in ("pandas", "polars"):
        frame = value.to_frame() if len(shape) == 1 else value
        columns = list(frame.columns[:_MOST_COLUMNS])
        if library == "pandas":
            page = frame.iloc[start:stop, :_MOST_COLUMNS]
            index, rows = page.index, page.itertuples(index=False, name=None)
        else:
            rows = frame[start:stop].select(columns).rows()
    else:
        page = (value[:, None] if len(shape) == 1 else value)[start:stop, :_MOST_COLUMNS]
        columns, rows = list(range(page.shape[1])), page.tolist() if library == "torch" else page

    def cells(items: Any) -> list[str]:
        return [one_line(str(item), _LONGEST_CELL) for item in items]

    return {
        "columns": ["", *cells(columns)],
        "rows": [cells([label, *row]) for label, row in zip(index, rows, strict=True)],
        "row_count": int(shape[0]),
        "column_count": int(shape[1]) if len(shape) == 2 else 1,
    }


def _text(value: Any) -> str:
    text = value if isinstance(value, str) else pprint.pformat(value, 1, 100, sort_dicts=False)
    text = without_secrets(text)
    cut = text[:_LONGEST_TEXT].encode(errors="replace").decode()
    return cut + "\n[…]" * (len(text) > _LONGEST_TEXT)
