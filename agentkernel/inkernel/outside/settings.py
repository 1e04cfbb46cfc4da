"""The settings of imported libraries, as far as they differ from what the imports left."""

import importlib
import sys
from collections.abc import Iterator
from typing import Any

from .. import adapters
from ..adapters import Adapter, Values
from ..describe import describe_error, one_line
from ..state.watchdog import HungError, Watchdog
from .entries import Entries, Entry, Loss, Place, is_class, is_constant

_LONGEST_KEY = 200


class Settings:
    def __init__(self) -> None:
        # By name: the adapters in use, and what each read after its library's import.
        self._adapters: dict[str, Adapter] = {}
        self._imported: dict[str, Values] = {}
        self._before_import: dict[str, Values] = {}
        self._registered_before: set[str] = set()
        self._by_imports: set[str] = set()
        self._hung: list[Adapter] = []

    def module_loaded(self, module: str) -> None:
        for adapter in adapters.for_module(module):
            if adapter.name not in self._adapters:
                self._adapters[adapter.name] = adapter
                if adapter.prepare:
                    adapter.prepare()
                self._imported[adapter.name] = {}
                self._imported |= self._snapshot([adapter])

    def begin(self) -> None:
        self._imported |= self._snapshot(list(self._adapters.values()))

    def import_begins(self) -> None:
        self._before_import = self._snapshot(list(self._adapters.values()))
        self._registered_before = set(adapters.registered)

    def absorb(self) -> bool:
        """Put what changed since `import_begins` down to the import, and say if anything did."""
        self._by_imports |= adapters.registered.keys() - self._registered_before
        changed = False
        for name, now in self._snapshot(list(self._adapters.values())).items():
            imported = self._imported[name]
            before = self._before_import.get(name, imported)
            for key, value in _differing(before, now).items():
                changed = True
                # One that the user had set stays theirs.
                if _is_same(before.get(key), imported.get(key)):
                    imported[key] = value
        return changed

    def entries(self) -> Entries:
        # An adapter that an import registers is registered by the next import too.
        entries: Entries = {
            f"the adapter for the {name}": Entry(
                "adapter", (name, each.module), (each.read, each.write)
            )
            for name, each in adapters.registered.items()
            if name not in self._by_imports
        }
        for adapter in self._in_use():
            try:
                changes = self._changes(adapter)
            except (Exception, SystemExit) as error:
                reason = f"its adapter failed: {describe_error(error)}"
                entries[f"the {adapter.name}"] = Loss(reason)
                continue
            if changes:
                entries |= _split(adapter, changes)
        return entries

    def rewinds(self, place: Place) -> bool:
        """Whether `reset` and `write` can bring an adapter's settings to any earlier state."""
        adapter = self._adapters.get(place[0])
        if not (adapter and adapter.rewinds):
            return False
        imported = self._imported[adapter.name]
        return adapter.whole or self._changes(adapter).keys() <= imported.keys()

    def reset(self, place: Place, keys: Values) -> None:
        imported = self._imported[place[0]]
        self._adapters[place[0]].write(
            _copied({key: imported[key] for key in keys if key in imported})
        )

    def write(self, place: Place, values: Values) -> None:
        name, module = place
        importlib.import_module(module)
        adapter = adapters.registered.get(name) or self._adapters.get(name)
        if adapter is None:
            raise LookupError("its adapter is no longer registered")
        adapter.write(values)

    def _in_use(self) -> Iterator[Adapter]:
        yield from (
            each for name, each in self._adapters.items() if name not in adapters.registered
        )
        yield from (each for each in adapters.registered.values() if each.module in sys.modules)

    def _changes(self, adapter: Adapter) -> Values:
        if adapter.name not in adapters.registered:
            return _differing(self._imported[adapter.name], adapter.read())
        if not any(hung is adapter for hung in self._hung):
            try:
                with Watchdog(False) as watchdog, watchdog.watching():
                    return dict(adapter.read())
            except HungError:
                self._hung.append(adapter)
        raise TimeoutError("reading the settings did not end")

    @staticmethod
    def _snapshot(some: list[Adapter]) -> dict[str, Values]:
        taken = {}
        for adapter in some:
            try:
                taken[adapter.name] = {} if adapter.whole else _copied(adapter.read())
            except Exception:  # The next save names it, if it still fails.
                continue
        return taken


def _split(adapter: Adapter, changes: Values) -> Entries:
    """An object gets an entry of its own, so that its failure costs no other setting."""
    place, entries = (adapter.name, adapter.module), Entries()
    if adapter.name in adapters.registered:
        return {f"the {adapter.name}": Entry("settings", place, changes)}
    if plain := {key: value for key, value in changes.items() if _is_plain_data(key, value)}:
        entries[f"the {adapter.name}"] = Entry("settings", place, plain)
    for key, value in changes.items():
        if key not in plain:
            name = f"{one_line(_shown(key), _LONGEST_KEY)} in the {adapter.name}"
            is_loss = type(value) is Loss
            entries[name] = value if is_loss else Entry("settings", place, {key: value})
    return entries


def _is_plain_data(key: Any, value: Any) -> bool:
    return is_constant(key) and is_constant(tuple(value) if type(value) is list else value)


def _shown(key: Any) -> str:
    if type(key) is tuple:
        return " ".join(map(_shown, key))
    return f"{key.__module__}.{key.__qualname__}" if is_class(key) else str(key)


def _copied(values: Values) -> Values:
    """A list may be changed where it lies, as by `rcParams["font.serif"].insert(0, …)`."""
    return {k: v.copy() if type(v) in (list, dict, set) else v for k, v in values.items()}


def _differing(old: Values, new: Values) -> Values:
    """A key that is gone has the value None."""
    if _is_same(old, new):
        return {}
    changes = {k: v for k, v in new.items() if k not in old or not _is_same(old[k], v)}
    return changes | {key: None for key in old if key not in new and old[key] is not None}


def _is_same(a: Any, b: Any) -> bool:
    try:
        return a is b or (type(a) is type(b) and bool(a == b))
    except Exception:  # Arrays have no one answer.
        return False
