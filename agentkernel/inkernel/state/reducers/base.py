"""What reducers have in common, for a checkpoint and for a value that travels alone."""

import pickle
import sys
import types
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .. import rebuild

# Takes the pickler and a value. Returns what `__reduce__` would, or NotImplemented for the usual.
Reducer = Callable[[Any, Any], Any]
# Keyed by a class's package and name, so that no library is imported for its reducer's sake.
Reducers = dict[tuple[str, str], Reducer]

SCALARS: frozenset[type] = frozenset({str, bytes, int, float, complex, bool, type(None)})
_DEEPEST_PLAIN = 6
_FROZEN = {tuple, frozenset, types.CodeType, types.BuiltinFunctionType}
# Nothing can tell a copy of these from the original, or they are pickled by name anyway.
_VALUE_PACKAGES = {"datetime", "zoneinfo", "dateutil", "pytz", "decimal", "fractions", "uuid"}
_VALUE_PACKAGES |= {"pathlib", "re", "pyarrow", "dataclasses"}
_VALUE_TYPES = {
    *(("builtins", name) for name in ("range", "slice", "ellipsis", "NotImplementedType")),
    *(("builtins", name) for name in ("method_descriptor", "wrapper_descriptor")),
    *(("numpy", name) for name in ("dtype", "generic", "ufunc", "_ArrayFunctionDispatcher")),
    *(("pandas", name) for name in ("ExtensionDtype", "BaseOffset", "NAType")),
    *(("types", name) for name in ("GenericAlias", "UnionType")),
    ("enum", "Enum"),
    ("logging", "Logger"),
    ("typing", "_Final"),
    ("polars", "DataType"),
}
_DATA_TYPES = {
    ("numpy", "ndarray"),
    *(("pandas", name) for name in ("NDFrame", "Index", "ExtensionArray")),
    *(("polars", name) for name in ("DataFrame", "Series", "LazyFrame", "Expr")),
    ("torch", "Tensor"),
}


class UnsaveableError(Exception):
    def __init__(self, reason: str, live: bool = False) -> None:
        super().__init__(reason)
        self.live = live

    @classmethod
    def of_class(cls, kind: type, live: bool) -> "UnsaveableError":
        article = "an" if kind.__name__[:1] in "aeioAEIO" else "a"
        return cls(f"{article} {kind.__name__} object cannot be saved", live)


@dataclass
class Context:
    """What all the picklers of one pass have in common."""

    # The globals of cells, which are there again at the load. Empty for a value that travels.
    namespace: dict[str, Any]
    # By `id`: the variable that holds a class or function.
    definitions: dict[int, str] = field(default_factory=dict, kw_only=True)
    # The attributes that the user's code assigns to, on whatever object.
    assigned: set[str] = field(default_factory=set, kw_only=True)
    # For reducers to keep what they would else work out again for each object.
    scratch: dict[Any, Any] = field(default_factory=dict, kw_only=True)
    # The variables that turned out not to be saved, and so cannot be referred to.
    unsaved: set[str] = field(default_factory=set, kw_only=True)
    # By `id`: what stands for the globals of functions that belong to no module.
    copied_globals: dict[int, dict[str, Any]] = field(default_factory=dict, kw_only=True)


class BasePickler(pickle.Pickler):
    """`inline` names the variables that are being pickled, and so cannot be referred to."""

    # Whether the value goes to another environment, which may lack the modules of this one.
    travels = False
    shared: Context
    inline: set[str]
    uses: set[str]
    # The parts of the value that will not come back, in words.
    left_out: set[str]


class Call:
    """Is pickled as a call of `function`."""

    def __init__(self, function: Any, *arguments: Any) -> None:
        self._reduced = function, arguments

    def __reduce__(self) -> Any:
        return self._reduced


class SameAs:
    """Loads as a variable's value, which is then pickled only once."""

    def __init__(self, name: str) -> None:
        self.name = name


def filled(make: Any, arguments: tuple[Any, ...], fill: Any, state: Any) -> Any:
    """Loads as `fill(make(*arguments), state)`. Only `state` may refer back to the value."""
    return make, arguments, state, None, None, fill


def with_attributes(make: Any, arguments: tuple[Any, ...], attributes: dict[str, Any]) -> Any:
    return filled(make, arguments, rebuild.set_attributes, attributes)


def is_importable(value: Any) -> bool:
    try:
        module = value.__module__
        found: Any = sys.modules.get(module) if module != "__main__" else None
        for part in (getattr(value, "__qualname__", None) or value.__name__).split("."):
            found = getattr(found, part, None)
    except Exception:  # A proxy may answer with anything.
        return False
    return found is value


def lineage(kind: type) -> list[tuple[str, str]]:
    """The package and name of a class and of each of its bases."""
    return [(str(base.__module__).partition(".")[0], base.__name__) for base in kind.__mro__]


def is_value(kind: type) -> bool:
    keys = lineage(kind)
    is_built_in = keys[0][0] == "builtins" and (kind in SCALARS or kind in _FROZEN)
    return is_built_in or keys[0][0] in _VALUE_PACKAGES or not _VALUE_TYPES.isdisjoint(keys)


def is_data(kind: type) -> bool:
    """Arrays and frames."""
    return not _DATA_TYPES.isdisjoint(lineage(kind))


def is_plain(value: Any, depth: int = 0) -> bool:
    """Whether it is made of numbers and text alone."""
    if type(value) not in (list, dict, set, tuple, frozenset):
        return type(value) in SCALARS
    items = [*value, *value.values()] if type(value) is dict else value
    return depth < _DEEPEST_PLAIN and all(is_plain(item, depth + 1) for item in items)
