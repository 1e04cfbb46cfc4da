"""Pickle one value into blobs."""

import gc
import io
import math
import pickle
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from . import rebuild
from .building.definitions import is_from_cells
from .chunks import Record
from .collector import Collector
from .output import CONSTANTS, LONG_PICKLE, Output, PlaceholderFoundError
from .owners import CONTAINERS, Owners
from .placeholders import Placeholders
from .reducers import handles, table
from .reducers.base import BasePickler, Call, Context, Reducer, UnsaveableError, is_data, lineage
from .unchanged.batches import BATCH, leaves
from .unchanged.retained import RETAINED
from .unchanged.stills import Still, are_plain, containers_in
from .views import Views
from .watchdog import Watchdog


def _shows_memo() -> bool:
    """Early releases of Python 3.11 hide it from the garbage collector."""
    pickler = pickle.Pickler(io.BytesIO())
    pickler.dump(probe := [None])
    return any(each is probe for each in gc.get_referents(pickler))


_SHOWS_MEMO = _shows_memo()
_FEW_OTHERS = 200


@dataclass
class Shared(Context):
    collector: Collector
    watchdog: Watchdog
    limit: float = math.inf
    views: Views = field(default_factory=lambda: Views({}))
    owners: Owners = field(default_factory=Owners)
    # Is shown the first object of each class that a pickler meets, and may refuse it.
    on_first: Callable[[Any], None] | None = None
    placeholders: Placeholders = field(default_factory=Placeholders)
    reducers: dict[type, Reducer | None] = field(default_factory=dict)
    of_pandas: set[type] = field(default_factory=set)


class _StandIn:
    def __init__(self, container: Any, reduced: Any) -> None:
        self.container, self._reduced = container, reduced

    def __reduce__(self) -> Any:
        return self._reduced


class Pickler(BasePickler):
    shared: Shared
    substituting = False

    def __init__(self, shared: Shared, inline: set[str]) -> None:
        self.shared, self.inline = shared, inline
        self.uses, self.left_out = set(), set()
        self.output = Output(shared, self.substituting)
        # The classes that it has met, with their reducers.
        self.kinds: dict[type, Reducer | None] = {}
        self.met_pandas = False
        self._owned = shared.owners.objects
        self._stand_ins: dict[int, _StandIn | None] = {}
        self._latest: type = object
        self._value: Any = None
        super().__init__(self.output, protocol=5, buffer_callback=self.output.keeps_in_band)

    def pickled(self, value: Any) -> Record:
        """Each call goes on from the memo of the last."""
        self.write(value)
        return self.output.finish()

    def write(self, value: Any) -> None:
        self._value = value
        try:
            with self.shared.watchdog.watching():
                self.dump(value)
        except TypeError as error:
            if not str(error).startswith(("cannot pickle", "no default __reduce__")):
                raise
            live = bool(handles.SOUNDS_LIVE.search(self._latest.__name__))
            raise UnsaveableError.of_class(self._latest, live) from error

    def reducer_override(self, value: Any) -> Any:
        self._latest = kind = type(value)
        if id(value) in self._owned:
            reduced = self.shared.owners.reduce(value, is_variable=value is self._value)
            if reduced is not NotImplemented:
                return reduced
        try:
            reducer = self.kinds[kind]
        except KeyError:
            reducer = self.kinds[kind] = self._meet(kind, value)
        return reducer(self, value) if reducer else NotImplemented

    def memoized(self) -> list[Any]:
        """The objects in its memo, and a few of its own. Copying the memo takes far more memory."""
        if _SHOWS_MEMO:
            self._latest = object
            common = self.shared, self._owned
            held = gc.get_referents(self)
            return [each for each in held if each is not common[0] and each is not common[1]]
        return [entry[1] for entry in self.memo.copy().values()]

    def in_batches(self, items: Any) -> bytes | pickle.PickleBuffer | None:
        """A list or an array, unless it holds more than text and numbers."""
        of = RETAINED.batches.of_list if type(items) is list else RETAINED.batches.of_array
        if (batched := of(items, RETAINED.position(self.inline))) is None:
            return None
        RETAINED.keep(self.inline, batched)
        return self.output.batches(batched)

    def still(self, pickled: Record) -> Still | None:
        """Of the one value that it has just pickled."""
        if self.substituting or self.uses or pickled["buffers"] or not are_plain(self.kinds):
            return None
        own = {id(vars(self)), id(type(self)), *map(id, vars(self).values())} - {id(self._value)}
        memo = [each for each in self.memoized() if id(each) not in own]
        containers = containers_in(memo)
        del memo
        return None if containers is None else Still(self._value, pickled, containers)

    def can_view(self, array: Any) -> bool:
        """Whether to save it as a view of a variable. pandas allows no sharing behind its back."""
        views = self.shared.views
        is_inner_view = array.base is not None and not self.met_pandas
        return (id(array) in views.variables or is_inner_view) and bool(views.owner_of(array))

    def stand_in_for(self, container: Any) -> Any:
        """What to pickle in place of a module's own list, dict or set. None for any other."""
        key = id(container)
        if key not in self._stand_ins:
            if container is self.shared.namespace:
                reduced = getattr, (sys.modules["__main__"], "__dict__")
            elif key in self.shared.owners.containers:
                reduced = self.shared.owners.reduce(container, is_variable=container is self._value)
            else:
                return None
            self._stand_ins[key] = (
                None if reduced is NotImplemented else _StandIn(container, reduced)
            )
        return self._stand_ins[key]

    def holds_a_modules_container(self) -> bool:
        owners, namespace = self.shared.owners, self.shared.namespace
        keys = set(map(id, memo := self.memoized()))
        if id(namespace) in keys:
            return True
        known = keys & owners.containers.keys()
        return bool(known) and any(owners.place_of(each) for each in memo if id(each) in known)

    def _meet(self, kind: type, value: Any) -> Reducer | None:
        if kind not in self.shared.reducers:
            self.shared.reducers[kind] = table.reducer_for(kind, table.FOR_CHECKPOINTS)
            if any(package == "pandas" for package, _ in lineage(kind)):
                self.shared.of_pandas.add(kind)
        self.met_pandas |= kind in self.shared.of_pandas
        if self.shared.on_first:
            self.shared.on_first(value)
        return self.shared.reducers[kind]


