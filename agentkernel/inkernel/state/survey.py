"""Turn variables into records: each pickled alone, and those that share objects also together."""

import functools
import secrets
import types
import typing
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..describe import describe
from ..outside import running
from ..outside.project import CACHED
from ..outside.tracking import outside
from .chunks import Record
from .output import LONG_PICKLE, PlaceholderFoundError
from .owners import OWNERS
from .pickling import (
    Pickler,
    Shared,
    SubstitutingPickler,
    pickle_alone,
)
from .reasons import reason_for
from .reducers import UnsaveableError, is_importable
from .reducers.handles import Closing, is_closed
from .sharing import Sharing
from .trials import TRIALS, is_sound
from .unchanged.retained import RETAINED
from .unchanged.stills import Still
from .views import Views
from .watchdog import HungError

_DEFINITIONS: tuple[type, ...] = (type, types.FunctionType, CACHED)
_DEFINITIONS += (typing.TypeVar, typing.ParamSpec, typing.TypeVarTuple)
_BYTES_PER_ITEM = 10
_REST_IS_KEPT = "; the rest is kept"
_THIS_PROCESS = secrets.token_hex(4)

# By binding: why a value is not tried again, and the value, so that no other gets its `id`.
Hung = dict[str, tuple[str, Any]]


@dataclass
class Records:
    variables: dict[str, Record] = field(default_factory=dict)
    # Each under the name of its first member.
    groups: dict[str, Record] = field(default_factory=dict)

    def groups_by_member(self) -> dict[str, Record]:
        return {name: group for group in self.groups.values() for name in group["names"]}

    def sizes(self) -> dict[str, int]:
        return {n: v["value"]["stream"]["size"] for n, v in self.variables.items() if v["value"]}


def is_partial(record: Record) -> bool:
    return bool(record["reason"].endswith(_REST_IS_KEPT))


def binding_of(value: Any) -> str:
    return f"{_THIS_PROCESS}-{id(value):x}"


def _is_defined_as(name: str, value: Any) -> bool:
    if not issubclass(type(value), _DEFINITIONS):
        return False
    try:
        return value.__name__ == name and not is_importable(value)
    except Exception:  # A metaclass may do anything.
        return False


