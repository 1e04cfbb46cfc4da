"""Files that the host has put within this kernel's reach."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .. import runtime


def path_of(name: str) -> Path:
    here = runtime.current()
    return (here.inbox or here.tmp / "inbox") / name


def append(name: str, buffers: Iterable[memoryview] = ()) -> None:
    """How a host that shares no disk fills a file."""
    path_of(name).parent.mkdir(parents=True, exist_ok=True)
    with path_of(name).open("ab") as file:
        file.writelines(buffers)


def document(start: str | None, buffers: list[memoryview]) -> Any:
    """JSON in a call's buffer. If one message could not hold it, the file `start` has the rest."""
    if start is None:
        return json.loads(bytes(buffers[0]))
    text = path_of(start).read_bytes() + buffers[0]
    discard([start])
    return json.loads(text)


def discard(names: Iterable[str]) -> None:
    if runtime.current().inbox is None:
        for name in names:
            path_of(name).unlink(missing_ok=True)
