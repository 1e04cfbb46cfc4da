"""Files that the host has put within this kernel's reach."""

import json
import secrets
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from .. import runtime
from .chunks import CHUNK_SIZE, Record, is_named, names_in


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


def salvage(records: dict[str, Record]) -> dict[str, tuple[str, int, int]]:
    """Copy in the chunks that files already have where their records want them, and say where."""
    file, offset = secrets.token_hex(8), 0
    places: dict[str, tuple[str, int, int]] = {}
    for path, record in records.items():
        present = runtime.current().work / path
        with suppress(FileNotFoundError, PermissionError):
            if not present.is_file():
                continue
            with present.open("rb") as source:
                for name in names_in(record):
                    if is_named(data := source.read(CHUNK_SIZE), name) and name not in places:
                        append(file, [memoryview(data)])
                        places[name] = file, offset, len(data)
                        offset += len(data)
    return places


def discard(names: Iterable[str]) -> None:
    if runtime.current().inbox is None:
        for name in names:
            path_of(name).unlink(missing_ok=True)