class Survey:
    """One pass over the variables."""

    def __init__(self, shared: Shared, variables: dict[str, Any], hung: Hung) -> None:
        self._shared, self._variables, self._hung = shared, variables, hung
        shared.views, shared.owners = Views(variables), OWNERS
        shared.assigned = outside.assignments.names
        OWNERS.refresh()
        shared.definitions = {
            id(value): name for name, value in variables.items() if _is_defined_as(name, value)
        }
        self._records: dict[str, Record] = {}
        # The variables that are known to be as they were, and so are not pickled.
        self._stills: dict[str, Still] = {}
        self._substituting: set[str] = set()
        # The pickler with the most work done, for its group to go on from.
        self._longest: tuple[int, str, Pickler] | None = None
        self._sharing = Sharing(shared.definitions, OWNERS)
        # The variables that hold a class which may not load, and those that hold pandas' objects.
        self._unproven: set[str] = set()
        self._with_pandas: set[str] = set()
        self._is_sound: Callable[[Any], bool] = functools.cache(is_sound)

    def run(self, names: list[str], sizes: dict[str, int]) -> Records:
        """`sizes` are those of earlier pickles. They only save time."""
        shared = self._shared
        RETAINED.begin(self._variables, names, shared.collector, shared.placeholders.identity)
        self._stills = {
            name: still
            for name, still in RETAINED.stills.items()
            if name in names and still.pickled["stream"]["size"] <= shared.limit
        }
        last = [] if self._stills else self._names_of_largest(names, sizes)
        TRIALS.begin(self._variables)
        try:
            while names:
                self._pickle_each(sorted(set(names).difference(last)), is_last=False)
                self._pickle_each(sorted(set(names).intersection(last)), is_last=True)
                names = self._stop_referring_to_unsaved() + self._find_views_of_inner_arrays()
            self._note_what_will_not_load()
            self._sharing.add_stills(self._stills)
            return Records(self._records, self._groups())
        finally:
            TRIALS.end()
            RETAINED.end(self._variables)

    def _groups(self) -> dict[str, Record]:
        groups = {}
        for members in self._sharing.groups():
            saved = [name for name in members if self._records[name]["value"]]
            saved.sort(key=lambda name: (-self._records[name]["value"]["stream"]["size"], name))
            if len(saved) > 1 and (parts := self._parts_of(saved)):
                groups[saved[0]] = {"names": saved, "parts": parts}
        return groups

    def _parts_of(self, names: list[str]) -> list[Record] | None:
        """A group's pickles, reused while its members are unchanged.

        Large groups are common: a loop over a list leaves its last item in a variable.
        """
        if parts := RETAINED.group(names, self._shared.collector):
            return parts
        parts = self._pickle_together(names)
        is_large = not RETAINED.stills.keys().isdisjoint(names)
        if (
            parts
            and is_large
            and not running.is_anything_running()
            and all(map(self._has_still, names))
        ):
            RETAINED.keep_group(names, parts)
        return parts

    def _has_still(self, name: str) -> bool:
        value, pickled = self._variables[name], self._records[name]["value"]
        known = RETAINED.stills.values()
        still = next((each for each in known if each.value is value), None)
        if not still and pickled["stream"]["size"] < LONG_PICKLE:
            pickler, pickled = pickle_alone(self._shared, name, value)
            still = pickler.still(pickled)
        if still and name.isidentifier():
            RETAINED.stills[name] = still
        return name in RETAINED.stills

    def _names_of_largest(self, names: list[str], sizes: dict[str, int]) -> list[str]:
        def likely_size(name: str) -> int:
            value = self._variables[name]
            items = len(value) if type(value) in (list, dict, set, tuple) else 0
            return max(sizes.get(name, 0), items * _BYTES_PER_ITEM)

        largest = max(names, key=likely_size, default="")
        return [name for name in names if self._variables[name] is self._variables[largest]]

    def _pickle_each(self, names: list[str], is_last: bool) -> None:
        first_names: dict[int, str] = {}
        for name in names:
            value = self._variables[name]
            first = first_names.setdefault(id(value), name)
            if first == name or id(value) in self._shared.definitions:
                self._records[name] = self._record(name, value, is_last)
            else:
                self._records[name] = self._records[first]
                if self._records[name]["value"]:
                    self._sharing.add_alias(name, first, value)

    def _record(self, name: str, value: Any, is_last: bool) -> Record:
        record: Record = {"description": describe(value), "value": None, "uses": []}
        record |= {"reason": "", "live": False, "binding": ""}
        binding = binding_of(value)
        if binding in self._hung:
            return record | {"reason": self._hung[binding][0], "binding": binding}
        if name in self._stills:
            return record | {"value": self._stills[name].pickled}
        counts = self._sharing.reference_counts() if is_last else []
        try:
            pickler, pickled = self._pickle(name, value)
        except BaseException as error:
            reason = self._shared.placeholders.masked(reason_for(error))
            if isinstance(error, HungError):
                self._hung[binding] = reason, value
            live = isinstance(error, UnsaveableError) and error.live
            return record | {"reason": reason, "live": live, "binding": binding}
        is_long = pickled["stream"]["size"] >= LONG_PICKLE
        if is_last and is_long:
            self._sharing.add_last(name, counts)
        else:
            self._sharing.add(name, pickler)
        if (
            is_long
            and RETAINED.is_worth_a_still(name, pickled)
            and (still := pickler.still(pickled))
        ):
            RETAINED.stills[name] = still
        if pickler.substituting:
            self._substituting.add(name)
        if not self._longest or pickled["stream"]["size"] > self._longest[0]:
            self._longest = pickled["stream"]["size"], name, pickler
        if pickler.met_pandas:
            self._with_pandas.add(name)
        if parts := " and ".join(sorted(pickler.left_out)):
            record["reason"] = f"only {parts}{_REST_IS_KEPT}"
        return record | {"value": pickled, "uses": sorted(pickler.uses)}

    def _pickle(self, name: str, value: Any) -> tuple[Pickler, Record]:
        def vet(sample: Any) -> None:
            if not self._is_sound(type(sample)):
                self._unproven.add(name)
                TRIALS.before_pickling(self._shared, name, value, sample)

        self._shared.on_first = vet
        try:
            return pickle_alone(self._shared, name, value)
        except Exception:
            if not is_closed(value):
                raise
            return pickle_alone(self._shared, name, Closing(value))
        finally:
            self._shared.on_first = None

    def _note_what_will_not_load(self) -> None:
        """Its pickle is stored even so, in case a new kernel fares better than the trial."""
        pickles = {name: self._records[name]["value"] for name in sorted(self._unproven)}
        streams = {name: pickled["stream"] for name, pickled in pickles.items() if pickled}
        for name, why in TRIALS.after_pickling(self._shared, self._variables, streams).items():
            self._records[name]["reason"] = self._shared.placeholders.masked(why)

    def _find_views_of_inner_arrays(self) -> list[str]:
        """Returns the variables to pickle again, now with the arrays that they are views of."""
        held = (each for each in self._sharing.arrays() if each[1] not in self._with_pandas)
        saved = {name: self._variables[name] for name, v in self._records.items() if v["value"]}
        return self._shared.views.find_inner(saved, held)

    def _stop_referring_to_unsaved(self) -> list[str]:
        """Returns the variables that did, which must now hold their own copy or fail too."""
        unsaved = {name for name, record in self._records.items() if not record["value"]}
        shared = self._shared
        shared.definitions = {k: v for k, v in shared.definitions.items() if v not in unsaved}
        shared.views.forget(unsaved)
        again = [name for name, done in self._records.items() if unsaved.intersection(done["uses"])]
        shared.unsaved = unsaved
        if again:
            self._longest = None
        return again

    def _pickle_together(self, names: list[str]) -> list[Record] | None:
        kind = SubstitutingPickler if self._substituting.intersection(names) else Pickler
        pickler, parts = kind(self._shared, set(names)), []
        if self._longest:
            _, first, begun = self._longest
            if first == names[0] and type(begun) is kind and begun.uses.isdisjoint(names):
                pickler, parts = begun, [self._records[first]["value"]]
                pickler.inline = set(names)
        try:
            return parts + [pickler.pickled(self._variables[name]) for name in names[len(parts) :]]
        except (Exception, HungError, PlaceholderFoundError):
            # Each member has its own pickle, so only what they share is lost.
            return None
