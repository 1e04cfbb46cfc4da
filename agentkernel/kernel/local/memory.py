"""The processes under a kernel's supervisor, and the memory that they hold."""

import functools
import os
import re
import time
from contextlib import suppress
from pathlib import Path

import psutil

_SHARE_OF_MACHINE = 0.75
_READINGS = 3
_BETWEEN_READINGS = 0.02


@functools.cache
def default_limit() -> int:
    """A share of the machine's memory, or of the container's."""
    total: int = psutil.virtual_memory().total
    for file in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            total = min(total, int(Path("/sys/fs/cgroup", file).read_text()))
    return int(total * _SHARE_OF_MACHINE)


def descendants(process: int) -> list[int]:
    """Parents come before their children."""
    if not os.path.exists("/proc/thread-self/children"):
        with suppress(psutil.Error):
            return [child.pid for child in psutil.Process(process).children(recursive=True)]
        return []
    # psutil would read every process on the machine, ten times a second for each busy kernel.
    found = [process]
    for parent in found:
        with suppress(OSError):
            for thread in os.listdir(f"/proc/{parent}/task"):
                with (
                    suppress(OSError),
                    open(f"/proc/{parent}/task/{thread}/children", "rb") as file,
                ):
                    found += map(int, file.read().split())
    return found[1:]


def exceeds(supervisor: int, limit: int) -> bool:
    """Shares shift while workers fork or exit, so one reading can count the same memory twice."""
    for _ in range(_READINGS):
        if not _reads_over(supervisor, limit):
            return False
        time.sleep(_BETWEEN_READINGS)
    return True


def held(supervisor: int) -> int:
    resident = _resident(supervisor)
    return sum(map(_own, resident, resident.values()))


def _reads_over(supervisor: int, limit: int) -> bool:
    return sum(_resident(supervisor).values()) > limit and held(supervisor) > limit


def _resident(supervisor: int) -> dict[int, int]:
    resident = {}
    for process in descendants(supervisor):
        with suppress(psutil.Error):
            resident[process] = psutil.Process(process).memory_info().rss
    return resident


def _own(process: int, resident: int) -> int:
    """Leaves out mapped files, and counts once what forked workers share. Slow, so asked last."""
    try:
        rollup = Path(f"/proc/{process}/smaps_rollup").read_text()
    except OSError:
        return resident if psutil.pid_exists(process) else 0
    sizes = re.findall(r"^Pss_(?:Anon|Shmem): +(\d+)", rollup, re.MULTILINE)
    return 1024 * sum(map(int, sizes)) if sizes else resident
