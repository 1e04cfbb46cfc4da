"""Where a notebook's sessions are, and how one is created, renamed or moved."""

import functools
import hashlib
import hmac
import os
import re
import secrets
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec
from filelock import FileLock
from jupyter_core.paths import jupyter_data_dir

from agentkernel.errors import (
    AlreadyExistsError,
    InvalidInputError,
    SessionNotFoundError,
    StoreDamagedError,
)
from agentkernel.masking import excerpt
from agentkernel.project.hiding import STORE_NAME
from agentkernel.store import durable

# In bytes. Linux takes 4,095 for a whole path, of which a root and the store need a part.
_LONGEST_NAME, _LONGEST_PATH = 255, 3000
_FOLDER = re.compile("[0-9a-f]{16}")


class Metadata(msgspec.Struct, frozen=True, kw_only=True):
    """`session.json`: what a listing needs, without reading the log."""

    name: str
    # A file name in a store beside the notebook, so that the folder can move. Else a full path.
    notebook: str
    created: float
    # Shows that this user made the session here. Without it, stored pickles are not trusted.
    seal: str = ""
    expired: bool = False
    # The `expire_after` of the last open, so that a sweep with other settings respects it.
    keep_for: float = 0.0
    # The notebook's place in the workspace when a kernel last started, and its folder then.
    place: str | None = None
    folder: str | None = None
    # A digest of the setting `user`, once a client has given one.
    user: str | None = None


def check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise InvalidInputError(
            f"{excerpt(name, 80)!r} is not a valid session name. Use 1 to 64 letters, digits, "
            "'_', '-' or '.', and start with a letter or a digit."
        )


def check_path(given: str) -> None:
    """Refuse what no file could be named, before the system does so with a bare `OSError`."""
    if "\0" in given:
        raise InvalidInputError(f"{excerpt(given, 80)!r} is not a path.")
    encoded = os.fsencode(given)
    if len(encoded) > _LONGEST_PATH or max(map(len, encoded.split(b"/"))) > _LONGEST_NAME:
        raise InvalidInputError(
            f"The path {excerpt(given, 80)!r} is too long. A name in it may have {_LONGEST_NAME} "
            f"bytes, and the whole {_LONGEST_PATH:,}."
        )


def read_metadata(folder: Path) -> Metadata:
    path = folder / "session.json"
    try:
        with durable.reading(path):
            return msgspec.json.decode(path.read_text("utf-8-sig"), type=Metadata)
    except StoreDamagedError:
        if any(folder.glob("log.*")):
            raise
        raise SessionNotFoundError(f"The session in {folder} was deleted.") from None


def write_metadata(folder: Path, metadata: Metadata) -> None:
    with durable.storing(folder):
        durable.write_file(folder / "session.json", msgspec.json.encode(metadata))


def user_folder() -> Path:
    return Path(jupyter_data_dir()) / "agentkernel"


def seal_for(folder: Path) -> str:
    """This user's mark for a session, or "" where the user has no folder to keep a key in."""
    path = user_folder() / "seal.key"
    try:
        if not path.exists():
            durable.make_folder(path.parent)
            with FileLock(path.with_suffix(".lock")):
                if not path.exists():
                    durable.write_file(path, secrets.token_bytes(32))
        return hmac.new(path.read_bytes(), folder.name.encode(), "sha256").hexdigest()
    except OSError:
        return ""


def stored_sessions(store: Path) -> dict[Path, Metadata]:
    """Every session in a store, oldest first."""
    return dict(sorted(_described(store), key=lambda item: item[1].created))


def _described(store: Path) -> Iterator[tuple[Path, Metadata]]:
    """Damage is raised last, so that it does not keep an intact session from being found."""
    damage, known = None, _known(store)
    try:
        names = [name for name in os.listdir(store) if _FOLDER.fullmatch(name)]
    except OSError:
        names = []
    for name in known.keys() - names:
        known.pop(name, None)
    for name in names:
        try:
            yield _as_it_is(store, name, known)
        except SessionNotFoundError:
            continue
        except StoreDamagedError as error:
            damage = error
    if damage:
        raise damage


class _Known(NamedTuple):
    stamp: tuple[int, int, int] | None
    folder: Path
    metadata: Metadata


@functools.lru_cache(maxsize=32)
def _known(store: Path) -> dict[str, _Known]:
    """By folder name. A service has thousands of sessions, and each opening looks among them."""
    return {}


