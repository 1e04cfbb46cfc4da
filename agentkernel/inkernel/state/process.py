"""What cells change outside variables: environment, folder, search path, imports and seeds.

Each part is pickled under its own name, and only where it differs from what the host provides.
"""

import importlib
import itertools
import os
import pickle
import random
import sys
import types
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from .. import packages, runtime
from ..outside.tracking import outside
from .chunks import Record, names_in
from .loading import Steps
from .pickling import Shared, pickle_alone
from .reasons import reason_for
from .source import Source
from .unpickling import Unpickler
from .watchdog import HungError

_FOLDER = "working directory"
_SEARCH_PATH = "module search path"
_MODULES = "imported modules"
_IMPORTS = "order of imports"
_LASTING = "list of libraries"
_SOURCES = "list of the project's modules"
_ASSIGNED = "list of assigned attributes"
_WRITING = "list of files being written"
_SEED = "random seed"
_NUMPY_SEED = "numpy seed"
_VARIABLE = "environment variable "
# Only a new kernel can be given other values of these.
_FIXED = (_LASTING, _SOURCES, _WRITING)


def bound_packages() -> set[str]:
    values = list(runtime.current().namespace.values())
    modules = (value for value in values if type(value) is types.ModuleType)
    return {getattr(module, "__name__", "").partition(".")[0] for module in modules}


