"""Unpickle variables, each when it is first needed, so that one failure costs one variable."""

from collections import Counter
from collections.abc import Generator
from contextlib import suppress
from typing import Any, TypeVar

from .. import runtime
from . import rebuild
from .building.libraries import AFTERWARDS
from .chunks import Record
from .reasons import reason_for
from .source import Source
from .survey import Records
from .unpickling import Unpickler
from .watchdog import HungError, Watchdog

T = TypeVar("T")
# Work that yields a name before each step that could end the kernel, and returns a `T`.
Steps = Generator[str, None, T]

# A class that registers itself with its base is entered twice before it exists.
_MOST_ENTRIES = 2


class LoadError(Exception):
    pass


def run_through(steps: Steps[T]) -> T:
    try:
        while True:
            next(steps)
    except StopIteration as done:
        result: T = done.value
        return result


class Loader:
    """Loads `wanted`. Other variables that those refer to are taken from `kept`."""

    def __init__(
        self,
        wanted: Records,
        kept: dict[str, Any],
        source: Source,
        watchdog: Watchdog,
    ) -> None:
        self._records, self._kept = wanted.variables, kept
        self._source, self._watchdog = source, watchdog
        self._groups = wanted.groups_by_member()
        self._entered = Counter[str]()
        # The global for lack of which the last attempt failed.
        self._missing: str | None = None
        self.begun: dict[str, Any] = {}
        self.values: dict[str, Any] = {}
        self.lost: dict[str, str] = {}

    def load_all(self, skip: dict[str, str]) -> Steps[None]:
        """Those in `skip` are lost, for the reasons given there."""
        self.lost = {name: why for name, why in skip.items() if name in self._records}
        seen: set[str] = set()
        for name in self._records:
            yield from self._load_in_order(name, seen)
        while AFTERWARDS:
            # It fails only for lack of a class that is named as lost.
            with suppress(Exception):
                AFTERWARDS.pop()()

    def value_of(self, name: str) -> Any:
        if name in self._groups:
            run_through(self._load_group(self._groups[name]))
        if name not in self.values and name not in self.lost and name in self._records:
            if name in self.begun and self._entered.total():
                return self.begun[name]
            if self._entered[name] < _MOST_ENTRIES:
                self._load_alone(name)
        for place in (self.values, self._kept):
            if name in place:
                return place[name]
        raise LoadError(f"it needs {name}, which could not be restored")

    def _load_in_order(self, name: str, seen: set[str]) -> Steps[None]:
        """What a variable uses is loaded first, in steps that bear their own names."""
        if name in seen or name not in self._records:
            return
        members = self._groups[name]["names"] if name in self._groups else [name]
        seen.update(members)
        for member in members:
            for used in self._records[member]["uses"]:
                yield from self._load_in_order(used, seen)
        if name in self._groups:
            yield from self._load_group(self._groups[name])
        for member in members:
            if member not in self.values and member not in self.lost:
                yield member
                with suppress(LoadError):
                    self.value_of(member)

    def _load_group(self, group: Record) -> Steps[None]:
        """From the first member that fails, the rest are left to load alone."""
        for name in group["names"]:
            self._groups.pop(name, None)
        unpickler = Unpickler(self._source, self._watchdog)
        unfinished = set(group["names"]).difference(self.begun)
        for name, part in zip(group["names"], group["parts"], strict=True):
            yield name
            if name in self.lost or self._attempt(name, unpickler, part):
                missing = None if name in self.lost else self._missing
                if missing and missing not in group["names"] and self._supply(missing):
                    for other in unfinished:
                        self.begun.pop(other, None)
                        self._drop(other)
                    yield from self._load_group(group)
                for other in unfinished.difference(self.values):
                    self.begun.pop(other, None)
                return

    def _load_alone(self, name: str) -> None:
        unpickler = Unpickler(self._source, self._watchdog)
        if reason := self._attempt(name, unpickler, self._records[name]["value"]):
            if self._missing and self._missing != name and self._supply(self._missing):
                self.begun.pop(name, None)
                return self._load_alone(name)
            self.lost[name] = reason
            self._drop(name)
        return None

    def _drop(self, name: str) -> None:
        if name in self.values:
            del self.values[name]
            runtime.current().namespace.pop(name, None)

    def _supply(self, name: str) -> bool:
        """Load a global that a `__setstate__` or a `__hash__` from a cell turned out to need."""
        namespace = runtime.current().namespace
        if name in namespace or name not in self._records:
            return False
        with suppress(LoadError):
            self.value_of(name)
        return name in namespace

    def _attempt(self, name: str, unpickler: Unpickler, pickled: Record) -> str | None:
        self._entered[name] += 1
        token = rebuild.scope.set(self)
        try:
            self.values[name] = unpickler.value_of(pickled)
            if name.isidentifier():
                runtime.current().namespace[name] = self.values[name]
        except HungError:
            self._missing = None
            return "loading it hung"
        except BaseException as error:
            self._missing = error.name if isinstance(error, NameError) else None
            return reason_for(error)
        finally:
            rebuild.scope.reset(token)
            self._entered[name] -= 1
        return None
