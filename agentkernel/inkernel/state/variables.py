"""The kernel's variables across saves and restores, and the entries that are saved with them."""

from dataclasses import dataclass, field
from typing import Any

from .. import runtime
from ..describe import session_variables
from ..outside.entries import Entries
from .chunks import Record, names_in
from .entries import Values, is_entry
from .loading import Loader, Steps
from .pickling import Shared
from .source import Source
from .survey import Hung, Records, Survey, binding_of, is_partial
from .unchanged.retained import RETAINED

_UNTRUSTED = "it was saved elsewhere, and loading it needs isolation or the trust_stored setting"


def _only(records: Records, names: set[str]) -> Records:
    return Records(
        {name: record for name, record in records.variables.items() if name in names},
        {key: group for key, group in records.groups.items() if names.issuperset(group["names"])},
    )


@dataclass
class Variables:
    # What could not be loaded. Later checkpoints keep it, for a kernel that can.
    _carried: Records = field(default_factory=Records)
    # A loaded value often pickles to other bytes than it came from. Here are both, by name and by
    # a group's members, so that a value that still pickles that way keeps its stored record.
    _loaded: dict[str | frozenset[str], tuple[Record, Record]] = field(default_factory=dict)
    _hung: Hung = field(default_factory=dict)
    _sizes: dict[str, int] = field(default_factory=dict)
    _values: Values = field(default_factory=Values)
    # What the restore in progress has loaded, until `finish_restoring`.
    _arrived: Records = field(default_factory=Records)

    def survey(self, shared: Shared, entries: Entries) -> Records:
        present = session_variables() | self._values.of(entries)
        if self._hung:
            bindings = set(map(binding_of, present.values()))
            self._hung = {key: held for key, held in self._hung.items() if key in bindings}
        found = Survey(shared, present, self._hung).run(list(present), self._sizes)
        self._values.sift(found, entries)
        self._sizes = found.sizes()
        self._carried = _only(self._carried, self._carried.variables.keys() - present.keys())
        records = Records(dict(self._carried.variables), dict(self._carried.groups))
        for name, record in found.variables.items():
            records.variables[name] = self._as_stored(name, record)
        for group in found.groups.values():
            group = self._as_stored(frozenset(group["names"]), group)
            records.groups[group["names"][0]] = group
        return records

    def without_carried(self, records: Records) -> dict[str, Record]:
        """What failed to load was named then, and a pause cannot lose it again."""
        return {n: v for n, v in records.variables.items() if n not in self._carried.variables}

    def forget(self, chunks: set[str]) -> None:
        """Stop standing in stored records for values, where the store has lost part of them."""
        self._loaded = {
            key: pair for key, pair in self._loaded.items() if chunks.isdisjoint(names_in(pair[1]))
        }

    def differing(self, now: Records, target: Records) -> set[str]:
        """The variables of `target` that the kernel does not have as they are there."""
        had, wanted = now.groups_by_member(), target.groups_by_member()
        stale = {
            name
            for name, record in target.variables.items()
            if name in self._carried.variables
            or is_partial(record)
            or now.variables.get(name, {}).get("value") != record["value"]
            or had.get(name) != wanted.get(name)
        }
        # An instance must not stay behind with a class that is replaced, nor a view with its array.
        while more := {
            name
            for name, record in target.variables.items()
            if name not in stale
            and not stale.isdisjoint([*record["uses"], *wanted.get(name, {}).get("names", ())])
        }:
            stale |= more
        return stale

    def restore(
        self,
        shared: Shared,
        target: Records,
        stale: set[str],
        source: Source | None,
        skip: dict[str, str],
    ) -> Steps[tuple[dict[str, str], dict[str, Any]]]:
        """Load `stale` and drop what `target` lacks. Without `source`, unpickle nothing.

        Returns what is lost, and the entries that are still to be put back.
        """
        saved = {name for name, record in target.variables.items() if record["value"]}
        lost = self._clear(target, saved - stale)
        wanted, self._sizes = _only(target, saved & stale), target.sizes()
        loaded: dict[str, Any] = {}
        if source is None:
            failed = dict.fromkeys(wanted.variables, _UNTRUSTED)
        else:
            loader = Loader(wanted, session_variables(), source, shared.watchdog)
            yield from loader.load_all(skip)
            loaded, failed = loader.values, loader.lost
        shared.namespace.update({name: v for name, v in loaded.items() if not is_entry(name)})
        self._arrived, self._carried = _only(wanted, set(loaded)), _only(wanted, set(failed))
        if source is None:
            # The restore that loads them is the one to name what was never saved.
            self._carried.variables |= {name: target.variables[name] for name in lost}
        in_part = {n: v["reason"] for n, v in wanted.variables.items() if is_partial(v)}
        return in_part | lost | failed, {n: value for n, value in loaded.items() if is_entry(n)}

    def finish_restoring(self, shared: Shared, entries: Entries, source: Source) -> None:
        for buffer in source.buffers:
            shared.collector.assume(*buffer)
        stored, self._arrived = self._arrived, Records()
        present = session_variables() | self._values.of(entries)
        names = [name for name in stored.variables if name in present]
        again = Survey(shared, present, self._hung).run(names, self._sizes)
        for name, record in again.variables.items():
            if record["value"]:
                self._loaded[name] = record, stored.variables[name]
        groups = {frozenset(group["names"]): group for group in stored.groups.values()}
        for group in again.groups.values():
            if (members := frozenset(group["names"])) in groups:
                self._loaded[members] = group, groups[members]

    def chunks_never_sent(self) -> set[str]:
        """Those of loaded values pickled anew. A save gives the stored records in their place."""
        return set(names_in([pickled for pickled, _ in self._loaded.values()]))

    def _clear(self, target: Records, unchanged: set[str]) -> dict[str, str]:
        """Remove all else, but for an unsaved value that is the very one that `target` saw."""
        lost = {name: v["reason"] for name, v in target.variables.items() if not v["value"]}
        for name, value in session_variables().items():
            if name in lost and target.variables[name]["binding"] == binding_of(value):
                lost[name] += ", so it was left as it is now"
            elif name not in unchanged:
                del runtime.current().namespace[name]
                RETAINED.release(name)
        self._loaded = {
            key: pair
            for key, pair in self._loaded.items()
            if unchanged.issuperset([key] if isinstance(key, str) else key)
        }
        return lost

    def _as_stored(self, key: str | frozenset[str], record: Record) -> Record:
        pickled, stored = self._loaded.get(key, (None, record))
        if pickled != record:
            return record
        # What did not come back is no longer there to be lost.
        return stored | {"reason": record["reason"]} if "reason" in record else stored
