"""Reading across checkpoints without changing any: one variable of one, or two stores as one."""

from typing import Any, TypeVar, cast

from agentkernel.checkpoints.manifest import PACKAGES, VARIABLES, Manifests, Table
from agentkernel.checkpoints.records import Root
from agentkernel.store.packs import Packs

T = TypeVar("T")


class OneVariable(Manifests):
    """Checkpoints as if they held only this variable and what it needs, and perhaps packages."""

    def __init__(self, packs: Packs, name: str, *, packages: bool) -> None:
        super().__init__(packs)
        self._name = name
        self._tables = {VARIABLES.name, *[PACKAGES.name] * packages}

    def root(self, checkpoint: str | None) -> Root:
        whole = super().root(checkpoint)
        return Root(whole.format, {k: v for k, v in whole.tables.items() if k in self._tables})

    def read(self, root: Root, table: Table[T]) -> dict[str, T]:
        records: dict[str, Any] = super().read(root, table)
        if table is not VARIABLES:
            return records
        names = [self._name]
        for name in names:
            names += [used for used in records[name].uses if used in records and used not in names]
        return cast(dict[str, T], {name: records[name] for name in names})


class BothStores(Packs):
    """For reading only. A fork has the chunks of its own turns, and its parent has not."""

    def __init__(self, first: Packs, second: Packs) -> None:
        super().__init__(first.folder)
        self._first, self._second = first, second

    def read(self, name: str) -> bytes:
        return (self._second if self._first.length(name) is None else self._first).read(name)
