"""Learn from Linux which pages of memory were written, by this process or by a system call.

It takes userfaultfd in its asynchronous mode and PAGEMAP_SCAN, so Linux 6.7 or newer, and a
container that allows them. A watched page costs one quick fault on its first write.
"""

import ctypes
import functools
import mmap
import os
import re
import struct
import sys
from contextlib import suppress

from ... import runtime

Span = tuple[int, int]
_SYSCALLS = {"x86_64": 323, "aarch64": 282}
_USER_MODE_ONLY = 1
_API, _REGISTER, _UNREGISTER, _SCAN = 0xC018AA3F, 0xC020AA00, 0x8010AA01, 0xC0606610
_VERSION, _WP_UNPOPULATED, _WP_ASYNC, _MODE_WP = 0xAA, 1 << 13, 1 << 15, 2
_PROTECT_AGAIN, _ONLY_IF_WATCHED, _IS_WRITTEN = 1, 2, 2
_MOST_SPANS = 4096
# A device, or a queue of reads, writes to memory with no fault.
_DEVICE, _QUEUES = re.compile(rb"/dev/(?<= /dev/)(?!shm/|zero)"), (b"[io_uring]", b"[aio]")
_MAPPING = re.compile(rb"^(\w+)-(\w+) (\S+) \S+ \S+ (\d+) *(.*)$", re.MULTILINE)


@functools.cache
def _descriptor(process: int) -> int | None:
    """By process, since one that a fork inherits is about its parent's memory."""
    if sys.platform != "linux" or (number := _SYSCALLS.get(os.uname().machine)) is None:
        return None
    if (opened := ctypes.CDLL(None).syscall(number, os.O_CLOEXEC | _USER_MODE_ONLY)) < 0:
        return None
    try:
        _ask(opened, _API, _VERSION, _WP_UNPOPULATED | _WP_ASYNC, 0)
    except OSError:
        os.close(opened)
        return None
    return int(opened)


def _ask(descriptor: int, request: int, *fields: int) -> tuple[int, tuple[int, ...]]:
    import fcntl

    argument = bytearray(struct.pack(f"{len(fields)}Q", *fields))
    return fcntl.ioctl(descriptor, request, argument), struct.unpack(f"{len(fields)}Q", argument)


def whole_pages(start: int, size: int) -> Span:
    return start + -start % mmap.PAGESIZE, start + size - (start + size) % mmap.PAGESIZE


class Writes:
    """For one pass."""

    def since_last_asked(self, pages: Span, *, begin: bool) -> list[Span] | None:
        """None if that cannot be known. With `begin`, they are watched from now on."""
        if not (descriptor := _descriptor(os.getpid())):
            return None
        with suppress(OSError):
            return None if self._has_unseen_writer else _scan(*pages)
        with suppress(OSError):
            if begin and not self._has_unseen_writer and self._is_private(*pages):
                _ask(descriptor, _REGISTER, pages[0], pages[1] - pages[0], _MODE_WP, 0)
                _scan(*pages)
                return [pages]
        return None

    def stop(self, pages: Span) -> None:
        if descriptor := _descriptor(os.getpid()):
            with suppress(OSError):
                _ask(descriptor, _UNREGISTER, pages[0], pages[1] - pages[0])

    @functools.cached_property
    def _has_unseen_writer(self) -> bool:
        maps = _maps()
        return bool(_DEVICE.search(maps)) or any(queue in maps for queue in _QUEUES)

    @functools.cached_property
    def _private(self) -> list[Span]:
        """Runs of what no other process can change: anonymous memory, and maps of packs."""
        inbox = runtime.current().inbox
        packs = os.fsencode(f"{inbox}/") if inbox else b"\0"
        runs: list[Span] = []
        for start, end, access, inode, path in _MAPPING.findall(_maps()):
            if access.endswith(b"p") and (inode == b"0" or path.startswith(packs)):
                low = runs.pop()[0] if runs and runs[-1][1] == int(start, 16) else int(start, 16)
                runs.append((low, int(end, 16)))
        return runs

    def _is_private(self, start: int, end: int) -> bool:
        return any(low <= start and end <= high for low, high in self._private)


def _maps() -> bytes:
    with open("/proc/self/maps", "rb") as file:
        return file.read()


def _scan(start: int, end: int) -> list[Span]:
    """Raises `OSError` unless all of it is watched, as when it has been mapped anew."""
    found: list[Span] = []
    regions = (ctypes.c_uint64 * (3 * _MOST_SPANS))()
    with open("/proc/self/pagemap", "rb", buffering=0) as pagemap:
        while start < end:
            walk = (96, _PROTECT_AGAIN | _ONLY_IF_WATCHED, start, end, 0)
            wanted = (ctypes.addressof(regions), _MOST_SPANS, 0, 0, _IS_WRITTEN, 0, _IS_WRITTEN)
            count, answer = _ask(pagemap.fileno(), _SCAN, *walk, *wanted)
            found += zip(regions[: 3 * count : 3], regions[1 : 3 * count : 3], strict=True)
            start = answer[4]
    return found
