"""What the rest of agentkernel knows of a kernel, whether it is local or behind a gateway."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

from agentkernel.entries.base import Json
from agentkernel.masking import Secrets
from agentkernel.project.hiding import Project
from agentkernel.settings import Settings

# Called with an index and the outputs from that index on, a few times a second at most.
OnOutputs = Callable[[int, list[Json]], None]


@dataclass(frozen=True)
class Launch:
    """What a kernel is started for. Only the allow-listed part of `environ` reaches it."""

    interpreter: str
    environ: Mapping[str, str]
    project: Path
    notebook_dir: Path
    # The folder that holds this notebook's sessions. Kernels keep their own files in `.kernels`.
    store: Path
    settings: Settings
    # What is masked in all that the kernel says, before anything shortens it.
    secrets: Secrets = field(default_factory=Secrets, compare=False)

    @property
    def files(self) -> Project:
        return Project(self.project, self.notebook_dir, self.store, self.settings)


@dataclass(frozen=True)
class View:
    """How a kernel sees the project. Paths that are text start at the project's top."""

    project: Project
    # A file that has not changed since this time, in nanoseconds, is as the kernel sees it.
    since: int
    is_overlay: bool = False
    hidden: Sequence[str] = ()
    # Without an overlay: some of what was too large to copy, and how much of that there is.
    links: Sequence[str] = ()
    linked: int = 0
    # Files that the user has changed, and of which the kernel keeps the old version open.
    outdated: Sequence[str] = ()
    # The kernel's own folders, as it knows them.
    own: Sequence[Path] = ()


@dataclass(frozen=True)
class Isolation:
    """What is really enforced, and a sentence that says so."""

    mode: Literal["bubblewrap", "landlock", "none", "gateway"]
    summary: str


@dataclass(frozen=True)
class Execution:
    """A cell's result. `text` is the plain, trimmed form of the nbformat `outputs`."""

    status: Literal["ok", "error", "interrupted", "timeout", "limit", "died"]
    outputs: list[Json]
    text: str
    # One sentence on why the status is not "ok". The outputs and the text include it.
    reason: str | None


class Kernel(Protocol):
    """A running kernel that one session has adopted. One request at a time, but for `interrupt`."""

    isolation: Isolation
    view: View
    # A folder that the host writes and the kernel can only read. None without a shared disk.
    inbox: Path | None
    # A short path at which the kernel can reach the host's Unix sockets. None likewise.
    sockets: Path | None

    @property
    def alive(self) -> bool: ...

    @property
    def death(self) -> str | None:
        """One sentence on why the kernel is not `alive`, also when it ended between requests."""

    async def suits(self, launch: Launch) -> bool:
        """False when only a new kernel can give `launch` its interpreter, policy or project."""

    async def prepare(self, launch: Launch) -> None:
        """Before a turn: show the project as it is now, and take on the limits and variables."""

    async def execute(self, code: str, *, timeout: float, on_outputs: OnOutputs) -> Execution:
        """Run a cell. However it ends, the kernel is afterwards either idle or not `alive`.

        A `timeout` of 0 is no limit.
        """

    async def interrupt(self) -> None:
        """Stop the running request. A cell that will not stop costs the kernel its life."""

    async def call(
        self, method: str, params: Json, buffers: Sequence[bytes | memoryview] = ()
    ) -> tuple[Any, list[memoryview]]:
        """Run `module.function` of `inkernel`. Raises `KernelError` if it fails or the kernel dies.

        The result is untrusted JSON.
        """

    async def memory(self) -> int:
        """The bytes that count against `memory_limit`, or 0 where that cannot be known."""

    async def has_children(self) -> bool:
        """Whether stopping would end a process that a cell started."""

    async def stop(self) -> None:
        """End the kernel and all that it started."""
