"""1,000 sessions that only chat, 100 of them in a turn at once: `python -m benchmarks.chats`."""

import asyncio
import gc
import os
import random
import statistics
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import anthropic
import psutil

from agentkernel import AsyncSession
from benchmarks.harness import heading, report, slow_model

SESSIONS, AT_ONCE, REPLY_SECONDS, ROUNDS = 1000, 100, 2.0, 2
Ask = Callable[[int], Awaitable[bool]]


async def crowd(ask: Ask, jobs: list[int], *, spread: float) -> tuple[list[float], int]:
    """Each turn's seconds, and how many failed. The callers begin within `spread` seconds."""
    times, failed, waiting, chance = [], 0, iter(jobs), random.Random(0)

    async def caller() -> None:
        nonlocal failed
        await asyncio.sleep(chance.uniform(0, spread))
        for job in waiting:
            started = time.perf_counter()
            went_well = await ask(job)
            failed += not went_well
            times.append(time.perf_counter() - started)

    await asyncio.gather(*(caller() for _ in range(AT_ONCE)))
    return times, failed


async def measure(folder: Path, url: str) -> None:
    options: dict[str, Any] = {"base_url": url, "builtin_tools": ["memory"], "persona": "A clerk."}
    client = anthropic.AsyncAnthropic(base_url=url, api_key="none")

    async def open_(number: int) -> AsyncSession:
        return await AsyncSession.open(folder, f"s{number}", user=number, **options)

    async def ours(number: int) -> bool:
        return (await sessions[number].run("Hello")).answer.startswith("Thank you")

    async def bare(number: int) -> bool:
        said: Any = [{"role": "user", "content": "Hello"}]
        asking = client.messages.create(model="m", max_tokens=99, messages=said, stream=True)
        return bool([event async for event in await asking])

    async with await open_(-1) as first:
        await asyncio.gather(first.run("Hello"), bare(0))
    before, started = resident(), time.perf_counter()
    sessions = [await open_(number) for number in range(SESSIONS)]
    opening = (time.perf_counter() - started) / SESSIONS
    jobs = [*range(SESSIONS)] * ROUNDS
    steady, failed = await crowd(ours, jobs, spread=REPLY_SECONDS)
    held = (resident() - before) / SESSIONS
    peer, _ = await crowd(bare, jobs[:SESSIONS], spread=REPLY_SECONDS)
    burst, peer_burst = [], []
    # One burst says little: a garbage collection may fall in it, or in the peer's.
    for first in range(0, SESSIONS, AT_ONCE):
        times, more_failed = await crowd(ours, jobs[first : first + AT_ONCE], spread=0)
        burst, failed = burst + times, failed + more_failed
        peer_burst += (await crowd(bare, jobs[:AT_ONCE], spread=0))[0]

    heading(f"{SESSIONS:,} chats, {AT_ONCE} in a turn at once")
    for what, own, other in (("steadily", steady, peer), ("in one instant", burst, peer_burst)):
        added = statistics.median(own) - statistics.median(other)
        report(f"Added to a bare SDK call, to 50 ms: prompts come {what}", added, 0.05, "ms", 1)
    report("Memory of an idle session, to 0.5 MB", held, 500_000, "kB", 1)
    slowest = statistics.quantiles(steady, n=100)[98] - statistics.median(peer)
    print(
        f"\n{failed} of {len(steady) + len(burst):,} turns failed. At p99 a steady "
        f"turn took {slowest * 1e3:.0f} ms more. A session took {opening * 1e3:.0f} ms to create. "
        f"Beside the model's there are {len(psutil.Process().children()) - 1} child processes."
    )
    for session in sessions:
        await session.close()


def resident() -> int:
    gc.collect()
    return int(psutil.Process().memory_info().rss)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, slow_model(REPLY_SECONDS) as url:
        os.environ["JUPYTER_DATA_DIR"] = folder
        asyncio.run(measure(Path(folder), url))


if __name__ == "__main__":
    main()
