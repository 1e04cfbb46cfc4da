"""Waiting for work that a stop signal may cut short."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

T = TypeVar("T")


async def until_stopped(
    stop: asyncio.Event, work: Awaitable[T], timeout: float | None = None, grace: float = 0.0
) -> "asyncio.Future[T]":
    """The work once it has ended: cancelled, if the timeout or the stop and `grace` came first."""
    task, stopped = asyncio.ensure_future(work), asyncio.ensure_future(stop.wait())
    try:
        await asyncio.wait([task, stopped], timeout=timeout, return_when="FIRST_COMPLETED")
        if grace and not task.done():
            await asyncio.wait([task], timeout=grace)
    finally:
        stopped.cancel()
        if task.cancel():
            await asyncio.wait([task])
    return task
