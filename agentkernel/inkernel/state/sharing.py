"""Find the variables that hold the same mutable object, and so must be restored together."""

import itertools
import operator
import sys
import types
import typing
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from .owners import Owners
from .pickling import Pickler
from .reducers.base import is_importable, is_value
from .unchanged.stills import Still

_FROZEN = {str, bytes, tuple, frozenset, types.CodeType, types.BuiltinFunctionType}
_SCALARS = {int, float, complex, bool, type(None)}
_SHORT = 256


class Sharing:
    def __init__(self, by_name: Collection[int], owners: Owners) -> None:
        self._owners = owners
        self._ignored = set(by_name)
        if pandas := sys.modules.get("pandas"):
            self._ignored |= {id(pandas.DataFrame._metadata), id(pandas.Series._metadata)}
        self._holders: dict[int, str] = {}
        # Alive until the end, so that no `id` comes up twice.
        self._objects: dict[int, Any] = {}
        self._leaders: dict[str, str] = {}

    def add(self, name: str, pickler: Pickler) -> None:
        objects = {id(each): each for each in pickler.memoized() if type(each) not in _FROZEN}
        self._join_holders(name, objects.keys() & self._objects.keys())
        self._holders.update(dict.fromkeys(objects, name))
        self._objects |= objects

    def reference_counts(self) -> list[int]:
        return list(map(sys.getrefcount, self._objects.values()))

    def add_last(self, name: str, counts_before: list[int]) -> None:
        """Like `add`, while the pickler lives, but without reading its memo, which is slow.

        A memo refers to what it holds, so it cannot hold an object whose count stayed the same.
        An object that only seems to be in it makes a group larger, which does no harm.
        """
        counts = zip(self._objects, counts_before, self.reference_counts(), strict=True)
        self._join_holders(name, {key for key, before, now in counts if before != now})

    def add_stills(self, stills: dict[str, Still]) -> None:
        """After all others, none of which may be added as the last."""
        for name, still in stills.items():
            self._join_holders(name, still.among(self._objects.keys()))
        for (name, still), (other, another) in itertools.combinations(stills.items(), 2):
            if self._leader(name) != self._leader(other) and still.overlaps(another):
                self._join(name, other)

    def add_alias(self, name: str, other: str, value: Any) -> None:
        is_small = type(value) in _SCALARS or (type(value) in (str, bytes) and len(value) < _SHORT)
        if not (is_small or _is_imported(value)):
            self._join(name, other)

    def arrays(self) -> Iterator[tuple[Any, str]]:
        """Each numpy array, with a variable that holds it."""
        kind = getattr(sys.modules.get("numpy"), "ndarray", None)
        is_array = map(operator.is_, map(type, self._objects.values()), itertools.repeat(kind))
        for array in itertools.compress(self._objects.values(), is_array):
            yield array, self._holders[id(array)]

    def groups(self) -> list[list[str]]:
        members = defaultdict(list)
        for name in list(self._leaders):
            members[self._leader(name)].append(name)
        return list(members.values())

    def _matters(self, key: int) -> bool:
        value = self._objects[key]
        if key not in self._ignored and (not _is_mutable(value) or self._owners.place_of(value)):
            self._ignored.add(key)
        return key not in self._ignored

    def _join_holders(self, name: str, keys: set[int]) -> None:
        for key in keys:
            other = self._holders[key]
            if self._leader(name) != self._leader(other) and self._matters(key):
                self._join(name, other)

    def _join(self, name: str, other: str) -> None:
        leader = self._leader(other)
        self._leaders[self._leader(name)] = self._leaders[leader] = leader

    def _leader(self, name: str) -> str:
        while (above := self._leaders.get(name, name)) != name:
            self._leaders[name] = self._leaders[above]
            name = above
        return name


def _is_imported(value: Any) -> bool:
    if issubclass(type(value), types.ModuleType):
        return sys.modules.get(getattr(value, "__name__", "")) is value
    if issubclass(type(value), type):
        return value.__module__ == "builtins" or is_importable(value)
    # Cython has a function type of its own in each release.
    return "function" in type(value).__name__ and is_importable(value)


def _is_mutable(value: Any) -> bool:
    if _is_imported(value):
        return False
    return issubclass(type(value), type | typing.TypeVar) or not is_value(type(value))
