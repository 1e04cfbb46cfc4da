"""The kernel's side of checkpoints: the functions that the host calls to save and restore."""

import gc
import importlib
import math
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from . import adapters, runtime, workspace
from .outside import result
from .outside.entries import Entries
from .outside.project import CACHED, empty_caches
from .outside.tracking import outside
from .rpc import Reply
from .state import entries, held, inbox, temporary
from .state.changes import WorkspaceFolder
from .state.chunks import Record, names_in
from .state.collector import Collector
from .state.imported import Imported
from .state.loading import Steps, run_through
from .state.outbox import Outbox
from .state.pickling import Shared
from .state.placing import Placing
from .state.process import Process
from .state.scanning import Folder
from .state.source import Source
from .state.survey import Records
from .state.variables import Variables
from .state.watchdog import Watchdog
from .tables import watching

_Tables = dict[str, dict[str, Record]]

_RECURSION_LIMIT = 10_000
_MOST_REMEMBERED_CHUNKS = 500_000


@dataclass
class _Plan:
    """What `plan` has worked out, for the `restore` that follows."""

    # From the host: the checkpoint's `tables` and `imported`, and the `moves` of files.
    order: Record
    target: Records
    unpickle: bool
    in_place: bool
    # The variables and entries that have to be loaded.
    stale: set[str]
    # The entries that an undo in place takes back.
    undone: Entries = field(default_factory=dict)
    # The unsaved entries that are still as they were then.
    standing: set[str] = field(default_factory=set)
    # Whether a `functools.cache` of the user's may hold results of the undone turns.
    has_caches: bool = False
    # The chunks that the host was asked for.
    needed: list[str] = field(default_factory=list)
    # Chunks that a remote kernel's variables hold already, and that need not cross the wire.
    in_memory: dict[str, memoryview] = field(default_factory=dict)
    # Likewise for the files that it is about to replace: each chunk's place in the inbox.
    salvaged: dict[str, tuple[str, int, int]] = field(default_factory=dict)


def _folders() -> dict[str, Folder]:
    return {"workspace": WorkspaceFolder(), "home": Folder("home"), "packages": Folder("packages")}


@dataclass
class _State:
    variables: Variables = field(default_factory=Variables)
    process: Process = field(default_factory=Process)
    imported: Imported = field(default_factory=Imported)
    folders: dict[str, Folder] = field(default_factory=_folders)
    # The chunks that the host is thought to have. It says so where that is wrong.
    stored: set[str] = field(default_factory=set)
    # The last report. A host that quotes the token has it, and is told only of changes.
    reported: _Tables = field(default_factory=dict)
    token: str | None = None
    # The files that were open for writing at the last report, with their inodes.
    writing: dict[str, int] = field(default_factory=dict)
    plan: _Plan | None = None
    restoring: Steps[Record] | None = None


_state = _State()


def save(token: str, resend: list[str], socket: str | None, limit: int) -> Reply:
    _forget(set(resend))
    with Outbox(socket) as outbox:
        collector = Collector(_state.stored, outbox.send)
        found = outside.entries()
        with _pass(collector) as shared:
            shared.limit = limit
            records = _state.variables.survey(shared, found)
            shared.limit = math.inf
            # Saving a database may close its log.
            opened = _note_open_files()
            tables = {"process": _state.process.survey(shared, _state.writing)}
        tables["variables"] = watching.with_nulls(records.variables, collector.locate)
        collector.end_save()
        tables["groups"] = records.groups
        uncopied = temporary.copy_in()
        for name, folder in _state.folders.items():
            tables[name] = folder.scan(collector, opened, mapped_too=True)
        present = _state.variables.without_carried(records)
        unsaved = {name: v["reason"] for name, v in present.items() if v["reason"]} | uncopied
        for folder in _state.folders.values():
            unsaved |= folder.unsaved
        report: Record = _changes(token, tables) | {
            "token": secrets.token_hex(8),
            "imported": _state.imported.update(),
            "unsaved": unsaved,
            "live": [*(n for n, v in present.items() if v["live"]), *_state.writing],
        }
        _state.reported, _state.token = tables, report["token"]
        if len(_state.stored) > _MOST_REMEMBERED_CHUNKS:
            _state.stored = set(names_in(tables))
        return outbox.reply(report)