def _as_it_is(store: Path, name: str, known: dict[str, _Known]) -> tuple[Path, Metadata]:
    stamp = None
    with suppress(OSError):
        found = os.stat(f"{store}/{name}/session.json")
        stamp = found.st_ino, found.st_ctime_ns, found.st_size
    if stamp is None or (entry := known.get(name)) is None or entry.stamp != stamp:
        entry = known[name] = _Known(stamp, store / name, read_metadata(store / name))
    return entry.folder, entry.metadata


@dataclass(frozen=True)
class Catalog:
    """The sessions of one notebook, or of a folder where there is no notebook."""

    notebook: Path
    notebook_dir: Path
    store: Path

    @classmethod
    def of(cls, notebook: str | os.PathLike[str], storage_dir: str | None) -> "Catalog":
        if "\0" in os.fspath(notebook) or not os.fspath(notebook):
            raise InvalidInputError(f"{notebook!r} is not the path of a notebook.")
        path = Path(os.path.abspath(os.path.expanduser(notebook)))
        path = path.resolve() if os.path.isdir(path) else path.parent.resolve() / path.name
        folder = path if os.path.isdir(path) else path.parent
        store = Path(storage_dir).resolve() if storage_dir else folder / STORE_NAME
        return cls(path, folder, store)

    @property
    def key(self) -> str:
        if self.store != self.notebook_dir / STORE_NAME:
            return str(self.notebook)
        return str(self.notebook.relative_to(self.notebook_dir))

    def sessions(self) -> dict[Path, Metadata]:
        everything, key = stored_sessions(self.store).items(), self.key
        return {folder: metadata for folder, metadata in everything if metadata.notebook == key}

    def neighbours(self) -> list["Catalog"]:
        """The other notebooks that have sessions in this store."""
        keys = dict.fromkeys(each.notebook for each in stored_sessions(self.store).values())
        paths = (self.store.parent / key for key in keys if key != self.key)
        return [Catalog(path, path.parent, self.store) for path in paths if not path.is_dir()]

    @property
    def emptied(self) -> Path:
        """A file that says that a session was deleted, so the notebook is no fresh copy."""
        return self.store / f".emptied-{hashlib.sha256(os.fsencode(self.key)).hexdigest()[:16]}"

    def find(self, name: str) -> Path | None:
        key = self.key

        def fits(metadata: Metadata) -> bool:
            return metadata.name == name and metadata.notebook == key

        for last in list(_known(self.store).values()):
            if fits(last.metadata):
                with suppress(SessionNotFoundError, StoreDamagedError):
                    if fits(read_metadata(last.folder)):
                        return last.folder
        return next((folder for folder, metadata in _described(self.store) if fits(metadata)), None)

    def create(
        self,
        name: str,
        fill: Callable[[Path], None],
        *,
        trusted: bool = True,
        user: str | None = None,
    ) -> Path:
        """Make a session whole or not at all. `fill` writes its content into the folder given."""
        folder = self.store / secrets.token_hex(8)
        draft = self.store / f".new-{folder.name}"
        seal = seal_for(folder) if trusted else ""
        with self._claiming(name):
            try:
                draft.mkdir(mode=0o700)
                fill(draft)
                metadata = Metadata(
                    name=name, notebook=self.key, created=time.time(), seal=seal, user=user
                )
                write_metadata(draft, metadata)
                durable.rename(draft, folder)
            except BaseException:
                with suppress(OSError):  # It has its name already if only the last sync failed.
                    folder.rename(draft)
                shutil.rmtree(draft, ignore_errors=True)
                raise
        return folder

    def refile(self, folder: Path, name: str) -> Path:
        """File a stored session under this notebook and this name. Returns its new folder."""
        target = self.store / folder.name
        with self._claiming(name, by=folder):
            metadata = msgspec.structs.replace(read_metadata(folder), name=name, notebook=self.key)
            if target != folder:
                if target.exists():
                    raise AlreadyExistsError(f"A copy of this session is already in {target}.")
                shutil.move(folder, target)
            write_metadata(target, metadata)
        return target

    @contextmanager
    def _claiming(self, name: str, by: Path | None = None) -> Iterator[None]:
        check_name(name)
        if not self.notebook_dir.is_dir():
            raise InvalidInputError(
                f"The folder {self.notebook_dir} does not exist. Check the notebook's path."
            )
        with durable.storing(self.store):
            durable.make_folder(self.store)
            with FileLock(self.store / ".lock", mode=0o600):
                if not (self.store / ".gitignore").exists():
                    durable.write_file(self.store / ".gitignore", b"*\n")
                for abandoned in self.store.glob(".new-*"):
                    shutil.rmtree(abandoned, ignore_errors=True)
                if self.find(name) not in (None, by):
                    raise AlreadyExistsError(
                        f"{self.notebook.name} already has a session named {name!r}. "
                        "Choose another name, or delete that session."
                    )
                yield
