"""A checkpoint as a tree of chunks: a root, its tables, and each table's buckets of records.

Checkpoints share every node that they have in common, so that writing or comparing them costs
what changed.
"""

import functools
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec

from agentkernel.checkpoints import records
from agentkernel.checkpoints.records import (
    Base,
    File,
    Group,
    Name,
    Pickled,
    RelativePath,
    Root,
    Variable,
)
from agentkernel.errors import NotFoundError, StoreDamagedError
from agentkernel.inkernel.state.chunks import name_of
from agentkernel.store.packfile import PackWriter
from agentkernel.store.packs import Packs

T = TypeVar("T")

# A damaged node would cost all that is under it, and nodes are small.
NODE_COPIES = 2
_BUCKETS = 64
_CACHED_NODES = 1024
_Buckets = dict[Name, records.ChunkName]


@dataclass(frozen=True)
class Table(Generic[T]):
    name: str
    bucket_type: Any


VARIABLES = Table[Variable]("variables", dict[Name, Variable])
GROUPS = Table[Group]("groups", dict[Name, Group])
PROCESS = Table[Pickled]("process", dict[Name, Pickled])
WORKSPACE = Table[File]("workspace", dict[RelativePath, File])
HOME = Table[File]("home", dict[RelativePath, File])
PACKAGES = Table[File]("packages", dict[RelativePath, File])
# The workspace files that are the user's own.
HAND = Table[bool]("hand", dict[RelativePath, bool])
# For the workspace's paths, what the project had there when the agent first changed them.
BASE = Table[Base]("base", dict[RelativePath, Base])

FOLDERS = (WORKSPACE, HOME, PACKAGES)
KERNEL_STATE: tuple[Table[Any], ...] = (VARIABLES, GROUPS, PROCESS)
WITH_DATA: tuple[Table[Any], ...] = (*KERNEL_STATE, *FOLDERS)


def _bucket_of(key: str) -> str:
    return str(zlib.crc32(key.encode(errors="replace")) % _BUCKETS)


class Manifests:
    """Reads nodes. What it returns is cached and shared, and must not be changed."""

    def __init__(self, packs: Packs) -> None:
        self.packs = packs
        self.node = functools.lru_cache(_CACHED_NODES)(self._decode)

    def root(self, checkpoint: str | None) -> Root:
        if checkpoint is None:
            return Root()
        if not re.fullmatch("[0-9a-f]{32}", checkpoint):
            raise NotFoundError(f"{checkpoint[:80]!r} is not the id of a checkpoint.")
        root: Root = self.node(checkpoint, Root)
        if root.format > records.FORMAT:
            raise StoreDamagedError(
                f"Checkpoint {checkpoint} is from a newer release. Upgrade jupyter-agentkernel."
            )
        return root

    def buckets(self, root: Root, table: Table[T]) -> dict[str, str]:
        name = root.tables.get(table.name)
        return self.node(name, _Buckets) if name else {}

    def bucket(self, name: str | None, table: Table[T]) -> dict[str, T]:
        return self.node(name, table.bucket_type) if name else {}

    def get(self, root: Root, table: Table[T], key: str) -> T | None:
        return self.bucket(self.buckets(root, table).get(_bucket_of(key)), table).get(key)

    def read(self, root: Root, table: Table[T]) -> dict[str, T]:
        buckets = [self.bucket(name, table) for name in self.buckets(root, table).values()]
        return _in_order({key: record for bucket in buckets for key, record in bucket.items()})

    def differing(
        self, a: Root, b: Root, table: Table[T]
    ) -> Iterator[tuple[str, T | None, T | None]]:
        if a.tables.get(table.name) == b.tables.get(table.name):
            return
        ours, theirs = self.buckets(a, table), self.buckets(b, table)
        old: dict[str, T] = {}
        new: dict[str, T] = {}
        for index in ours.keys() | theirs.keys():
            if ours.get(index) != theirs.get(index):
                old |= self.bucket(ours.get(index), table)
                new |= self.bucket(theirs.get(index), table)
        for key in sorted(old.keys() | new.keys()):
            if old.get(key) != new.get(key):
                yield key, old.get(key), new.get(key)

    def _decode(self, name: str, shape: Any) -> Any:
        try:
            return msgspec.json.decode(self.packs.read(name), type=shape)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise StoreDamagedError(
                f"A checkpoint in {self.packs.folder} is malformed ({error}). "
                "Go to another turn, or upgrade jupyter-agentkernel if a newer release wrote it."
            ) from error


class Draft:
    """A checkpoint in the making, as changes to `base`. Each table is changed at most once."""

    def __init__(self, manifests: Manifests, writer: PackWriter, base: Root) -> None:
        self._manifests, self._writer, self._base = manifests, writer, base
        self.tables = dict(base.tables)

    def change(self, table: Table[T], changes: Mapping[str, T | None]) -> None:
        if not changes:
            return
        buckets = dict(self._manifests.buckets(self._base, table))
        touched = defaultdict[str, dict[str, T | None]](dict)
        for key, record in changes.items():
            touched[_bucket_of(key)][key] = record
        for index, news in touched.items():
            merged = {**self._manifests.bucket(buckets.pop(index, None), table), **news}
            if kept := {key: record for key, record in merged.items() if record is not None}:
                buckets[index] = self._put(_in_order(kept))
        self.tables.pop(table.name, None)
        if buckets:
            self.tables[table.name] = self._put(_in_order(buckets))

    def commit(self, imported: dict[str, str]) -> str:
        version = records.FORMAT if BASE.name in self.tables else 1
        checkpoint = self._put(Root(version, _in_order(self.tables), _in_order(imported)))
        self._manifests.packs.commit(self._writer)
        return checkpoint

    def _put(self, node: object) -> str:
        data = msgspec.json.encode(node)
        name = name_of(data)
        self._manifests.packs.add_if_missing(self._writer, name, data, NODE_COPIES)
        return name


def _in_order(mapping: dict[str, T]) -> dict[str, T]:
    """Equal content must give equal bytes."""
    return {key: mapping[key] for key in sorted(mapping)}
