"""Learn from Linux's inotify that nothing in some folders has changed, without looking."""

import ctypes
import functools
import os
import sys
import time
from contextlib import suppress

# Modify, attributes, close after writing, move from and to, create, delete, and the folder's own.
_CHANGES = 0x2 | 0x4 | 0x8 | 0x40 | 0x80 | 0x100 | 0x200 | 0x400 | 0x800
# Where inotify may miss a write, as another machine's to a network disk, its word lasts this long.
_TRUSTED_SECONDS = 5
# ext4, XFS, Btrfs, ZFS, F2FS, tmpfs and overlayfs, as `statfs` numbers them.
_LOCAL = {0xEF53, 0x58465342, 0x9123683E, 0x2FC12FC1, 0xF2F52010, 0x01021994, 0x794C7630}


@functools.cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)


def _is_local(folder: str) -> bool:
    status = (ctypes.c_ulong * 32)()
    return not _libc().statfs(os.fsencode(folder), status) and status[0] in _LOCAL


def _is_childless() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return True
    return False


class Watcher:
    """Where inotify is missing or used up, it is never quiet."""

    def __init__(self) -> None:
        self._descriptor = -1
        self._trusted_until = 0.0
        self._hears_all = False

    def begin(self, root: str) -> None:
        """Start afresh. Add each folder before reading it, or a change in between is missed."""
        if self._descriptor < 0 and sys.platform == "linux":
            self._descriptor = _libc().inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self._descriptor >= 0:
            while self._has_events():
                pass
            self._trusted_until = time.monotonic() + _TRUSTED_SECONDS
            self._hears_all = _is_local(root)

    def add(self, folder: str) -> None:
        watching = self._trusted_until > 0
        if (
            watching
            and _libc().inotify_add_watch(self._descriptor, os.fsencode(folder), _CHANGES) < 0
        ):
            self.distrust()

    def distrust(self) -> None:
        self._trusted_until = 0

    def may_miss_some(self) -> None:
        self._hears_all = False

    def is_quiet(self) -> bool:
        is_fresh = time.monotonic() < self._trusted_until
        # A child process may write through a memory map, which makes no event.
        if not (is_fresh or (self._hears_all and _is_childless())) or self._has_events():
            self.distrust()
        return self._trusted_until > 0

    def _has_events(self) -> bool:
        with suppress(BlockingIOError):
            return bool(os.read(self._descriptor, 64 * 1024))
        return False


def mapped_for_writing(folder: str) -> set[str]:
    """Files under `folder` that this process may change with no event and no new time."""
    with suppress(OSError), open("/proc/self/maps", "rb") as file:
        maps = file.read()
        lines = os.fsdecode(maps).splitlines() if b" rw-s " in maps else ()
        return {line.partition(f" {folder}/")[2] for line in lines if " rw-s " in line} - {""}
    return set()