def save_workspace(token: str, resend: list[str], socket: str | None) -> Reply:
    """Report the workspace alone. The next report is still measured from the last whole one."""
    _forget(set(resend))
    with Outbox(socket) as outbox:
        collector = Collector(_state.stored, outbox.send)
        opened = held.files() if _state.writing else {}
        files = _state.folders["workspace"].scan(collector, opened, mapped_too=False)
        # What this kernel is writing is not the user's edit. The next whole report has it.
        for path, inode in _state.writing.items():
            folder, _, name = path.partition("/")
            if folder == "workspace" and path in opened and opened[path].inode == inode:
                known = _state.reported.get("workspace", {})
                files = {key: record for key, record in files.items() if key != name}
                files |= {name: known[name]} if name in known else {}
        return outbox.reply(_changes(token, {"workspace": files}) | {"token": token})


def expect_workspace(token: str, start: str | None, buffers: list[memoryview]) -> None:
    files = inbox.document(start, buffers)
    _state.folders["workspace"].expect(files)
    _state.stored.update(names_in(list(files.values())))
    _state.reported, _state.token = {"workspace": files}, token


def plan(
    unpickle: bool, in_place: bool, start: str | None, buffers: list[memoryview]
) -> list[str] | None:
    """The first half of a restore: returns the chunks that it needs.

    `in_place` is for a kernel that has been used. It changes nothing and returns None unless it
    can be made what a new kernel would be.
    """
    order = inbox.document(start, buffers)
    tables, moves = order["tables"], order["moves"]
    target = Records(tables["variables"], tables["groups"])
    _state.token = None
    made = _Plan(order, target, unpickle, in_place, set(target.variables))
    if in_place and not (unpickle and _plan_in_place(made)):
        return None
    _state.plan = made
    wanted = list(moves["write"].values())
    if unpickle:
        wanted += [target.variables[name] for name in made.stale]
        wanted += [g for g in target.groups.values() if not made.stale.isdisjoint(g["names"])]
        wanted += tables["process"].values()
    if runtime.current().inbox is None:
        made.salvaged = inbox.salvage(moves["write"])
    at_hand = made.in_memory.keys() | made.salvaged.keys()
    made.needed = [name for name in dict.fromkeys(names_in(wanted)) if name not in at_hand]
    return made.needed


def _plan_in_place(made: _Plan) -> bool:
    moves, opened = made.order["moves"], _note_open_files()
    moved = _moved(moves)
    if any(path in opened or path.startswith(temporary.COPY) for path in moved):
        return False
    # `%autoreload` swaps a module's code without an import, and ignores a file that gets older.
    here = runtime.current()
    if not outside.project.files().isdisjoint(here.as_seen(f"{here.work}/{p}") for p in moved):
        return False
    found = outside.entries()
    with _pass(collector := Collector(set())) as shared:
        if not _state.process.can_rewind(shared, _state.writing, made.order["tables"]["process"]):
            return False
        now = _state.variables.survey(shared, found)
    made.has_caches = CACHED in shared.reducers or bool(outside.project.sources)
    made.stale = _state.variables.differing(now, made.target)
    made.standing = {n for n in found if now.variables.get(n) == made.target.variables.get(n)}
    made.standing -= made.stale
    kept = made.target.variables.keys() - made.stale
    made.undone = {name: entry for name, entry in found.items() if name not in kept}
    if runtime.current().inbox is None:
        made.in_memory = collector.in_memory()
    return entries.can_rewind(found, now, made.target, made.stale)


def _moved(moves: Record) -> list[str]:
    return [*moves["write"], *moves["remove"], *moves["aside"], *moves["deleting"]]


def move_files(start: str | None, buffers: list[memoryview]) -> bool:
    """Change the workspace and nothing else, unless that would swap a file that is open."""
    moves, places = inbox.document(start, buffers)
    try:
        swapped = set(_moved(moves)) & held.files().keys()
        if swapped:
            workspace.current().refresh()
        stays = (
            p in moves["remove"] and workspace.current().takes_back(p.partition("/")[2])
            for p in swapped
        )
        if not all(stays):
            return False
        Placing().apply(moves, Source(places, {}))
    finally:
        inbox.discard({place[0] for place in places.values()})
    importlib.invalidate_caches()
    # Else the next look for the user's edits would keep their old records.
    _state.writing = {path: inode for path, inode in _state.writing.items() if path not in swapped}
    _state.folders["workspace"].look_again(path.partition("/")[2] for path in _moved(moves))
    return True


def restore(
    token: str, stepwise: bool, skip: dict[str, str], start: str | None, buffers: list[memoryview]
) -> Record:
    """`skip` has the steps to leave out, and why. If `stepwise`, `take_step` does the rest."""
    made, _state.plan = _state.plan, None
    assert made
    steps = _restoring(made, token, skip, inbox.document(start, buffers) | made.salvaged)
    if not stepwise:
        return run_through(steps)
    _state.restoring = steps
    return take_step()


