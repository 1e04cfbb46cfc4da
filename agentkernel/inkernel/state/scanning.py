"""Turn one of the working folders into records, reading only the files that have changed."""

import functools
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from .. import packages, runtime
from ..stamps import is_settled
from ..workspace.base import CACHES
from . import held, temporary
from .chunks import WORK_MARK, Record, names_in
from .collector import Collector
from .held import Held
from .watcher import Watcher, mapped_for_writing

_HOME_CACHES = {".cache", ".npm/_cacache", "Library/Caches"}
# Below this many files, a look at each costs less than a watcher is worth.
_WATCHED_FROM = 100
FOLDER = {"kind": "folder", "content": None, "target": "", "mode": 0, "modified": 0}

Stamp = tuple[int, int, int]


class Folder:
    def __init__(self, name: str) -> None:
        self._name = name
        self._records: dict[str, Record] = {}
        # None for a file that changed too lately to tell from its next change.
        self._stamps: dict[str, Stamp | None] = {}
        self._watcher = Watcher()
        self._looked_at = 0
        # Those that were mapped at the last save may have changed unseen until they were unmapped.
        self._mapped: set[str] = set()
        # By inode: the names of the files that have several.
        self._names: dict[int, list[str]] = {}
        self._open: dict[str, Held] = {}
        # Files that could not be read, and why.
        self.unsaved: dict[str, str] = {}

    def expect(self, records: dict[str, Record]) -> None:
        """Believe these records for the files that have their size and time."""
        for path, record in self._records.items():
            if record != records.get(path):
                self._stamps.pop(path, None)
        self._records = records
        self._watcher.distrust()

    def look_again(self, paths: Iterable[str]) -> None:
        self._stamps |= dict.fromkeys(paths)
        self._watcher.distrust()

    def forget(self, chunks: set[str]) -> None:
        for path, record in self._records.items():
            if not chunks.isdisjoint(names_in(record)):
                self._stamps[path] = None
                self._watcher.distrust()

    def scan(
        self, collector: Collector, opened: dict[str, Held], *, mapped_too: bool
    ) -> dict[str, Record]:
        self._open = opened
        root = f"{runtime.current().work}/{self._name}"
        is_first = not self._looked_at
        if mapped_too and not is_first:
            before, self._mapped = self._mapped, mapped_for_writing(runtime.current().as_seen(root))
            for path in before | self._mapped:
                self._stamps[path] = None
                self._watcher.distrust()
        if self._watcher.is_quiet():
            return self._records
        if max(len(self._records), self._looked_at) >= _WATCHED_FROM:
            self._watcher.begin(root)
        try:
            self._records, self._stamps = self._walk(root, collector)
        except BaseException:
            self._watcher.distrust()
            raise
        if is_first and self._looked_at:
            self._mapped = mapped_for_writing(runtime.current().as_seen(root))
        return self._records

    def _walk(
        self, root: str, collector: Collector
    ) -> tuple[dict[str, Record], dict[str, Stamp | None]]:
        records: dict[str, Record] = {}
        stamps: dict[str, Stamp | None] = {}
        self.unsaved, self._names, self._looked_at = {}, {}, 0
        skipped = _skipped(self._name, root)
        waiting = [""]
        while waiting:
            folder = waiting.pop()
            self._watcher.add(f"{root}/{folder}")
            for entry in self._entries(root, folder, records):
                path = folder + entry.name
                self._looked_at += 1
                if path in skipped or entry.name in CACHES or _is_scratch(entry):
                    continue
                if folder == ".tmp/" and temporary.is_scratch(f"{self._name}/{path}"):
                    continue
                try:
                    if not path.isascii():
                        path.encode()
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(f"{path}/")
                    if self._is_provided(path, entry):
                        continue
                    if entry.is_file(follow_symlinks=False):
                        records[path], stamps[path] = self._file(path, entry, collector)
                    elif entry.is_dir(follow_symlinks=False):
                        records[path] = FOLDER
                    elif entry.is_symlink():
                        records[path] = _link(entry.path)
                except FileNotFoundError:
                    pass
                except (OSError, UnicodeError) as error:
                    self._give_up(path, error, records, path.__eq__)
        for first, *others in map(sorted, self._names.values()):
            records |= {
                path: records[path] | {"target": first} for path in others if path in records
            }
        return records, stamps

    def _entries(
        self, root: str, folder: str, records: dict[str, Record]
    ) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(f"{root}/{folder}") as entries:
                return list(entries)
        except FileNotFoundError:
            return []
        except OSError as error:
            self._give_up(folder or ".", error, records, lambda path: path.startswith(folder))
            return []

    def _give_up(
        self, path: str, error: Exception, records: dict[str, Record], covers: Callable[[str], bool]
    ) -> None:
        """What cannot be read now keeps the records that it had."""
        reason = error.strerror if isinstance(error, OSError) else "its name is not UTF-8"
        shown = path if self._name == "workspace" else f"{self._name}/{path}"
        self.unsaved[shown.encode(errors="replace").decode()[-1000:]] = f"not readable: {reason}"
        records |= {path: record for path, record in self._records.items() if covers(path)}

    def _file(
        self, path: str, entry: os.DirEntry[str], collector: Collector
    ) -> tuple[Record, Stamp | None]:
        status = entry.stat(follow_symlinks=False)
        stamp = status.st_ino, status.st_size, status.st_ctime_ns
        if status.st_nlink > 1:
            self._watcher.may_miss_some()  # Its other name may be in a folder that is not watched.
            self._names.setdefault(status.st_ino, []).append(path)
        if self._stamps.get(path) == stamp:
            known = self._records[path]
            return known | {"target": ""} if known["target"] else known, stamp
        settled = is_settled(status.st_ctime_ns)
        mode = stat.S_IMODE(status.st_mode) & 0o777
        record = FOLDER | {"kind": "file", "mode": mode, "modified": status.st_mtime_ns}
        expected = self._records.get(path, FOLDER)["content"] if path not in self._stamps else None
        is_expected = expected and self._records[path] | {"target": "", "content": None} == record
        if not (expected and is_expected and expected["size"] == status.st_size):
            expected = collector.stream(self._content(path, entry))
        return record | {"content": expected}, stamp if settled else None

    def _content(self, path: str, entry: os.DirEntry[str]) -> Iterator[bytes]:
        return held.content(entry.path, self._open.get(f"{self._name}/{path}"))

    def _is_provided(self, path: str, entry: os.DirEntry[str]) -> bool:
        """Whether it is there in every session, whatever its cells did."""
        if not entry.is_dir(follow_symlinks=False):
            return False
        if self._name == "packages":
            return _is_part_of_environment(entry.path)
        return entry.path.endswith((temporary.FOLDER, temporary.COPY))


@functools.cache
def _skipped(name: str, root: str) -> set[str]:
    if name == "packages":
        return {str(path)[len(root) + 1 :] for path in packages.skeleton()}
    return _HOME_CACHES if name == "home" else set()


@functools.cache
def _is_part_of_environment(folder: str) -> bool:
    site = runtime.current().site_packages
    return f"{site}/".startswith(f"{folder}/") or os.path.basename(folder) == "bin"


def _is_scratch(entry: os.DirEntry[str]) -> bool:
    """SQLite keeps these beside a database while it is open, and makes them anew."""
    if not (entry.name.endswith(("-shm", "-wal")) and os.path.isfile(entry.path[:-4])):
        return False
    with suppress(OSError):
        return entry.name.endswith("-shm") or not entry.stat().st_size
    return False


def _link(path: str) -> Record:
    target, work = os.readlink(path), f"{runtime.current().work}/"
    target.encode()
    if target.startswith(work):
        target = WORK_MARK + target.removeprefix(work)
    return FOLDER | {"kind": "link", "target": target}
