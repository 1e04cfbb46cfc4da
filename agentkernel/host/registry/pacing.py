"""Spacing out prompts that come together, so that those under way are served first.

An event loop advances all its tasks a step at a time. A crowd of turns would so all end at the
last moment, and their callers come back as a crowd. One after another, they wait half as long.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

T = TypeVar("T")
# About as many rounds of the loop as take a turn from here to its request.
_HEAD_START = 20
_TOGETHER_SECONDS = 0.005


class Pacer:
    def __init__(self) -> None:
        self._gate = asyncio.Lock()
        self._last = 0.0

    async def paced(self, work: Callable[[], Awaitable[T]]) -> T:
        """It never waits for other work to end, and on an idle loop hardly at all."""
        is_crowded = self._gate.locked() or time.monotonic() - self._last < _TOGETHER_SECONDS
        async with self._gate:
            for _ in range(_HEAD_START if is_crowded else 0):
                await asyncio.sleep(0)
            self._last = time.monotonic()
        return await work()