def take_step() -> Record:
    """Stop before the next step and name it, so that the host knows which one ends the kernel."""
    assert _state.restoring
    try:
        return {"step": next(_state.restoring)}
    except StopIteration as done:
        _state.restoring = None
        return dict(done.value)


def _restoring(made: _Plan, token: str, skip: dict[str, str], places: Record) -> Steps[Record]:
    tables = made.order["tables"]
    source, placing = Source(places, made.in_memory), Placing()
    try:
        lost = placing.apply(made.order["moves"], source) | temporary.copy_out()
        importlib.invalidate_caches()
        unloaded, notes = yield from _load(made, source if made.unpickle else None, skip)
    finally:
        # Python crashes if it finds these views in a cycle of garbage.
        made.in_memory.clear()
        inbox.discard({place[0] for place in places.values()})
    for name, folder in _state.folders.items():
        folder.expect(tables[name])
    _state.imported.expect(made.order["imported"])
    _state.stored.update(names_in(list(tables.values())), _state.variables.chunks_never_sent())
    _state.stored -= set(made.needed).difference(places)
    _state.reported, _state.token = tables, token
    _note_open_files()
    return {"lost": lost | unloaded, "notes": placing.notes + notes, "live": bool(_state.writing)}


def _load(
    made: _Plan, source: Source | None, skip: dict[str, str]
) -> Steps[tuple[dict[str, str], list[str]]]:
    """Returns what is lost, and notes. A pass changes settings, so they are used between passes."""
    process, variables = _state.process, _state.variables
    # An import may patch and set things for good, which a pass would take back.
    with Watchdog(True) as watchdog:
        shared = Shared(runtime.current().namespace, Collector(set()), watchdog)
        notes = yield from process.restore(shared, made.order["tables"]["process"], source, skip)
    if made.in_place:
        if result.NAME in made.stale or result.NAME not in made.target.variables:
            result.forget()
        if made.has_caches:
            empty_caches()
    elif source and outside.project.sources:
        # What the project's modules have just made for themselves stays, where it is right.
        found = outside.entries()
        with _pass(Collector(set())) as shared:
            made.stale = variables.differing(variables.survey(shared, found), made.target)
    with _pass(Collector(set()), loading=True) as shared:
        lost, loaded = yield from variables.restore(shared, made.target, made.stale, source, skip)
    lost = {name: why for name, why in lost.items() if name not in made.standing}
    with Watchdog(True) as watchdog:
        for entry in made.undone.values():
            outside.take_back(entry)
        lost |= yield from entries.put_back(loaded, set(process.edited), watchdog)
    if source:
        found = outside.entries()
        with _pass(Collector(set()), loading=True) as shared:
            variables.finish_restoring(shared, found, source)
    process.finish_restoring()
    notes += dict.fromkeys(adapters.notes)
    adapters.notes.clear()
    for module, why in process.failed.items():
        if why not in lost.values():
            lost[f"the import of {module}"] = why
    if files := ", ".join(sorted(set(process.edited.values()))):
        notes.append(
            f"Changed since it was imported: {files}. Functions and classes have the new code now, "
            "and a module's variables their old values until importlib.reload."
        )
    return lost, notes


def _note_open_files() -> dict[str, held.Held]:
    opened = held.files()
    _state.writing = {path: each.inode for path, each in opened.items() if each.writable}
    return opened


@contextmanager
def _pass(collector: Collector, *, loading: bool = False) -> Iterator[Shared]:
    """Pickling makes objects by the million and no garbage, and goes as deep as the data."""
    was_collecting, recursion_limit = gc.isenabled(), sys.getrecursionlimit()
    gc.disable()
    sys.setrecursionlimit(max(recursion_limit, _RECURSION_LIMIT))
    try:
        with outside.patches.lifted(), Watchdog(loading) as watchdog:
            yield Shared(runtime.current().namespace, collector, watchdog)
    finally:
        sys.setrecursionlimit(recursion_limit)
        if was_collecting:
            gc.enable()


def _forget(chunks: set[str]) -> None:
    if chunks:
        _state.stored -= chunks
        _state.variables.forget(chunks)
        _state.process.forget(chunks)
        for folder in _state.folders.values():
            folder.forget(chunks)


def _changes(token: str, tables: _Tables) -> Record:
    whole = token != _state.token or not tables.keys() <= _state.reported.keys()
    report: Record = {"whole": whole}
    for name, now in tables.items():
        before = {} if whole else _state.reported[name]
        if now is not before and now != before:
            report[name] = dict.fromkeys(before.keys() - now.keys())
            report[name] |= {
                key: record for key, record in now.items() if before.get(key) != record
            }
    return report
