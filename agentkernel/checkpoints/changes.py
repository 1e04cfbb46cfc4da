"""What a checkpoint changes in the project: the workspace's records, each with where it started."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from agentkernel.checkpoints.bases import Store
from agentkernel.checkpoints.manifest import BASE, HAND, WORKSPACE, Draft, Manifests
from agentkernel.checkpoints.records import Base, Blob, File


class Change(NamedTuple):
    """With no `file` the project's own shows, and `base` is the last that was known of it."""

    file: File | None
    # None in a checkpoint of format 1.
    base: Base | None


Changes = Mapping[str, Change]


class StoredChanges:
    """All of it blocks. Paths start at the project's top."""

    def __init__(self, manifests: Manifests) -> None:
        self._manifests = manifests
        self._mergeable: tuple[str | None, dict[str, Base]] = None, {}

    def of(self, checkpoint: str | None) -> dict[str, Change]:
        root = self._manifests.root(checkpoint)
        bases = self._manifests.read(root, BASE)
        files = self._manifests.read(root, WORKSPACE)
        return {path: Change(file, bases.get(path)) for path, file in files.items()}

    def one(self, checkpoint: str | None, path: str) -> Change:
        root, get = self._manifests.root(checkpoint), self._manifests.get
        return Change(get(root, WORKSPACE, path), get(root, BASE, path))

    def mergeable(self, checkpoint: str | None) -> dict[str, Base]:
        """The bases that are stored whole. They are few, however many files are new."""
        root = self._manifests.root(checkpoint)
        if self._mergeable[0] != (table := root.tables.get(BASE.name)):
            bases = self._manifests.read(root, BASE).items()
            self._mergeable = table, {path: base for path, base in bases if base.is_stored}
        return self._mergeable[1]

    def between(self, a: str | None, b: str | None) -> dict[str, Change]:
        """Those of `b` that `a` does not have alike."""
        old, new = self._manifests.root(a), self._manifests.root(b)
        differing = self._manifests.differing(old, new, WORKSPACE)
        return {path: self.one(b, path) for path, _, file in differing if file}

    def chunks(self, content: Blob) -> Iterator[bytes]:
        return map(self._manifests.packs.read, content.names())

    def read(self, content: Blob) -> bytes:
        return b"".join(self.chunks(content))

    def revise(self, checkpoint: str | None, changes: Changes) -> str:
        with self.revising() as (_, commit):
            return commit(checkpoint, changes)

    @contextmanager
    def revising(self) -> Iterator[tuple[Store, Callable[[str | None, Changes], str]]]:
        """Yields functions to store new content, and then to make a checkpoint with `changes`."""
        packs = self._manifests.packs

        def commit(checkpoint: str | None, changes: Changes) -> str:
            with packs.lock:
                draft = Draft(self._manifests, writer, root := self._manifests.root(checkpoint))
                draft.change(WORKSPACE, {path: each.file for path, each in changes.items()})
                draft.change(BASE, {path: each.base for path, each in changes.items()})
                draft.change(HAND, dict.fromkeys(changes))
                return draft.commit(root.imported)

        with packs.writing() as writer:
            yield partial(packs.add_if_missing, writer), commit