class SubstitutingPickler(Pickler):
    """Is shown every object, strings and containers too, and so is several times slower."""

    substituting = True

    def __init__(self, shared: Shared, inline: set[str]) -> None:
        super().__init__(shared, inline)
        self._long_lists: dict[int, _StandIn | None] = {}
        self._constants = {
            id(getattr(sys.modules[module], name)): Call(rebuild.member, module, name)
            for module, name in CONSTANTS
            if hasattr(sys.modules.get(module), name)
        }

    def persistent_id(self, value: Any) -> Any:
        if (kind := type(value)) is str:
            return self._constants.get(id(value)) or self.shared.placeholders.split(value)
        if kind is float:
            return self._constants.get(id(value))
        if kind not in CONTAINERS:
            return None
        return self.stand_in_for(value) or (
            self._long_list(value) if _is_long_list(value) else None
        )

    def memoized(self) -> list[Any]:
        return super().memoized() + [each.container for each in self._long_lists.values() if each]

    def _long_list(self, items: list[Any]) -> _StandIn | None:
        if id(items) not in self._long_lists:
            data = self.in_batches(items)
            reduced = rebuild.long_list, (data,)
            self._long_lists[id(items)] = None if data is None else _StandIn(items, reduced)
        return self._long_lists[id(items)]


def _is_long_list(value: Any) -> bool:
    if type(value) is not list or len(value) < 2 * BATCH:
        return False
    return leaves().issuperset(map(type, value[:: len(value) // 16]))


def _is_mostly_long_lists(value: Any) -> bool:
    """Whether it has such a list, and so little else that the slower pickler costs nothing."""
    parts, found = [value], False
    for part in parts:
        if _is_long_list(part):
            found = True
        elif type(part) in (list, tuple, dict, set):
            if len(parts) + len(part) > _FEW_OTHERS:
                return False
            parts += gc.get_referents(part)
        elif is_from_cells(type(part)) and len(parts) < _FEW_OTHERS:
            parts += gc.get_referents(part)[:_FEW_OTHERS]
    return found


def pickle_alone(shared: Shared, name: str, value: Any) -> tuple[Pickler, Record]:
    pickler = Pickler(shared, {name})
    if not (pickler.stand_in_for(value) or _is_mostly_long_lists(value)):
        try:
            pickler.write(value)
            holds_constant = pickler.output.holds_constant and not is_data(type(value))
            is_short = pickler.output.stream_size < LONG_PICKLE
            if not (is_short and (holds_constant or pickler.holds_a_modules_container())):
                return pickler, pickler.output.finish()
        except PlaceholderFoundError:
            pass
        except Exception:
            if not pickler.holds_a_modules_container():
                raise
    pickler = SubstitutingPickler(shared, {name})
    return pickler, pickler.pickled(value)
