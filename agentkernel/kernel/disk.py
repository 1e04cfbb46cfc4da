"""The size of a session's working folders, measured no more often than is needed."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# Walking the folders may take a twentieth of the time.
_REST = 20
_QUICK_SECONDS = 0.1


class DiskUse:
    """Methods other than `may_exceed` and `due` block."""

    def __init__(self, folders: list[Path]) -> None:
        self._folders = folders
        self.size = 0
        self._free = 0
        self._growth = 0
        self._next_walk = 0.0
        self.is_quick = True

    def may_exceed(self, limit: int) -> bool:
        """The folders can hardly have grown by more than the disk's free space has shrunk."""
        free = self._free_space()
        self._growth += max(0, self._free - free)
        self._free = free
        return self.size + self._growth > limit

    def due(self) -> bool:
        return time.monotonic() >= self._next_walk

    def measure(self) -> int:
        began = time.monotonic()
        self._free, self._growth = self._free_space(), 0
        files = (status for folder in self._folders for status in stats_below(folder))
        # A sparse file counts in full, because a checkpoint has to read it all.
        self.size = sum(status.st_size // max(1, status.st_nlink) for status in files)
        ended = time.monotonic()
        self._next_walk = ended + _REST * (ended - began)
        self.is_quick = ended - began < _QUICK_SECONDS
        return self.size

    def _free_space(self) -> int:
        try:
            return shutil.disk_usage(self._folders[0]).free
        except OSError:
            return 0


def stats_below(folder: Path) -> Iterator[os.stat_result]:
    """The regular files below a folder that a kernel may be changing. Follows no link."""
    waiting = [str(folder)]
    while waiting:
        with suppress(OSError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
                elif entry.is_file(follow_symlinks=False):
                    with suppress(OSError):
                        yield entry.stat(follow_symlinks=False)
