"""How to pickle classes, functions and the standard library's awkward types."""

import dataclasses
import io
import sys
import types
import typing
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from cloudpickle import cloudpickle

from . import rebuild

if TYPE_CHECKING:
    from .pickling import Pickler

# Returns what `__reduce__` would, or NotImplemented for the usual way.
Reducer = Callable[["Pickler", Any], Any]

_PLAIN_FILES = (io.TextIOWrapper, io.BufferedReader, io.BufferedWriter, io.FileIO)
_FUNCTION_ATTRIBUTES = ("__name__", "__qualname__", "__module__", "__doc__")
_OPTIONAL_ATTRIBUTES = ("__defaults__", "__kwdefaults__", "__annotations__", "__type_params__")


class UnsaveableError(Exception):
    def __init__(self, reason: str, live: bool = False) -> None:
        super().__init__(reason)
        self.live = live


def is_importable(value: Any) -> bool:
    try:
        module = value.__module__
        found: Any = sys.modules.get(module) if module != "__main__" else None
        for part in value.__qualname__.split("."):
            found = getattr(found, part, None)
    except Exception:  # A proxy may answer with anything.
        return False
    return found is value


def _definition(reduce: Reducer) -> Reducer:
    """What a variable of its own name holds is pickled there alone. Others refer to the name."""

    def by_name_or_value(pickler: "Pickler", value: Any) -> Any:
        name = pickler.shared.definitions.get(id(value))
        if name and name not in pickler.inline:
            pickler.uses.add(name)
            return rebuild.variable, (name,)
        reduced = reduce(pickler, value)
        if name and reduced is not NotImplemented:
            return rebuild.define, (name, *reduced[:2]), *reduced[2:]
        return reduced

    return by_name_or_value


@_definition
def _class(_: "Pickler", kind: type) -> Any:
    reduced = cloudpickle._class_reduce(kind)
    if reduced is NotImplemented or len(reduced) == 2:
        return reduced
    make, arguments, (attributes, _), *rest = reduced
    # Merely pickling an instance adds the first, and reading it adds the second.
    attributes.pop("__slotnames__", None)
    if attributes.get("__annotations__") == {}:
        del attributes["__annotations__"]
    if make is cloudpickle._make_skeleton_class and "__slots__" in vars(kind):
        arguments[3]["__slots__"] = vars(kind)["__slots__"]
        if typing.NamedTuple in arguments[2]:
            arguments = (*arguments[:2], kind.__bases__, *arguments[3:])
    # Without its random tracking id, cloudpickle makes the same bytes and a new class each time.
    return make, (*arguments[:-2], None, None), (attributes, {}), *rest


@_definition
def _function(pickler: "Pickler", function: Any) -> Any:
    if cloudpickle._should_pickle_by_reference(function):
        return NotImplemented
    module = function.__globals__.get("__name__")
    if module == "functools" and hasattr(function, "registry"):
        arguments, registry = (function.__wrapped__,), dict(function.registry)
        return rebuild.dispatcher, arguments, registry, None, None, rebuild.register_all
    home = sys.modules.get(module)
    if function.__globals__ is pickler.shared.namespace:
        module = "__main__"
    elif not (home and vars(home) is function.__globals__ and home.__spec__):
        return pickler._dynamic_function_reduce(function)
    attributes = {name: getattr(function, name) for name in _FUNCTION_ATTRIBUTES}
    attributes |= {name: v for name in _OPTIONAL_ATTRIBUTES if (v := getattr(function, name, None))}
    recipe = function.__code__, module, function.__closure__
    return _with_attributes(rebuild.function, recipe, attributes | vars(function))


def _with_attributes(make: Any, arguments: tuple[Any, ...], attributes: dict[str, Any]) -> Any:
    return make, arguments, attributes, None, None, rebuild.set_attributes


@_definition
def _cached_function(_: "Pickler", function: Any) -> Any:
    if is_importable(function):
        return NotImplemented
    settings = function.cache_parameters()
    return rebuild.cached, (function.__wrapped__, settings["maxsize"], settings["typed"])


