"""Files that the host has put within this kernel's reach."""

from collections.abc import Iterable
from pathlib import Path

from .. import runtime


def path_of(name: str) -> Path:
    here = runtime.current()
    return (here.inbox or here.tmp / "inbox") / name


def append(name: str, buffers: Iterable[memoryview] = ()) -> None:
    """How a host that shares no disk fills a file."""
    path_of(name).parent.mkdir(parents=True, exist_ok=True)
    with path_of(name).open("ab") as file:
        file.writelines(buffers)


def discard(names: Iterable[str]) -> None:
    if runtime.current().inbox is None:
        for name in names:
            path_of(name).unlink(missing_ok=True)
