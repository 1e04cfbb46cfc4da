"""A folder of immutable packs, read as one map from a chunk's name to its bytes."""

import itertools
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from agentkernel.errors import StorageError, StoreDamagedError
from agentkernel.inkernel.state.chunks import CHUNK_SIZE, is_named
from agentkernel.store import coding, durable
from agentkernel.store.packfile import SUFFIX, PackWriter, Place, read_index

_DAMAGE_LIST = "damaged"
_CHECK_BATCH = 64
_CHECK_THREADS = 4
_DEEPEST, _RECENT = 32, 32


class MissingChunkError(StoreDamagedError):
    """No intact copy of a chunk is left."""


class Packs:
    """Safe to use from several threads. A chunk may have several copies, the plainest first."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.lock = threading.RLock()
        self.writers: set[PackWriter] = set()
        self._contents: dict[str, list[tuple[str, Place]]] = {}
        self._places: dict[str, list[Place]] = {}
        self._damaged: set[str] = set()
        self._opened = False
        self._recent: dict[str, bytes] = {}

    def names(self) -> list[str]:
        return sorted(path.name for path in self.folder.glob(f"*{SUFFIX}"))

    def size(self) -> int:
        total = 0
        for pack in self.names():
            with suppress(FileNotFoundError):
                total += (self.folder / pack).stat().st_size
        return total

    def contents(self) -> dict[str, list[tuple[str, Place]]]:
        """Each pack's chunks, as the folder is now."""
        with self.lock:
            present = self.names()
            for pack in self._contents.keys() - present:
                self._forget(pack)
            for pack in present:
                if pack not in self._contents:
                    self._learn(pack, read_index(self.folder / pack)[0])
            with suppress(FileNotFoundError):
                listed = (self.folder / _DAMAGE_LIST).read_text("ascii", "replace")
                self._damaged = set(listed.split())
            self._opened = True
            return dict(self._contents)

    def places(self, name: str) -> list[Place]:
        if not self._opened:
            self.contents()
        return self._places.get(name, [])

    def is_damaged(self, place: Place) -> bool:
        return bool(self._damaged) and _label(place) in self._damaged

    def length(self, name: str) -> int | None:
        """None unless the chunk has a copy that is not known to be damaged."""
        return next((p.size for p in self.places(name) if not self.is_damaged(p)), None)

    def room(self, name: str) -> int:
        """The bytes that a copy of it takes."""
        return min((place.length for place in self.places(name)), default=0)

    def stored(self, place: Place, most: int = sys.maxsize) -> bytes:
        """Unchecked, and as the pack has it."""
        with (self.folder / place.pack).open("rb") as file:
            file.seek(place.offset)
            return file.read(min(place.length, most))

    def bases(self, place: Place) -> list[str]:
        """The chunks without which this copy cannot be read."""
        is_delta = place.coding == coding.DELTA
        return coding.bases_in(self.stored(place, coding.LONGEST_HEAD)) if is_delta else []

    @property
    def may_have_lost(self) -> bool:
        return bool(self._damaged) or not self._opened

    def lost(self) -> list[str]:
        """The chunks whose every copy is known to be damaged."""
        with self.lock:
            if not self._opened:
                self.contents()
            packs = {label.partition(":")[0] for label in self._damaged}
            suspects = (name for pack in packs for name, _ in self._contents.get(pack, ()))
            return [name for name in suspects if self.length(name) is None]

    def read(self, name: str) -> bytes:
        for look_again in (False, True):
            if look_again:
                self.contents()
            for place in self.places(name):
                with suppress(FileNotFoundError):
                    data = self._load(place, (name,))
                    intact = is_named(data, name)
                    self._note({place: intact})
                    if intact:
                        return data
        raise MissingChunkError(
            f"Stored data in {self.folder} is damaged or missing (chunk {name}). "
            "`agentkernel verify` names what it held; other turns may still have it."
        )

    def check(self, names: Iterable[str]) -> dict[str, dict[Place, bool]]:
        """Read every copy of these chunks, and say which are intact."""
        found: dict[str, dict[Place, bool]] = {name: {} for name in names}
        self._recent = {}
        copies = sorted((place, name) for name in found for place in self.places(name))
        batches = [copies[at : at + _CHECK_BATCH] for at in range(0, len(copies), _CHECK_BATCH)]
        with ThreadPoolExecutor(min(_CHECK_THREADS, os.cpu_count() or 1)) as threads:
            results = threads.map(lambda batch: list(self._check_batch(batch)), batches)
            for (place, name), intact in zip(copies, itertools.chain(*results), strict=True):
                found[name][place] = intact
        self._note({place: ok for checked in found.values() for place, ok in checked.items()})
        return found

    @contextmanager
    def writing(self) -> Iterator[PackWriter]:
        """A new pack, which is discarded unless it is passed to `commit`."""
        writer = PackWriter(self.folder)
        self.writers.add(writer)
        try:
            yield writer
        finally:
            self.writers.remove(writer)
            writer.discard()

    def add_if_missing(self, writer: PackWriter, name: str, data: bytes, copies: int = 1) -> None:
        """Add a chunk, unless the new pack or the store has it."""
        if name not in writer.lengths and self.length(name) is None:
            for _ in range(copies):
                writer.add(name, data)

    def commit(self, writer: PackWriter) -> None:
        if not writer.entries:
            return
        with self.lock:
            try:
                writer.finish()
            except StorageError:
                # Its name may not be durable, so nothing must come to depend on it.
                with suppress(OSError):
                    writer.path.unlink()
                raise
            self._learn(writer.path.name, writer.entries)

    def remove(self, pack: str) -> None:
        with self.lock, durable.storing(self.folder):
            (self.folder / pack).unlink(missing_ok=True)
            self._forget(pack)

    def share(self, other: Path) -> None:
        """Give the folder `other` every pack, and what is known of their damage."""
        with self.lock, durable.storing(other):
            durable.make_folder(other)
            for pack in self.contents():
                if not (other / pack).exists():
                    link_or_copy(self.folder / pack, other / pack)
            if self._damaged:
                durable.write_file(other / _DAMAGE_LIST, "\n".join(self._damaged).encode())
            durable.sync_folder(other)

    def _load(self, place: Place, path: tuple[str, ...]) -> bytes:
        """Unchecked. `path` has the chunks that wait for this one."""
        stored = self.stored(place)
        if place.is_plain:
            return stored
        names = coding.bases_in(stored) if place.coding == coding.DELTA else []
        bases = [self._base(name, path) for name in names]
        return coding.decoded(place.coding, stored, min(place.size, CHUNK_SIZE), bases)

    def _base(self, name: str, path: tuple[str, ...]) -> bytes:
        if data := self._recent.get(name):
            return data
        for place in self.places(name) if name not in path and len(path) < _DEEPEST else ():
            with suppress(FileNotFoundError):
                if is_named(data := self._load(place, (*path, name)), name):
                    # Neighbours have the same bases. Threads read this, so it is replaced whole.
                    self._recent = dict([*self._recent.items(), (name, data)][-_RECENT:])
                    return data
        return b""

    def _check_batch(self, batch: list[tuple[Place, str]]) -> Iterator[bool]:
        reused = memoryview(bytearray(max(place.length for place, _ in batch)))
        for pack, group in itertools.groupby(batch, lambda copy: copy[0].pack):
            copies = list(group)
            if not (self.folder / pack).exists():
                yield from [False] * len(copies)
                continue
            with (self.folder / pack).open("rb", buffering=0) as file:
                for place, name in copies:
                    if not place.is_plain:
                        yield is_named(self._load(place, (name,)), name)
                        continue
                    file.seek(place.offset)
                    yield is_named(reused[: file.readinto(reused[: place.length])], name)

    def _note(self, intact: dict[Place, bool]) -> None:
        """Remember damage across restarts, so that no later save relies on a bad copy."""
        news = {_label(place) for place, ok in intact.items() if ok == self.is_damaged(place)}
        if news:
            with self.lock, suppress(OSError):
                self._damaged = {
                    label
                    for label in self._damaged ^ news
                    if label.partition(":")[0] in self._contents
                }
                durable.write_file(self.folder / _DAMAGE_LIST, "\n".join(self._damaged).encode())

    def _learn(self, pack: str, entries: list[tuple[str, Place]]) -> None:
        self._contents[pack] = entries
        for name, place in entries:
            (places := self._places.setdefault(name, [])).append(place)
            if places[1:]:
                places.sort(key=lambda each: (not each.is_plain, each.coding == coding.DELTA))

    def _forget(self, pack: str) -> None:
        for name, _ in self._contents.pop(pack, ()):
            if others := [place for place in self._places.pop(name, ()) if place.pack != pack]:
                self._places[name] = others


def _label(place: Place) -> str:
    return f"{place.pack}:{place.offset}"


def link_or_copy(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:
        with source.open("rb") as file, durable.replacing(target) as descriptor:
            while data := file.read(CHUNK_SIZE):
                durable.write(descriptor, data)
