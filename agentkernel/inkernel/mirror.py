"""The workspace's mirror of the project: real folders of links, and one link for a big folder."""

import itertools
import json
import os
from collections import deque
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from . import runtime
from .stamps import Stamps

BIG_FOLDER = 500
MOST_FOLDERS = 200
MOST_LINKS = 2000


@dataclass
class _Mirror:
    """Paths are relative to the workspace. Kept in a file, for the session's next kernel."""

    project: str = ""
    folders: set[str] = field(default_factory=set)
    links: set[str] = field(default_factory=set)


_mirror: _Mirror | None = None
stamps = Stamps()


def is_own_link(path: str | os.PathLike[str]) -> bool:
    """Whether an absolute path is a link to the same place in the project."""
    project, relative = _known().project, _relative(path)
    try:
        return bool(project and relative) and os.readlink(path) == f"{project}/{relative}"
    except OSError:
        return False


def is_own_folder(path: str | os.PathLike[str]) -> bool:
    """Whether a folder stands for one of the project's. It may still hold the session's files."""
    return _relative(path) in _known().folders or runtime.current().start.is_relative_to(path)


def make_folder(folder: Path) -> None:
    """Make each step down to `folder` a real, open folder, whatever a cell has put there."""
    step = runtime.current().work
    for name in folder.relative_to(step).parts:
        step = step / name
        if step.is_symlink():
            step.unlink()
        elif step.exists() and not step.is_dir():
            step.rename(f"{step}.kept-{os.urandom(4).hex()}")
        step.mkdir(exist_ok=True)
        if not os.access(step, os.R_OK | os.W_OK | os.X_OK):
            step.chmod(0o700)


def refresh(project: str, private: Container[str | None]) -> None:
    """Make the mirror match the project. A workspace file always shadows the project's."""
    global _mirror
    old = _known()
    if old.project == project and stamps.unchanged():
        return
    here = runtime.current()
    if old.project != project:
        _remove(old.links, set())
    make_folder(here.start)
    stamps.take()
    new = _build(project, private)
    _remove(old.links - new.links, old.folders - new.folders)
    _mirror = new
    if new != old:
        with suppress(OSError):  # A full disk must not keep a cell from making room.
            record = [new.project, sorted(new.folders), sorted(new.links)]
            (here.work / "mirror.json").write_text(json.dumps(record))


def _known() -> _Mirror:
    global _mirror
    if _mirror is None:
        try:
            record = runtime.current().work / "mirror.json"
            project, folders, links = json.loads(record.read_text())
            _mirror = _Mirror(project, set(folders), set(links))
        except (OSError, ValueError, TypeError):
            _mirror = _Mirror()
    return _mirror


def _relative(path: str | os.PathLike[str]) -> str:
    _, found, relative = os.fspath(path).partition(f"{runtime.current().workspace}/")
    return relative if found else ""


def _build(project: str, private: Container[str | None]) -> _Mirror:
    workspace = str(runtime.current().workspace)
    mirror = _Mirror(project)
    waiting = deque([""])
    while waiting:
        folder = waiting.popleft()
        stamps.add(f"{project}/{folder}")
        stamps.add(f"{workspace}/{folder}")
        for entry in _visible(f"{project}/{folder}"):
            if entry.path in private:
                continue
            relative = folder + entry.name
            place = f"{workspace}/{relative}"
            with suppress(OSError):
                if entry.is_dir() and _give_folder(entry, place, mirror):
                    mirror.folders.add(relative)
                    waiting.append(f"{relative}/")
                    continue
                mirror.links.add(relative)
                if not os.path.lexists(place):
                    os.symlink(f"{project}/{relative}", place)
    return mirror


def _give_folder(entry: os.DirEntry[str], place: str, mirror: _Mirror) -> bool:
    """Whether the project's folder has, or now gets, a real folder in the workspace."""
    if os.path.lexists(place):
        return os.path.isdir(place) and not os.path.islink(place)
    if (
        entry.is_symlink()
        or len(mirror.folders) >= MOST_FOLDERS
        or len(mirror.links) >= MOST_LINKS
        or entry.name == "node_modules"
        or os.path.exists(f"{entry.path}/pyvenv.cfg")
        or len(_visible(entry.path, BIG_FOLDER + 1)) > BIG_FOLDER
    ):
        return False
    os.mkdir(place)
    return True


def _visible(folder: str, most: int | None = None) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            shown = (e for e in entries if e.name[0] != "." and e.name != "__pycache__")
            return sorted(itertools.islice(shown, most), key=lambda entry: entry.name)
    except OSError:
        return []


def _remove(links: set[str], folders: set[str]) -> None:
    here = runtime.current()
    for link in links:
        if is_own_link(here.workspace / link):
            (here.workspace / link).unlink()
    for folder in sorted(folders, reverse=True):
        place = here.workspace / folder
        # Behind a link lies the project's own folder.
        if os.path.realpath(place) == str(place) and not here.start.is_relative_to(place):
            with suppress(OSError):
                place.rmdir()