class Process:
    def __init__(self) -> None:
        self._last: dict[str, tuple[Any, Record]] = {}
        self._carried: dict[str, Record] = {}
        self._modules: list[str] = []
        self._modules_seen: object = None
        self._environ_seen: object = None
        self._variables: set[str] = set()
        self._is_unloaded = False
        # After a restore: the project's modules that have other code now, and their files.
        self.edited: dict[str, str] = {}
        # The imports that failed and that no variable may account for, and why.
        self.failed: dict[str, str] = {}

    def survey(self, shared: Shared, writing: Iterable[str]) -> dict[str, Record]:
        if self._is_unloaded:
            return dict(self._carried)
        last, self._last = self._last, {}
        for part, value in self._parts(writing).items():
            is_same = part in last and last[part][0] == value
            self._last[part] = (
                last[part] if is_same else (value, pickle_alone(shared, "", value)[1])
            )
            self._carried.pop(part, None)
        return self._carried | {part: record for part, (_, record) in self._last.items()}

    def can_rewind(self, shared: Shared, writing: Iterable[str], target: dict[str, Record]) -> bool:
        now = self.survey(shared, writing)
        # The survey sent nothing, so its records must not pass for stored ones.
        self._last = {}
        return all(now.get(part) == target.get(part) for part in _FIXED)

    def forget(self, chunks: set[str]) -> None:
        self._last = {k: v for k, v in self._last.items() if chunks.isdisjoint(names_in(v[1]))}

    def restore(
        self,
        shared: Shared,
        records: dict[str, Record],
        source: Source | None,
        skip: dict[str, str],
    ) -> Steps[list[str]]:
        """Set up what loading variables depends on. Returns notes on failures."""
        self._last, self._carried, self._modules_seen = {}, dict(records), None
        self._is_unloaded = source is None
        notes = []
        for part, record in records.items():
            try:
                if source:
                    self._last[part] = Unpickler(source, shared.watchdog).value_of(record), record
                    del self._carried[part]
            except Exception as error:
                notes.append(f"The {part} was not restored: {reason_for(error)}.")
        values = {part: value for part, (value, _) in self._last.items()}
        _set_environment(values)
        _set_search_path(values)
        packages.notice_changes()
        # A cell may have imported from the folder that it started in, and then left it.
        sys.path.append(str(runtime.current().start))
        notes += _enter(values.get(_FOLDER))
        self._modules = list(values.get(_MODULES, ()))
        with outside.replaying():
            notes += yield from self._import(shared, values, skip)
        self.edited = outside.project.edited_since(dict(values.get(_SOURCES, ())))
        return list(dict.fromkeys(notes))

    def _import(
        self, shared: Shared, values: dict[str, Any], skip: dict[str, str]
    ) -> Steps[list[str]]:
        asked, sources = dict(values.get(_IMPORTS, ())), dict(values.get(_SOURCES, ()))
        notes, failed = [], {}
        every = dict.fromkeys([*asked, *sources, *self._modules])
        for package, modules in itertools.groupby(every, lambda name: name.partition(".")[0]):
            if (step := f"the modules of {package}") in skip:
                notes.append(f"The modules of {package} were not imported: {skip[step]}.")
                continue
            yield step
            for module in modules:
                try:
                    with shared.watchdog.watching():
                        importlib.import_module(module)
                except (Exception, SystemExit, HungError) as error:
                    failed[module] = reason_for(error)
        # What a library imported for itself stays in this kernel, and so belongs in the next.
        unasked = {name: False for name, by_user in outside.imports.items() if not by_user}
        outside.imports = {
            n: by_user for n, by_user in (asked | unasked).items() if n not in failed
        }
        outside.lasting = dict.fromkeys(n for n in values.get(_LASTING, ()) if n not in failed)
        outside.assignments.names.clear()
        outside.assignments.names.update(values.get(_ASSIGNED, ()), outside.project.assigned)
        self.failed = {n: why for n, why in failed.items() if n in values.get(_LASTING, ())}
        return notes

    def finish_restoring(self) -> None:
        """Last of all, as imports and loading may draw random numbers and set variables."""
        _set_environment({part: value for part, (value, _) in self._last.items()})
        with suppress(ValueError):
            sys.path.pop(-1 - sys.path[::-1].index(str(runtime.current().start)))
        if "matplotlib.figure" in sys.modules and _IMPORTS not in self._last:
            # Early checkpoints do not say if the backend, which has figures shown, was loaded.
            with suppress(ImportError):
                importlib.import_module("matplotlib_inline.backend_inline")
        if _SEED in self._last:
            random.setstate(self._last[_SEED][0])
        if _NUMPY_SEED in self._last:
            with suppress(ImportError, ValueError):
                state = pickle.loads(self._last[_NUMPY_SEED][0])
                importlib.import_module("numpy.random").set_state(state)

    def _parts(self, writing: Iterable[str]) -> dict[str, Any]:
        here = runtime.current()
        parts: dict[str, Any] = {_SEED: random.getstate()}
        if numpy_random := sys.modules.get("numpy.random"):
            parts[_NUMPY_SEED] = pickle.dumps(numpy_random.get_state(legacy=False), 4)
        with suppress(FileNotFoundError):
            if (folder := Path.cwd()) != here.start:
                # By way of the work folder, so that it follows a project that moves.
                if folder.is_relative_to(here.top):
                    folder = here.workspace / folder.relative_to(here.top)
                parts[_FOLDER] = str(folder)
        if sys.path != here.baseline_path:
            parts[_SEARCH_PATH] = _added_paths(here.baseline_path)
        if modules := self._submodules():
            parts[_MODULES] = modules
        lists = {
            _IMPORTS: list(outside.imports.items()),
            _LASTING: sorted(outside.lasting),
            _SOURCES: sorted(outside.project.sources.items()),
            _ASSIGNED: sorted(outside.assignments.names),
            _WRITING: sorted(writing),
        }
        parts |= {part: items for part, items in lists.items() if items}
        for name in sorted(self._changed_variables() - here.secrets):
            if name.isprintable():
                parts[_VARIABLE + name] = os.environ.get(name)
        return parts

    def _changed_variables(self) -> set[str]:
        """Decoding the whole environment is slow, so its bytes are compared first."""
        now = getattr(os.environ, "_data", None), runtime.current().baseline_environ
        if now[0] is None or now != self._environ_seen:
            self._environ_seen = now[0] and dict(now[0]), dict(now[1])
            self._variables = {name for name, _ in os.environ.items() ^ now[1].items()}
        return self._variables

    def _submodules(self) -> list[str]:
        """After `import xml.dom`, the variable is `xml`, and importing that alone is not enough."""
        bound = bound_packages()
        if self._modules_seen != (len(sys.modules), bound):
            self._modules_seen = len(sys.modules), bound
            public = (name for name in list(sys.modules) if "." in name and "._" not in name)
            every = dict.fromkeys([*self._modules, *public])
            self._modules = [name for name in every if name.partition(".")[0] in bound]
        return self._modules


def _added_paths(baseline: list[str]) -> tuple[list[str], list[str]]:
    paths = [str(path) for path in sys.path]
    # A cell's own `insert(0, "")` repeats an entry of the baseline, so one with a name marks it.
    first = next((at for at, path in enumerate(paths) if path and path in baseline), len(paths))
    before, after = paths[:first], paths[first:]
    return [p for p in before if p not in baseline], [p for p in after if p not in baseline]


def _set_search_path(values: dict[str, Any]) -> None:
    before, after = values.get(_SEARCH_PATH, ([], []))
    sys.path[:] = [*before, *runtime.current().baseline_path, *after]


def _set_environment(values: dict[str, Any]) -> None:
    changed = {k.removeprefix(_VARIABLE): v for k, v in values.items() if k.startswith(_VARIABLE)}
    merged = runtime.current().baseline_environ | changed
    for name in list(os.environ):
        if merged.get(name) is None:
            del os.environ[name]
    os.environ.update({name: value for name, value in merged.items() if value is not None})


def _enter(folder: str | None) -> list[str]:
    start = runtime.current().start
    with suppress(OSError):
        runtime.return_to_start()
    try:
        os.chdir(folder or start)
    except OSError as error:
        return [f"The {_FOLDER} was not restored: {error.strerror}: {folder or start}."]
    return []
