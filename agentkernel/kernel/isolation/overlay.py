"""Plan the overlay that shows a session's workspace and the project as one, in its place."""

import marshal
import os
from pathlib import Path

from agentkernel.kernel.interface import Launch
from agentkernel.kernel.isolation import repository
from agentkernel.kernel.isolation.folders import LaunchFolders
from agentkernel.kernel.isolation.policy import Policy, is_harmless
from agentkernel.kernel.layout import STORE_IN_SANDBOX

# Where the kernel sees the project without the agent's changes.
ORIGINAL = STORE_IN_SANDBOX.with_name("project")
# Why mounting failed, for a project and a store.
_refusals: dict[tuple[Path, Path], str] = {}


class OverlayRefusedError(Exception):
    """The next kernel of this project gets copies."""

    def __init__(self, launch: Launch, reason: str) -> None:
        _refusals[launch.project, launch.store] = reason


def obstacle(launch: Launch, policy: Policy) -> str | None:
    """Why this project can have no overlay under bubblewrap, if that is known."""
    if policy.access(policy.project) == "write":
        return "write_paths opens the project itself"
    if policy.store == policy.project:
        return "sessions are stored at the project's top"
    # Without privileges, an overlay copies only the files of its own user and group.
    owners = {
        (each.st_uid, each.st_gid) for each in map(os.stat, (launch.project, launch.notebook_dir))
    }
    if owners != {(os.getuid(), os.getgid())}:
        return "the project belongs to another user or group"
    return _refusals.get((launch.project, launch.store))


class Overlay:
    def __init__(self, launch: Launch, policy: Policy) -> None:
        self._launch, self._project = launch, policy.project
        self._inode = self._project.stat().st_ino
        self._hidden = _hidden(launch, policy)
        # What lies in the project and is not part of the copy.
        self.mounts = {
            path: access
            for path, access in policy.rules_in_project().items()
            if path not in self._hidden and not repository.holds(launch, path)
        }
        self._links = {link: to for link, to in policy.links.items() if self._is_hidden(link)}
        self._store = policy.store
        self.store_at = STORE_IN_SANDBOX if self._store in self._hidden else self._store
        self.mounts.pop(self.store_at, None)

    def inside(self, path: Path) -> Path:
        """Where the kernel sees a path in the store."""
        return self.store_at / path.relative_to(self._store)

    def mounted(self) -> list[str]:
        return [self._relative(path) for path in self.mounts]

    def write_plan(self, folders: LaunchFolders) -> Path:
        stand_ins: dict[Path, bytes | str | None] = {
            path: None if path.is_dir() else b"" for path in sorted(self.mounts)
        }
        stand_ins |= self._links | repository.settings(self._launch)
        if self.store_at != self._store:
            # So that a path from `session.workspace` works, and no walk of the project goes there.
            stand_ins[self._store] = str(self.store_at)
        hidden = self._hidden | {*repository.unshown(self._launch)}
        hidden |= {path for path in self._env_files() if not os.path.lexists(path)}
        upper, work = folders.work / "workspace", folders.folder / "overlay"
        for folder in (upper, work, folders.layers):
            folder.mkdir()
        # The overlay holds on to the way to a mount, and would never see folders that came later.
        for path in self.mounted():
            (upper / path).parent.mkdir(parents=True, exist_ok=True)
        plan = {"project": self._project, "layers": folders.layers, "upper": upper, "work": work}
        marks = {
            "hidden": sorted(map(self._relative, hidden)),
            "stand_ins": {self._relative(path): each for path, each in stand_ins.items()},
        }
        (file := folders.folder / "plan").write_bytes(
            marshal.dumps({name: str(path) for name, path in plan.items()} | marks)
        )
        return file

    def enforces(self, policy: Policy) -> bool:
        """Whether it hides what `policy` asks for now, and no more. Its marks go by name."""
        now = _hidden(self._launch, policy)
        shown = (path for path in now - self._hidden - self._env_files() if not is_harmless(path))
        withheld = (p for p in self._hidden - now if os.path.lexists(p) or not p.parent.exists())
        is_same = self._project.exists() and self._project.stat().st_ino == self._inode
        return is_same and not any(shown) and not any(withheld)

    def _env_files(self) -> set[Path]:
        """Where a `.env` is likely. One that comes there later is hidden too."""
        return {self._project / ".env", self._launch.notebook_dir.resolve() / ".env"}

    def _is_hidden(self, path: Path) -> bool:
        return not self._hidden.isdisjoint(path.parents)

    def _relative(self, path: Path) -> str:
        return str(path.relative_to(self._project))


def _hidden(launch: Launch, policy: Policy) -> set[Path]:
    """What the overlay itself hides. A folder that is mounted over it has mounts to do that."""
    rules = policy.rules_in_project()
    outermost = (path for path in rules if rules.keys().isdisjoint(path.parents))
    return {p for p in outermost if rules[p] == "hide" and not repository.holds(launch, p)}
