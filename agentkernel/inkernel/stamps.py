"""Tell with one `stat` each whether folders have gained, lost or replaced an entry."""

import os
import time
from collections.abc import Iterable

_SECOND = 10**9
_CLOCK_TICK = _SECOND // 50


def is_settled(changed_ns: int) -> bool:
    """A second change within the same tick of the file system's clock would look like none."""
    tick = _CLOCK_TICK if changed_ns % _SECOND else 2 * _SECOND
    return abs(time.time_ns() - changed_ns) >= tick


def _stamp(folder: str) -> list[int]:
    try:
        status = os.stat(folder)
    except (OSError, ValueError):
        return [0, 0]
    return [status.st_ino, status.st_ctime_ns]


class Stamps:
    """`unchanged` is False until the first `take`."""

    def __init__(self) -> None:
        self._taken: dict[str, list[int]] = {}
        self._reliable = False

    def take(self, folders: Iterable[str | os.PathLike[str]] = ()) -> None:
        """Start afresh. Stamp a folder before reading it, or a change in between is missed."""
        self._taken, self._reliable = {}, True
        for folder in folders:
            self.add(folder)

    def add(self, folder: str | os.PathLike[str]) -> None:
        _, changed = self._taken[os.fspath(folder)] = _stamp(os.fspath(folder))
        if not is_settled(changed):
            self._reliable = False

    def unchanged(self) -> bool:
        return self._reliable and all(_stamp(path) == was for path, was in self._taken.items())