def _cell(_: "Pickler", cell: types.CellType) -> Any:
    """Closures that share a cell still do after a restore."""
    try:
        return _with_attributes(rebuild.cell, (), {"cell_contents": cell.cell_contents})
    except ValueError:
        return rebuild.cell, ()


def _code(_: "Pickler", code: types.CodeType) -> Any:
    return rebuild.code, (sys.implementation.cache_tag, cloudpickle._code_reduce(code)[1])


@_definition
def _type_variable(_: "Pickler", variable: Any) -> Any:
    make, arguments = cloudpickle._typevar_reduce(variable)
    return make, ((*arguments[:-1], None) if make is cloudpickle._make_typevar else arguments)


def _new_type(_: "Pickler", kind: Any) -> Any:
    if is_importable(kind):
        return NotImplemented
    arguments = kind.__name__, kind.__supertype__
    return _with_attributes(typing.NewType, arguments, {"__module__": kind.__module__})


@_definition
def _type_alias(_: "Pickler", alias: Any) -> Any:
    """From Python 3.12 on. It would be pickled as its own name."""
    if alias.__module__ != "__main__":
        return NotImplemented
    return rebuild.type_alias, (alias.__name__, alias.__value__, alias.__type_params__)


def _cached_property(_: "Pickler", cached: Any) -> Any:
    """Python 3.11 keeps a lock in it."""
    return _with_attributes(type(cached), (cached.func,), {"attrname": cached.attrname})


def _dataclass_marker(_: "Pickler", marker: Any) -> Any:
    names = (name for name, value in vars(dataclasses).items() if value is marker)
    name = next(names, None)
    return (rebuild.member, ("dataclasses", name)) if name else NotImplemented


def _path(_: "Pickler", path: Any) -> Any:
    """As one string, in which the work folder can be found."""
    return type(path), (str(path),)


def _struct(_: "Pickler", layout: Any) -> Any:
    return type(layout), (layout.format,)


def _file(_: "Pickler", file: Any) -> Any:
    """Reopening a file could empty it, and a copy in memory would only pass for it."""
    if isinstance(file, io.BytesIO | io.StringIO):
        return NotImplemented
    for name in ("stdout", "stderr"):
        if file is getattr(sys, name):
            return rebuild.member, ("sys", name)
    if file.closed and type(file) in _PLAIN_FILES and hasattr(file, "mode"):
        # What `with open(…) as f` leaves behind. It holds nothing, so it is not worth a warning.
        return rebuild.closed_file, (file.name, file.mode, type(file) is io.FileIO)
    if file.closed:
        raise UnsaveableError("a closed file is not saved")
    raise UnsaveableError("an open file cannot be saved", live=True)


def delegating(_: "Pickler", wrapper: Any) -> Any:
    """Unpickling would ask a blank object's `__getattr__` for `__setstate__`, often without end."""
    reduced = wrapper.__reduce_ex__(5)
    if isinstance(reduced, tuple) and len(reduced) == 5 and type(reduced[2]) is dict:
        return *reduced, rebuild.set_dict
    return reduced


# Keyed by a class's package and name, so that no library is imported for its reducer's sake.
REDUCERS: dict[tuple[str, str], Reducer] = {
    ("builtins", "type"): _class,
    ("builtins", "function"): _function,
    ("builtins", "cell"): _cell,
    ("builtins", "code"): _code,
    ("functools", "_lru_cache_wrapper"): _cached_function,
    ("functools", "cached_property"): _cached_property,
    ("typing", "TypeVar"): _type_variable,
    ("typing", "TypeAliasType"): _type_alias,
    ("typing", "NewType"): _new_type,
    ("dataclasses", "_MISSING_TYPE"): _dataclass_marker,
    ("dataclasses", "_KW_ONLY_TYPE"): _dataclass_marker,
    ("dataclasses", "_HAS_DEFAULT_FACTORY_CLASS"): _dataclass_marker,
    ("pathlib", "PurePath"): _path,
    ("_struct", "Struct"): _struct,
    ("_io", "_IOBase"): _file,
}
