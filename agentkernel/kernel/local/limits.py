"""Watch a local kernel's memory and disk, and say when either is past its limit."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from agentkernel.kernel.disk import DiskUse
from agentkernel.kernel.execution.request import Request
from agentkernel.kernel.local import memory
from agentkernel.settings import Settings

_DURING_A_STEP, _BETWEEN_STEPS = 0.1, 1.0
# Past the limit a step may still write a little: a cache file, or the list of what to delete.
_LEEWAY = 64_000


def _amount(size: int) -> str:
    return f"{size / 10**9:.3g} GB" if size >= 10**9 else f"{size / 10**6:.3g} MB"


class Limits:
    def __init__(
        self, settings: Settings, supervisor: int, folders: list[Path], end: Callable[[str], None]
    ) -> None:
        self.settings = settings
        self._supervisor, self._end = supervisor, end
        self._disk = DiskUse(folders)
        self._allowed = 0

    async def before_step(self) -> None:
        self._allowed = max(self.settings.disk_limit, await self._disk_size() + self._leeway())

    async def watch_step(self, request: Request) -> None:
        while True:
            await asyncio.sleep(_DURING_A_STEP)
            await self.check_memory()
            await self.check_disk(request, has_time=True)

    async def watch_background(self, activity: Callable[[], object]) -> None:
        """Cells leave threads and processes running. `activity` is None during a request."""
        quiet_since, size_then = None, 0
        while True:
            await asyncio.sleep(_BETWEEN_STEPS)
            await self.check_memory()
            limit, now = self.settings.disk_limit, activity()
            if now is None or not self._disk.may_exceed(limit):
                continue
            size = await asyncio.to_thread(self._disk.measure)
            if now != quiet_since or now != activity():
                quiet_since, size_then = now, size
            elif size > max(limit, size_then + _LEEWAY):
                self._end(
                    "The kernel was ended: something that it left running kept writing past the "
                    f"disk limit of {_amount(limit)} (the disk_limit setting)."
                )

    async def memory(self) -> int:
        return await asyncio.to_thread(memory.held, self._supervisor)

    async def check_memory(self) -> None:
        limit = self.settings.memory_limit or memory.default_limit()
        if await asyncio.to_thread(memory.exceeds, self._supervisor, limit):
            self._end(
                f"The kernel ran out of memory: it passed its limit of {_amount(limit)} and was "
                "ended. Work on less data at a time, or raise the memory_limit setting."
            )

    async def check_disk(self, request: Request, *, has_time: bool = False) -> None:
        if (size := await self._disk_size(has_time)) > self._allowed:
            request.stop(
                "limit",
                f"The step was stopped: the session's files take {_amount(size)}, past the disk "
                f"limit of {_amount(self.settings.disk_limit)}. Delete files, or raise the "
                "disk_limit setting.",
            )

    def _leeway(self) -> int:
        return _LEEWAY if self._disk.size > self.settings.disk_limit else 0

    async def _disk_size(self, has_time: bool = False) -> int:
        """With no sign of growth, a long walk waits until a step is slow anyway: `has_time`."""
        is_routine = self._disk.due() and (has_time or self._disk.is_quick)
        if self._disk.may_exceed(self.settings.disk_limit) or is_routine:
            await asyncio.to_thread(self._disk.measure)
        return self._disk.size
