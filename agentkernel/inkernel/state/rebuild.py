"""The functions that stored pickles call. Their names and arguments can never change."""

import functools
import importlib
import os
import sys
import types
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Protocol, TypeVar

from .. import adapters, runtime
from .building import definitions, libraries, objects, pages

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _offered(function: _Function) -> _Function:
    """Have pickles name it as a function of this module, so that its own file can move."""
    function.__module__ = __name__
    return function


tracked = _offered(definitions.tracked)
bare_class = _offered(definitions.bare_class)
fill_class = _offered(definitions.fill_class)
bare_enum = _offered(definitions.bare_enum)
enum_member = _offered(definitions.enum_member)
fill_enum = _offered(definitions.fill_enum)
detached_function = _offered(definitions.detached_function)
fill_function = _offered(definitions.fill_function)
unhooked_class = _offered(definitions.unhooked_class)
with_source = _offered(definitions.with_source)
call = _offered(objects.call)
initialized = _offered(objects.initialized)
bare = _offered(objects.bare)
begun_object = _offered(objects.begun_object)
fill_object = _offered(objects.fill_object)
set_state_and_dict = _offered(objects.set_state_and_dict)
owned = _offered(objects.owned)
update_owned = _offered(objects.update_owned)
refill = _offered(objects.refill)
match = _offered(objects.match)
dead_reference = _offered(objects.dead_reference)
spent_generator = _offered(objects.spent_generator)
ended_thread = _offered(objects.ended_thread)
Closed = _offered(objects.Closed)
object_array = _offered(libraries.object_array)
long_list = _offered(libraries.long_list)
object_view = _offered(libraries.object_view)
array_subclass = _offered(libraries.array_subclass)
carried = _offered(libraries.carried)
set_state_carrying = _offered(libraries.set_state_carrying)
torch_storage = _offered(libraries.torch_storage)
torch_tensor = _offered(libraries.torch_tensor)
fill_tensor = _offered(libraries.fill_tensor)
map_model = _offered(libraries.map_model)
own_array = _offered(libraries.own_array)
page_element = _offered(pages.page_element)
fill_page = _offered(pages.fill_page)
file_being_read = _offered(objects.file_being_read)


class Scope(Protocol):
    """The variables of the checkpoint that is being loaded."""

    # Classes and functions that exist, but may still be waiting for their attributes.
    begun: dict[str, Any]

    def value_of(self, name: str) -> Any: ...


scope: ContextVar[Scope] = ContextVar("scope")


def variable(name: str) -> Any:
    return scope.get().value_of(name)


def define(name: str, make: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """Make a class or function only once, and let those in a cycle with it find it early."""
    begun = scope.get().begun
    if name not in begun:
        begun[name] = make(*arguments)
    return begun[name]


def member(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)


def code(python: str, arguments: tuple[Any, ...]) -> types.CodeType:
    if python != sys.implementation.cache_tag:
        raise ValueError(f"it holds code for {python}, and this is {sys.implementation.cache_tag}")
    return types.CodeType(*arguments)


def function(
    body: types.CodeType, module: str, closure: tuple[types.CellType, ...] | None
) -> types.FunctionType:
    in_cells = module == "__main__"
    names = runtime.current().namespace if in_cells else vars(importlib.import_module(module))
    return types.FunctionType(body, names, closure=closure)


def cell() -> types.CellType:
    return types.CellType()


def set_attributes(target: Any, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        setattr(target, name, value)


def set_dict(target: Any, state: dict[str, Any]) -> None:
    object.__getattribute__(target, "__dict__").update(state)


def cached(wrapped: Callable[..., Any], maxsize: int | None, typed: bool) -> Any:
    return functools.lru_cache(maxsize, typed)(wrapped)


def dispatcher(default: Callable[..., Any]) -> Any:
    return functools.singledispatch(default)


def register_all(dispatching: Any, registry: dict[type, Any]) -> None:
    for kind, implementation in registry.items():
        dispatching.register(kind, implementation)


def fill_dispatcher(dispatching: Any, state: tuple[dict[type, Any], dict[str, Any]]) -> None:
    register_all(dispatching, state[0])
    set_dict(dispatching, state[1])


def type_alias(name: str, value: Any, parameters: tuple[Any, ...]) -> Any:
    # It takes its module from the caller's globals.
    names = {"__name__": "__main__", "make": member("typing", "TypeAliasType")}
    return eval("lambda n, v, p: make(n, v, type_params=p)", names)(name, value, parameters)


def closed_file(name: Any, mode: str, unbuffered: bool) -> Any:
    """The file that it names is never touched."""
    with open(os.devnull, mode.replace("x", "w"), 0 if unbuffered else -1) as file:
        binary: Any = getattr(file, "buffer", file)
        getattr(binary, "raw", binary).name = name
    return file


def blank(kind: type) -> Any:
    return object.__new__(kind)


def array(data: Any, dtype: Any, shape: tuple[int, ...], order: Any) -> Any:
    import numpy

    return numpy.ndarray(shape, dtype, data, order=order)


def view(owner: Any, offset: int, layout: tuple[Any, Any, Any], writeable: bool) -> Any:
    import numpy

    dtype, shape, strides = layout
    part = numpy.ndarray(shape, dtype, owner.reshape(-1, order="A").view("u1"), offset, strides)
    part.flags.writeable = writeable and owner.flags.writeable
    return part


def polars_series(name: str, chunks: list[Any]) -> Any:
    import polars

    parts = [polars.from_arrow(chunk, rechunk=False) for chunk in chunks]
    return polars.concat(parts, rechunk=False).alias(name)


def reopened(library: str, *arguments: Any) -> Any:
    """A connection or the like, from what that library's adapter stored of it."""
    return adapters.reopen(library, *arguments)
