"""Keeping long work off the event loop, without paying for a thread where the work is short."""

import asyncio
from collections.abc import Callable
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
# Going through this many messages or entries takes less time than the hop to a thread and back.
FEW = 200


async def in_thread_if(
    is_long: object, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs
) -> T:
    return await asyncio.to_thread(work, *args, **kwargs) if is_long else work(*args, **kwargs)
