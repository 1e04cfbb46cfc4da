"""The objects that are kept alive from pass to pass, to know them again by their addresses.

They are kept by the variable that holds them too, and so take little memory of their own.
"""

import functools
import re
from collections.abc import Collection
from typing import Any

from ...outside import running
from ..chunks import Record
from ..collector import Collector
from .addresses import are_readable
from .batches import Batched, Batches
from .cutting import Layouts
from .stills import Still

_FREEING = re.compile(r"\bdel\b([^\n#;]*)|\b(\w+) *= *None\b")


class Retained:
    def __init__(self) -> None:
        self._placeholders: object = None
        self._clear()

    def _clear(self) -> None:
        self.batches = Batches()
        self._batched: dict[str, list[Batched]] = {}
        self._fresh: dict[str, list[Batched]] = {}
        self.stills: dict[str, Still] = {}
        # The pickles of groups whose members are all stills, and of each large variable last time.
        self._groups: dict[tuple[str, ...], list[Record]] = {}
        self._streams: dict[str, str] = {}

    def begin(
        self,
        variables: dict[str, Any],
        names: list[str],
        collector: Collector,
        placeholders: object,
    ) -> None:
        """Afterwards, those of `names` that have a still are as it says."""
        if placeholders != self._placeholders:
            self._placeholders = placeholders
            self._clear()
        for name in (self.stills.keys() | self._streams.keys()) - variables.keys():
            self.release(name)
        is_as_it_was = functools.cache(Still.is_as_it_was)
        for name in self.stills.keys() & names:
            still = self.stills[name]
            is_bound = variables[name] is still.value and collector.has(still.pickled["stream"])
            if not (is_bound and is_as_it_was(still)):
                self._drop_still(name)
        self._fresh = {name: [] for name in names}

    def end(self, variables: Collection[str]) -> None:
        kept = (self._batched | self._fresh).items()
        self._batched = {name: each for name, each in kept if each and name in variables}
        self._fresh, self.batches.layouts = {}, Layouts()
        for of_variable in self._batched.values():
            for position, batched in enumerate(of_variable):
                if layout := batched.layout:
                    self.batches.layouts.add(
                        layout, sum(piece.length for piece in layout), position
                    )

    def position(self, names: Collection[str]) -> int:
        return len(self._fresh.get(min(names), ()))

    def keep(self, names: Collection[str], batched: Batched) -> None:
        if len(names) == 1 and batched.layout:
            self._fresh.get(min(names), []).append(batched)

    def is_worth_a_still(self, name: str, pickled: Record) -> bool:
        """Not while it changes with every pass, or a thread could change it after its pickling."""
        stream = pickled["stream"]["chunks"]
        is_settled = self._streams.get(name, stream) == stream
        self._streams[name] = stream
        return (
            is_settled
            and name.isidentifier()
            and are_readable()
            and not running.is_anything_running()
        )

    def group(self, names: list[str], collector: Collector) -> list[Record] | None:
        parts = self._groups.get(tuple(names))
        return parts if parts and all(collector.has(part["stream"]) for part in parts) else None

    def keep_group(self, names: list[str], parts: list[Record]) -> None:
        self._groups = {
            key: each for key, each in self._groups.items() if set(key).isdisjoint(names)
        }
        self._groups[tuple(names)] = parts

    def release(self, name: str) -> None:
        self._drop_still(name)
        self._batched.pop(name, None)
        self._streams.pop(name, None)

    def before_cell(self, info: Any) -> None:
        """A cell that frees a variable to make room must get that room at once."""
        if self.stills or self._batched:
            for words in _FREEING.findall(info.raw_cell or ""):
                for name in re.findall(r"\w+", " ".join(words)):
                    self.release(name)

    def _drop_still(self, name: str) -> None:
        if self.stills.pop(name, None):
            self._groups = {key: each for key, each in self._groups.items() if name not in key}


RETAINED = Retained()
