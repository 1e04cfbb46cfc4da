"""A project's memory is filed under its path, so it has to follow a rename."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path

from agentkernel.agent.memory import Memory, users_with_memory
from agentkernel.errors import AgentKernelError
from agentkernel.kernel.layout import find_project
from agentkernel.settings import Settings

log = logging.getLogger(__name__)


def follow(in_use: Iterable[Settings], old: Path, new: Path) -> None:
    """After a notebook or a folder has moved. A project that still exists keeps its memory too."""
    for settings in {each.memory_dir: each for each in in_use}.values():
        try:
            projects = set(_projects(old, new))
            for user in users_with_memory(settings) if projects else ():
                for was, now, is_gone in sorted(projects, key=lambda each: not each[2]):
                    former = Memory(settings, was, user)
                    Memory(settings, now, user).inherit(former)
                    if is_gone:  # Else a new folder of the old name would start with it.
                        former.files["project"].unlink(missing_ok=True)
        except (AgentKernelError, OSError) as error:
            log.warning("The memory of %s did not follow it to %s: %s", old, new, error)


def _projects(old: Path, new: Path) -> Iterable[tuple[Path, Path, bool]]:
    """The project of each notebook before and after, and whether the former is no more."""
    if not new.is_dir():
        if new.suffix == ".ipynb":
            yield find_project(old.parent), find_project(new.parent), False
        return
    for folder in _notebook_folders(new):
        project = find_project(folder)
        if project.is_relative_to(new):
            yield old / project.relative_to(new), project, True
        yield find_project(old / folder.relative_to(new)), project, False


def _notebook_folders(top: Path) -> Iterable[Path]:
    for folder, inner, files in os.walk(top):
        inner[:] = [name for name in inner if not name.startswith(".")]
        if any(name.endswith(".ipynb") for name in files):
            yield Path(folder)
