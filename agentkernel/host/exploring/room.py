"""Sharing out kernels and memory among approaches. One may always run, under its own limit."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from agentkernel.host.session import lifecycle
from agentkernel.host.session.live import LiveSession
from agentkernel.kernel.local.memory import default_limit

_LOOK_SECONDS = 0.25
# What a new kernel takes, before any has been seen.
_LEAST_NEED = 80_000_000


@dataclass
class _Seat:
    fork: LiveSession
    # Stops its turn, so that it queues again.
    evict: Callable[[], None]
    held: int = 0
    is_leaving: bool = False


class Room:
    def __init__(self, parent: LiveSession) -> None:
        settings = parent.profile.settings
        self._parent, self._most_kernels = parent, settings.max_kernels
        self._limit = settings.memory_limit or default_limit()
        self._seats: list[_Seat] = []
        # The most that an approach has held, which each is then expected to need.
        self._need = _LEAST_NEED
        self._held_by_parent = 0
        self._queue, self._changed = asyncio.Lock(), asyncio.Event()

    async def clear(self, count: int, *, may_pause: bool) -> None:
        """The parent's kernel gives way, if it stands in the way and a pause loses nothing."""
        kernel = self._parent.kernel
        self._held_by_parent = await _held_by(self._parent)
        crowded = count >= self._most_kernels or self._held_by_parent * (count + 1) > self._limit
        if may_pause and kernel.running and crowded and not await kernel.holds_something_live():
            await lifecycle.pause(self._parent)
            self._held_by_parent = 0

    async def enter(self, fork: LiveSession, evict: Callable[[], None]) -> None:
        async with self._queue:
            while self._seats and not self._fits_another():
                self._changed.clear()
                await self._changed.wait()
            self._seats.append(_Seat(fork, evict))

    def leave(self, fork: LiveSession) -> None:
        self._seats = [seat for seat in self._seats if seat.fork is not fork]
        self._changed.set()

    async def watch(self) -> None:
        """Past the limit, the approach that came last goes back into the queue."""
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            for seat in list(self._seats):
                seat.held = await _held_by(seat.fork)
                self._need = max(self._need, seat.held)
            staying = [seat for seat in self._seats if not seat.is_leaving]
            if (
                staying[1:]
                and self._held_by_parent + sum(seat.held for seat in staying) > self._limit
            ):
                staying[-1].is_leaving = True
                staying[-1].evict()

    def _fits_another(self) -> bool:
        count = len(self._seats) + 1
        has_kernel = count + self._parent.kernel.running <= self._most_kernels
        return has_kernel and self._held_by_parent + count * self._need <= self._limit


async def _held_by(session: LiveSession) -> int:
    return await session.kernel.current.memory() if session.kernel.running else 0
