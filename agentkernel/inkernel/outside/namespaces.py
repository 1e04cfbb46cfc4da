"""The attributes of every imported module and class, beside a copy of them as imported."""

import ctypes
import gc
import itertools
import operator
import sys
from dataclasses import dataclass, field
from typing import Any

from ..state.building.definitions import HEAP_TYPE, IMMUTABLE_TYPE
from .entries import Place, is_class, is_module
from .origins import globals_of, is_own

ABSENT: Any = object()

# The kernel's own machinery, which cells have no reason to patch.
_UNWATCHED = {"__main__", "__mp_main__", "_agentkernel", "zmq", "tornado", "jedi", "parso"}
_UNWATCHED |= {"prompt_toolkit", "pygments", "jupyter_client", "jupyter_core", "debugpy", "psutil"}
_UNWATCHED |= {"traitlets", "ipykernel", "comm", "stack_data", "asttokens", "executing"}
_flags = type.__dict__["__flags__"].__get__
_attributes = type.__dict__["__dict__"].__get__
_value = operator.attrgetter("value")


def _counter_of(names: dict[str, Any]) -> ctypes.c_uint64:
    """Up to Python 3.13, a dict counts its changes in the field after its length."""
    return ctypes.c_uint64.from_address(id(names) + object.__basicsize__ + 8)


def _dicts_count_changes() -> bool:
    probe = {"": 0}
    before = _counter_of(probe).value
    probe[""] = 1
    return _counter_of(probe).value != before


@dataclass(eq=False, slots=True)
class Namespace:
    owner: Any
    place: Place
    live: dict[str, Any]
    imported: dict[str, Any]
    # Whether it belongs to one of the project's modules.
    own: bool
    # The attributes that the user has changed.
    patched: set[str] = field(default_factory=set)
    # Whether a reload has put another class in its place.
    is_retired: bool = False

    def differing(self) -> list[str]:
        if self.is_retired:
            return []
        live, imported = self.live.copy(), self.imported
        changed = [name for name, value in live.items() if imported.get(name, ABSENT) is not value]
        return [name for name in (*changed, *imported.keys() - live.keys()) if type(name) is str]

    def accept(self, name: str) -> None:
        """Count an attribute as imported, the way it is now."""
        self.patched.discard(name)
        if (value := self.live.get(name, ABSENT)) is ABSENT:
            self.imported.pop(name, None)
        else:
            self.imported[name] = value

    def set(self, name: str, value: Any) -> None:
        """Without running a metaclass's or a module's own code."""
        if is_class(self.owner) and value is ABSENT:
            type.__delattr__(self.owner, name)
        elif is_class(self.owner):
            type.__setattr__(self.owner, name, value)
        elif value is ABSENT:
            del self.live[name]
        else:
            self.live[name] = value


class Namespaces:
    def __init__(self) -> None:
        self._by_owner: dict[int, Namespace] = {}
        self._all: list[Namespace] = []
        self._counters: list[ctypes.c_uint64] | None = [] if _dicts_count_changes() else None
        self._counts: list[int] = []

    def add(self, name: str) -> list[Namespace]:
        """Begin to watch a module and its classes, or begin anew after a reload."""
        module: Any = sys.modules.get(name)
        if name.partition(".")[0] in _UNWATCHED or not is_module(module):
            return []
        live = object.__getattribute__(module, "__dict__")
        if known := self._by_owner.get(id(module)):
            self._retire_classes(name, live)
            known.imported, known.patched = live.copy(), set()
        found = [known or self._watch(module, (name,), live, is_own(live))]
        # Classes that are found in a class are appended, and searched in their turn.
        for space in found:
            for key, value in space.imported.items():
                if is_class(value):
                    found += self._classes(value, (*space.place, key))
        return found

    def of(self, owner: Any) -> Namespace | None:
        return self._by_owner.get(id(owner))

    def held_by_libraries(self) -> set[int]:
        modules = (space for space in self._all if len(space.place) == 1 and not space.own)
        return set(map(id, itertools.chain.from_iterable(m.imported.values() for m in modules)))

    def touched(self) -> list[Namespace]:
        """Those that may have changed since the last call."""
        if self._counters is None:
            return [space for space in self._all if space.patched or not _is_as_imported(space)]
        before, self._counts = self._counts, list(map(_value, self._counters))
        if before == self._counts:
            return []
        return list(itertools.compress(self._all, map(operator.ne, before, self._counts)))

    def _retire_classes(self, module: str, live: dict[str, Any]) -> None:
        for space in self._all:
            if space.place[0] == module and space.place[1:]:
                space.is_retired |= live.get(space.place[1]) is not space.owner
                space.patched = set() if space.is_retired else space.patched

    def _classes(self, kind: type, place: Place) -> list[Namespace]:
        if id(kind) in self._by_owner or _flags(kind) & (HEAP_TYPE | IMMUTABLE_TYPE) != HEAP_TYPE:
            return []
        home = globals_of(kind)
        if str(home.get("__name__")).partition(".")[0] in _UNWATCHED:
            return []
        if home.get(kind.__name__) is kind and "__name__" in home:
            place = home["__name__"], kind.__name__
        (live,) = gc.get_referents(_attributes(kind))
        return [self._watch(kind, place, live, is_own(home))]

    def _watch(self, owner: Any, place: Place, live: dict[str, Any], own: bool) -> Namespace:
        space = self._by_owner[id(owner)] = Namespace(owner, place, live, live.copy(), own)
        self._all.append(space)
        if self._counters is not None:
            self._counters.append(counter := _counter_of(live))
            self._counts.append(counter.value)
        return space


def _is_as_imported(space: Namespace) -> bool:
    live, imported = space.live, space.imported
    try:
        return len(live) == len(imported) and all(
            map(operator.is_, live.values(), imported.values())
        )
    except RuntimeError:  # A thread changed it.
        return False
