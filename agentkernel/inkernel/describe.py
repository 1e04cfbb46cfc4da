"""Short descriptions of values: types and shapes, and never text, which may be a secret."""

import functools
import itertools
import re
import types
from collections import deque
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from . import runtime

LONGEST_ERROR = 300
_MOST_VARIABLES = 1000
_SHOWN_COLUMNS = 6
COMPARED_COLUMNS = 500
_LONGEST_NAME = 60
_LONGEST_TEXT = 300
_IPYTHON_NAME = re.compile(r"_+|_i+|_i?\d+|_[iod]h|_exit_code")
_OF_THE_MODULE = re.compile(
    r"__(name|doc|package|loader|spec|builtins?|session|warningregistry|\w*annotat\w+)__"
)
_ARRAY_LIBRARIES = {"numpy", "pandas", "polars", "pyarrow", "scipy", "torch", "xarray", "jaxlib"}
_CONTAINERS = (list, tuple, set, frozenset, dict, deque)


def user_variables(namespace: Mapping[str, Any], hidden: Collection[str]) -> dict[str, Any]:
    """Leave out IPython's own names. If `hidden` is a mapping, a name that was rebound counts."""

    def is_hidden(name: str, value: Any) -> bool:
        return name in hidden and (not isinstance(hidden, Mapping) or hidden[name] is value)

    return {
        name: value
        for name, value in list(namespace.items())
        if type(name) is str and _may_be_the_users(name) and not is_hidden(name, value)
    }


@functools.lru_cache(maxsize=2**16)
def _may_be_the_users(name: str) -> bool:
    """IPython adds a name with each cell, and each save goes through all several times."""
    is_taken = _IPYTHON_NAME.fullmatch(name) or _OF_THE_MODULE.fullmatch(name)
    return name.isidentifier() and not is_taken


def session_variables() -> dict[str, Any]:
    """The variables that cells have made in this kernel."""
    shell = runtime.shell()
    return user_variables(shell.user_ns, shell.user_ns_hidden)


def describe_namespace(namespace: Mapping[str, Any], hidden: Collection[str]) -> dict[str, str]:
    """The most recently created variables, up to a thousand."""
    variables = list(user_variables(namespace, hidden).items())[-_MOST_VARIABLES:]
    return {name: describe(value)["text"] for name, value in variables}


def describe(value: Any) -> dict[str, Any]:
    """`text` for people, with `shape` and `columns` for comparing. Runs none of the user's code."""
    try:
        text, shape, columns = _parts(value)
    except Exception:
        text, shape, columns = type(value).__name__, "", {}
    return {"text": one_line(text, _LONGEST_TEXT), "shape": shape, "columns": columns}


def describe_error(error: BaseException) -> str:
    try:
        return one_line(f"{type(error).__name__}: {error}", LONGEST_ERROR)
    except Exception:  # Its `__str__` is the user's code.
        return one_line(type(error).__name__, LONGEST_ERROR)


def without_secrets(text: str) -> str:
    for secret in runtime.secret_values():
        text = text.replace(secret, "…")
    return text


def one_line(text: str, longest: int) -> str:
    """Secrets go first, as what is left of one after a cut could not be recognised."""
    text = without_secrets(text)
    line = " ".join(text[: longest + 1].encode(errors="replace").decode().split())
    return line if len(text) <= longest else line[: longest - 1] + "…"


def column_name(label: object) -> str:
    return one_line(str(label), _LONGEST_NAME)


def some_of(items: Sequence[str], most: int, total: int | None = None) -> str:
    rest = (len(items) if total is None else total) - most
    return ", ".join(items[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def in_bytes(size: int) -> str:
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if size >= scale:
            return f"{size / scale:,.1f} {unit}"
    return _counted(size, "byte")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _parts(value: Any) -> tuple[str, str, dict[str, str]]:
    kind = type(value)
    library = kind.__module__.partition(".")[0]
    if issubclass(kind, type) or library not in _ARRAY_LIBRARIES:
        return _plain(value), "", {}
    if kind.__name__ == "LazyFrame":
        return kind.__name__, "", {}
    sizes: Sequence[int] = value.shape if hasattr(kind, "shape") else (len(value),)
    shape = " × ".join(f"{size:,}" for size in sizes)
    if kind.__name__ in ("DataFrame", "Table", "RecordBatch"):
        columns = _columns(value, library)
        named = some_of(
            [f"{name} {dtype}" for name, dtype in columns.items()], _SHOWN_COLUMNS, sizes[1]
        )
        origin = "" if library == "pandas" else f"{library}."
        return f"{origin}{kind.__name__} {shape}" + (f" ({named})" if named else ""), shape, columns
    if not shape:
        return kind.__name__, "", {}
    dtype = value.type if library == "pyarrow" else value.dtype
    return f"{kind.__name__} {shape} {_dtype(dtype)}", shape, {}


def _columns(frame: Any, library: str) -> dict[str, str]:
    if library == "pyarrow":
        pairs = zip(frame.schema.names, frame.schema.types, strict=True)
    else:
        pairs = zip(frame.columns, frame.dtypes, strict=True)
    return {
        column_name(name): _dtype(dtype)
        for name, dtype in itertools.islice(pairs, COMPARED_COLUMNS)
    }


def _dtype(dtype: Any) -> str:
    # The text of a polars Enum lists its values.
    return one_line(str(dtype).partition("(categories")[0], _LONGEST_NAME)


def _plain(value: Any) -> str:
    kind = type(value)
    if value is None:
        return "None"
    if kind is str:
        return f"str, {_counted(len(value), 'character')}"
    if kind in (bytes, bytearray):
        return f"{kind.__name__}, {in_bytes(len(value))}"
    if kind is types.ModuleType:
        return f"module {value.__name__}"
    if kind is types.FunctionType:
        code = value.__code__
        arguments = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        return f"function({', '.join(arguments)})"
    if issubclass(kind, type):
        return "class"
    for container in _CONTAINERS:
        if issubclass(kind, container):
            return f"{kind.__name__}, {_counted(container.__len__(value), 'item')}"
    return kind.__name__
