"""What the host does with one session's checkpoints."""

import difflib
import re
import secrets
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import msgspec

from agentkernel.checkpoints import archive, channel, comparing, restoring, upkeep
from agentkernel.checkpoints.changes import StoredChanges
from agentkernel.checkpoints.crashes import Crashes
from agentkernel.checkpoints.excerpts import BothStores, OneVariable
from agentkernel.checkpoints.manifest import (
    BASE,
    HAND,
    HOME,
    KERNEL_STATE,
    PACKAGES,
    VARIABLES,
    WORKSPACE,
    Draft,
    Manifests,
    Table,
)
from agentkernel.checkpoints.records import PATH_PATTERN, Description, Root, is_of_git, same_file
from agentkernel.checkpoints.results import Diff, Restored, Saved
from agentkernel.checkpoints.saving import Agreement, Saving
from agentkernel.errors import InvalidInputError, NotFoundError, StoreDamagedError
from agentkernel.kernel.interface import Kernel
from agentkernel.store.packs import MissingChunkError, Packs

Part = Literal["variables", "files", "packages"]

_PARTS: dict[Part, tuple[Table[Any], ...]] = {
    "variables": KERNEL_STATE,
    "files": (WORKSPACE, BASE, HOME),
    "packages": (PACKAGES,),
}


