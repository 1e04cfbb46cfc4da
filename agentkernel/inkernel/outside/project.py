"""The project's own modules: which source each was imported from, and the data that it holds."""

import abc
import ast
import functools
import gc
import hashlib
import os
import types
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .assignments import assigned_names
from .entries import Entries, Entry, Place, is_class, is_constant, is_module, name_of
from .namespaces import ABSENT, Namespace
from .origins import globals_of, is_by_user, is_own, is_users

_CONTAINERS = (dict, list, set)
CACHED = type(functools.cache(len))
_OF_FUNCTIONS = {"__defaults__", "__kwdefaults__", "__closure__"}


class Project:
    def __init__(self) -> None:
        # The attributes that their code assigns to.
        self.assigned: set[str] = set()
        # By module: a digest of its source, and its file.
        self.sources: dict[str, str] = {}
        self._files: dict[str, str] = {}
        # For each module and class, where its import left data: the value, a function that reads
        # what is there now, and the value's length.
        self._data: dict[Place, dict[Place, tuple[Any, Any, int]]] = {}

    def add(self, spaces: list[Namespace], held_by_libraries: set[int]) -> None:
        reloaded = {space.place[0] for space in spaces if is_module(space.owner)}
        self._data = {place: data for place, data in self._data.items() if place[0] not in reloaded}
        for space in spaces:
            if is_module(space.owner):
                self._read_source(space.place[0], space.live["__file__"])
            self._data[space.place] = {
                place: (value, read, _length(value))
                for place, value, read in _data_in(space)
                if is_constant(value) or id(value) not in held_by_libraries
            }

    def entries(self) -> Entries:
        """Even what is as imported is saved, as the next import may draw another time or number."""
        entries: Entries = {}
        for owner, data in self._data.items():
            plain = {}
            for place, (imported, read, length) in data.items():
                if (value := read()) is ABSENT:
                    continue
                is_direct = len(place) == len(owner) + 1
                if is_direct and is_constant(value):
                    plain[place[-1]] = value
                else:
                    unchanged = value is imported and _length(value) == length
                    entries[name_of(place)] = Entry("attribute", place, value, unchanged)
            if plain:
                entries[f"the constants of {name_of(owner)}"] = Entry("attributes", owner, plain)
        return entries

    def holds(self, place: Place) -> bool:
        """Whether `entries` covers a place, as it does all where the import left data."""
        return any(place in self._data.get(place[:length], ()) for length in range(1, len(place)))

    def files(self) -> set[str]:
        return set(map(os.path.abspath, self._files.values()))

    def edited_since(self, sources: dict[str, str]) -> dict[str, str]:
        """The files of the modules that were imported from other text than `sources` says."""
        return {
            name: os.path.basename(self._files[name])
            for name, digest in self.sources.items()
            if sources.get(name, digest) != digest
        }

    def _read_source(self, name: str, file: str) -> None:
        with suppress(OSError, SyntaxError, ValueError), open(file, "rb") as source:
            text = source.read()
            self.sources[name], self._files[name] = hashlib.sha256(text).hexdigest()[:32], file
            self.assigned.update(assigned_names(list(ast.walk(ast.parse(text)))))


def belongs_to_code(place: Place) -> bool:
    """Whether a place is part of a function, and so means nothing once that is edited."""
    return not _OF_FUNCTIONS.isdisjoint(place)


def empty_caches() -> None:
    """A `functools.cache` of the user's may hold results from turns that are being undone."""
    for cached in gc.get_referrers(CACHED):
        if type(cached) is CACHED and is_users(globals_of(getattr(cached, "__wrapped__", None))):
            cached.cache_clear()


def _data_in(space: Namespace) -> Iterator[tuple[Place, Any, Any]]:
    # What another metaclass keeps in a class, as for an enum or a model, is its own affair.
    holds_data = is_module(space.owner) or type(space.owner) in (type, abc.ABCMeta)
    for name, value in space.imported.items():
        place = (*space.place, name)
        if type(value) is types.FunctionType and is_own(value.__globals__):
            yield from _data_in_function(value, place)
        elif holds_data and name[:2] != "__" and name != "_abc_impl" and _is_data(value):
            yield place, value, functools.partial(space.live.get, name, ABSENT)


def _data_in_function(function: types.FunctionType, place: Place) -> Iterator[Any]:
    for name, value in vars(function).items():
        if name[:2] != "__" and _is_data(value):
            yield (*place, name), value, functools.partial(vars(function).get, name, ABSENT)
    keywords = function.__kwdefaults__ or {}
    for name, values in (
        ("__defaults__", function.__defaults__),
        ("__kwdefaults__", keywords.values()),
    ):
        if any(_is_data(value) and not is_constant(value) for value in values or ()):
            yield (
                (*place, name),
                getattr(function, name),
                functools.partial(getattr, function, name),
            )
    for at, cell in enumerate(function.__closure__ or ()):
        read = functools.partial(_content_of, cell)
        if read() is not ABSENT and _is_data(read()):
            yield (*place, "__closure__", (at,), "cell_contents"), read(), read


def _content_of(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return ABSENT


def _is_data(value: Any) -> bool:
    if is_class(value) or type(value) is types.FunctionType:
        # A reload keeps what cells put into the module.
        return globals_of(value).get("__name__") == "__main__"
    is_code = is_module(value) or callable(value) or hasattr(type(value), "__get__")
    return not is_code or (is_by_user(value) and not hasattr(type(value), "__get__"))


def _length(value: Any) -> int:
    return next((kind.__len__(value) for kind in _CONTAINERS if issubclass(type(value), kind)), 0)
