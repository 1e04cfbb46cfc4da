"""One local kernel's confinement: how to start inside it, and whether it still fits."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from agentkernel.entries.base import Json
from agentkernel.kernel import environment
from agentkernel.kernel.interface import Launch
from agentkernel.kernel.isolation import (
    bubblewrap,
    installers,
    interpreter,
    overlay,
    repository,
    stores,
)
from agentkernel.kernel.isolation.folders import LaunchFolders
from agentkernel.kernel.isolation.policy import Policy
from agentkernel.kernel.isolation.supervisor import REFRESH

if TYPE_CHECKING:
    from agentkernel.kernel.isolation.landlock import Grant


@dataclass(frozen=True)
class Confinement:
    """How the supervisor confines a kernel: by a wrapping command, or a Landlock ruleset."""

    wrapper: list[str] = field(default_factory=list)
    ruleset: int = -1
    cut_network: bool = False
    # The file that plans an overlay, if there is to be one.
    overlay: str = ""


class Sandbox:
    """Creating one blocks, and so do its methods but for `variables`."""

    def __init__(self, launch: Launch, mode: str) -> None:
        self._launch, self._mode = launch, mode
        self.python = interpreter.examine(launch)
        self._installers = installers.variables(self.python.prefixes[0], launch.environ)
        self._granted: set[Grant] = set()
        stores.announce(launch.store.resolve())
        # Secrets reach a kernel only when a session adopts it.
        without_secrets = dataclasses.replace(launch.settings, pass_env=())
        self.first_variables = self.variables(dataclasses.replace(launch, settings=without_secrets))
        self._policy = self._survey()
        self._no_overlay = "an overlay needs bubblewrap"
        if mode == "bubblewrap":
            self._no_overlay = overlay.obstacle(launch, self._policy) or ""
        self._overlay = None if self._no_overlay else overlay.Overlay(launch, self._policy)
        self._upper: int | None = None

    @property
    def has_overlay(self) -> bool:
        return self._overlay is not None

    @property
    def hidden(self) -> list[str]:
        return [
            path
            for path in self._policy.in_project("hide")
            if not repository.holds(self._launch, self._policy.project / path)
        ]

    @property
    def caveat(self) -> str:
        """What the status adds about the workspace."""
        return (
            self._no_overlay and f" It works in real copies, at another path ({self._no_overlay})."
        )

    def inside(self, path: Path) -> Path:
        """Where the kernel sees a path in the store."""
        return self._overlay.inside(path) if self._overlay else path

    def variables(self, launch: Launch) -> dict[str, str]:
        passed = environment.allowed({**self._installers, **launch.environ}, launch.settings)
        own = set(environment.PLACES).difference(launch.settings.pass_env)
        return {name: value for name, value in passed.items() if name not in own}

    def view(self, folders: LaunchFolders) -> Json:
        """What the kernel needs in order to show the project as it is now."""
        view: Json = {"git_settings": str(folders.given / "gitconfig")}
        view["caches"] = [(str(each.source), *each[1:]) for each in self._policy.caches]
        if self._overlay:
            places = {"original": overlay.ORIGINAL, "supervisor": folders.short / REFRESH}
            view["overlay"] = {name: str(path) for name, path in places.items()}
            return view | {"mounted": self._overlay.mounted()}
        repository.copy_state(self._launch, folders.given)
        shows_git = repository.holds(self._launch, self._policy.project / ".git")
        view["copy"] = {
            "hidden": self._policy.in_project("hide"),
            "shared": self._policy.in_project("write"),
            "repository": str(folders.given / ".git") if shows_git else None,
        }
        return view

    @contextmanager
    def confinement(self, folders: LaunchFolders) -> Iterator[Confinement]:
        network = self._launch.settings.network
        repository.write_users_settings(self._launch, folders.given / "gitconfig")
        if self._mode == "none":
            yield Confinement()
        elif self._mode == "bubblewrap":
            command = bubblewrap.command(self._policy, folders, network, self._overlay)
            plan = self._overlay.write_plan(folders) if self._overlay else ""
            self._upper = _inode(folders.work / "workspace")
            yield Confinement(command, overlay=str(plan))
        else:
            from agentkernel.kernel.isolation import landlock

            self._granted = landlock.grants(self._policy)
            with landlock.ruleset(self._granted, folders) as rules:
                yield Confinement(ruleset=rules.fileno(), cut_network=not network)

    def still_fits(self, process: int, workspace: Path) -> bool:
        if self._overlay and _inode(workspace) != self._upper:
            return False
        if self._policy.stamps.unchanged():
            return True
        policy, fits = self._survey(), True
        if self._mode == "bubblewrap":
            fits = bubblewrap.enforces(policy, process, self._overlay)
        elif self._mode == "landlock":
            from agentkernel.kernel.isolation import landlock

            fits = landlock.enforces(policy, self._granted)
        if fits:
            self._policy = policy
        return fits

    def _survey(self) -> Policy:
        return Policy(self._launch, self.python, self.first_variables)


def _inode(path: Path) -> int | None:
    with suppress(OSError):
        return path.lstat().st_ino
    return None