class Checkpoints:
    """A checkpoint's id comes from its content, and None is the empty state.

    Methods that are not async touch the disk. `collect` must not overlap a `restore`.
    """

    def __init__(self, folder: Path, packs: Packs | None = None) -> None:
        self._packs = packs or Packs(folder / "packs")
        self._manifests = Manifests(self._packs)
        self.changes = StoredChanges(self._manifests)
        self._agreement = Agreement()
        self._crashes = Crashes()
        self._met = weakref.WeakSet[Kernel]()

    async def save(
        self,
        kernel: Kernel,
        previous: str | None,
        *,
        limit: int,
        on_progress: Callable[[int], None] | None = None,
    ) -> Saved:
        """Durable on return. No variable over `limit` bytes is saved."""
        try:
            return await self._save(kernel, previous, limit, on_progress)
        except MissingChunkError:
            # A damaged checkpoint cannot be built on, but the kernel still has everything.
            self._agreement = Agreement()
            return await self._save(kernel, None, limit, on_progress, late=True)

    async def save_hand_edits(self, kernel: Kernel, previous: str | None) -> str | None:
        """`previous` with the workspace as it is now, what differs being marked as the user's."""
        try:
            if previous and kernel not in self._met:
                await self._introduce(kernel, previous)
            with self._packs.writing() as writer:
                saving = Saving(self._manifests, writer, self._agreement, previous)
                return await saving.hand_edits(kernel)
        except MissingChunkError:
            return previous

    async def restore(
        self,
        kernel: Kernel,
        target: str | None,
        *,
        disk: str | None,
        fresh_folders: bool,
        variables: bool = True,
        in_place: bool = False,
    ) -> Restored:
        """Go to `target`. `disk` is the checkpoint that the working folders last matched.

        Prepare a new kernel first, as variables may need the project's modules and files. After a
        `LoadCrashedError`, call this again with a new kernel. `in_place` is for a kernel that has
        been used, and it may refuse with `NeedsNewKernelError`.
        """
        if kernel not in self._met:
            self._crashes.meet_new_kernel()
        self._agreement = Agreement()
        restored, self._agreement = await restoring.restore(
            self._manifests,
            self._crashes,
            kernel,
            target,
            disk=disk,
            fresh_folders=fresh_folders,
            variables=variables,
            in_place=in_place,
        )
        self._met.add(kernel)
        return restored

    async def load_alone(
        self, kernel: Kernel, checkpoint: str | None, name: str, *, packages: bool
    ) -> str | None:
        """Put one variable into a kernel that is no session's. Returns why that failed."""
        restored, _ = await restoring.restore(
            OneVariable(self._packs, name, packages=packages),
            Crashes(),
            kernel,
            checkpoint,
            disk=None,
            fresh_folders=packages,
            variables=True,
            in_place=False,
        )
        return restored.lost.get(name)

    async def move_files(self, kernel: Kernel, disk: str | None, target: str) -> bool:
        """Go to a checkpoint that differs only in its files, unless the kernel has one open."""
        return await restoring.move_files(self._manifests, kernel, disk, target)

    async def write_file(self, kernel: Kernel, path: str, source: Path) -> None:
        """Copy `source` into the workspace. A link at `path` is replaced, not followed."""
        if not re.match(PATH_PATTERN, path):
            raise InvalidInputError(
                f"{path!r} is not a path within the workspace. Give one such as data/sales.csv."
            )
        async with channel.delivering(kernel, source) as file:
            failure, _ = await kernel.call("state.transfers.upload", {"path": path, "file": file})
        if failure is not None:
            reason = channel.checked(failure, str)[:2000]
            raise InvalidInputError(f"Cannot put {path} into the workspace: {reason}.")

    def without(self, checkpoint: str | None, part: Part) -> str | None:
        """The same, with one part cleared. The user's own files stay."""
        root = self._manifests.root(checkpoint)
        hand = self._manifests.read(root, HAND)
        with self._packs.writing() as writer, self._packs.lock:
            draft = Draft(self._manifests, writer, root)
            for table in _PARTS[part]:
                keys = self._manifests.read(root, table).keys()
                kept = hand.keys() if table in (WORKSPACE, BASE) else ()
                draft.change(table, dict.fromkeys(keys - kept))
            if not draft.tables:
                return None
            return draft.commit({} if part == "variables" else root.imported)

    def diff(self, a: str | None, b: str | None) -> Diff:
        return comparing.compare(self._manifests, *self._roots(a, b))

    def beside(self, other: "Checkpoints") -> "Checkpoints":
        """Those of both sessions, to compare."""
        both = BothStores(self._packs, other._packs)
        return self if other is self else Checkpoints(self._packs.folder.parent, both)

    def packages_differ(self, a: str | None, b: str | None) -> bool:
        try:
            return comparing.packages_differ(self._manifests, *self._roots(a, b))
        except MissingChunkError:
            return True

    def variables(self, checkpoint: str | None) -> dict[str, str]:
        return {name: each.text for name, each in self.described(checkpoint).items()}

    def described(self, checkpoint: str | None) -> dict[str, Description]:
        variables = self._manifests.read(self._manifests.root(checkpoint), VARIABLES)
        return {name: v.description for name, v in variables.items() if name.isidentifier()}

    def is_same_in(self, name: str, a: str | None, b: str | None) -> bool:
        """Whether two checkpoints have a variable alike. False if either cannot be read."""
        with suppress(StoreDamagedError):
            old, new = (self._manifests.get(root, VARIABLES, name) for root in self._roots(a, b))
            return old is not None and old == new
        return False

    def as_the_agents(self, checkpoint: str, paths: Iterable[str]) -> str:
        """The same, with these files no longer marked as the user's."""
        root = self._manifests.root(checkpoint)
        with self._packs.writing() as writer, self._packs.lock:
            draft = Draft(self._manifests, writer, root)
            draft.change(HAND, dict.fromkeys(paths))
            return draft.commit(root.imported)

    def edited_paths(self, a: str | None, b: str | None) -> list[str]:
        """The workspace's files, folders and links that `b` has, and `a` lacks or has otherwise."""
        pairs = self._manifests.differing(*self._roots(a, b), WORKSPACE)
        return [path for path, old, new in pairs if new and not same_file(old, new)]

    def files(self, checkpoint: str | None) -> dict[str, int]:
        files = self._manifests.read(self._manifests.root(checkpoint), WORKSPACE)
        return {p: f.content.size for p, f in files.items() if f.content and not is_of_git(p)}

    def users_files(self, checkpoint: str | None) -> list[str]:
        """The files that the user put into the workspace, and the agent has not changed."""
        by_hand = self._manifests.read(self._manifests.root(checkpoint), HAND)
        return [path for path in self.files(checkpoint) if path in by_hand] if by_hand else []

    def packages(self, checkpoint: str | None) -> dict[str, str]:
        """The session's own packages and their versions."""
        return comparing.installed(self._manifests, self._manifests.root(checkpoint))

    def packages_from_an_index(self, checkpoint: str | None) -> dict[str, str]:
        """Of `packages`, those that came from neither a file nor a URL."""
        return comparing.from_an_index(self._manifests, self._manifests.root(checkpoint))

    def imported(self, checkpoint: str | None) -> dict[str, str]:
        """The third-party distributions that cells have imported, and their versions."""
        return dict(self._manifests.root(checkpoint).imported)

    def read_file(self, checkpoint: str | None, path: str) -> Iterator[bytes]:
        file = self._manifests.get(self._manifests.root(checkpoint), WORKSPACE, path)
        if not (file and file.content):
            near = difflib.get_close_matches(path, self.files(checkpoint), n=1)
            fix = f" Did you mean {near[0]!r}?" if near else ""
            raise NotFoundError(f"The workspace has no file {path!r}.{fix}")
        return self._read_chunks(path, file.content.names())

    def size(self) -> int:
        return self._packs.size()

    def fitting(self, checkpoints_newest_first: Iterable[str], budget: int) -> int:
        """How many of these fit in `budget` bytes, what they share counting once."""
        return upkeep.fitting(self._manifests, checkpoints_newest_first, budget)

    def collect(self, keep: set[str]) -> int:
        """Drop what no checkpoint in `keep` needs, and return the bytes that this freed."""
        if self._agreement.checkpoint not in keep:
            self._agreement = Agreement()
        return upkeep.collect(self._manifests, keep)

    def shrink(self, present: list[str], others: list[str], should_stop: Callable[[], bool]) -> int:
        """Compress what only `others` need, and return the bytes that this freed."""
        return upkeep.shrink(self._manifests, present, others, should_stop)

    def verify(self, checkpoints: Iterable[str]) -> list[str]:
        """Read all that these hold. Each problem is named for the first one that has it."""
        with self._packs.lock:
            return upkeep.verify(self._packs, checkpoints)

    def share(self, other_folder: Path) -> None:
        self._packs.share(other_folder / "packs")

    def take_over(self, other: "Checkpoints") -> None:
        """Have all that another session has stored."""
        with self._packs.lock:
            other._packs.share(self._packs.folder)
            self._packs.contents()

    def write_archive(self, checkpoint: str | None, path: Path) -> None:
        archive.write(self._manifests, checkpoint, path)

    def read_archive(self, path: Path) -> str:
        return archive.read(self._packs, path)

    async def _save(
        self,
        kernel: Kernel,
        previous: str | None,
        limit: int,
        on_progress: Callable[[int], None] | None,
        *,
        late: bool = False,
    ) -> Saved:
        with self._packs.writing() as writer:
            saving = Saving(self._manifests, writer, self._agreement, previous, on_progress)
            saved = await saving.everything(kernel, limit, late=late)
        self._met.add(kernel)
        return saved

    async def _introduce(self, kernel: Kernel, checkpoint: str) -> None:
        """Spare a new kernel from reading the files whose size and time it can recognise."""

        def encode() -> bytes:
            root = self._manifests.root(checkpoint)
            return msgspec.json.encode(self._manifests.read(root, WORKSPACE))

        files = await channel.in_thread(encode)
        token = secrets.token_hex(8)
        await channel.call_with(kernel, "checkpoint.expect_workspace", {"token": token}, files)
        self._agreement = Agreement(token, checkpoint)
        self._met.add(kernel)

    def _roots(self, a: str | None, b: str | None) -> tuple[Root, Root]:
        return self._manifests.root(a), self._manifests.root(b)

    def _read_chunks(self, path: str, names: list[str]) -> Iterator[bytes]:
        try:
            yield from map(self._packs.read, names)
        except MissingChunkError as error:
            raise StoreDamagedError(
                f"The stored copy of {path} is damaged. Another turn may still have it."
            ) from error
