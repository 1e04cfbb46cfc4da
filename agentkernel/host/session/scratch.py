"""A kernel for one job, beside a session whose own kernel and folders it does not touch."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from agentkernel.errors import TrustRequiredError
from agentkernel.host.session.live import LiveSession
from agentkernel.kernel.interface import Kernel, Launch
from agentkernel.kernel.layout import remove_tree
from agentkernel.kernel.pool import KernelPool


@asynccontextmanager
async def scratch_kernel(
    session: LiveSession, pool: KernelPool, launch: Launch
) -> AsyncIterator[tuple[Kernel, Path]]:
    """Yields the kernel, and a place for one file at a time."""
    # Opening a session empties its transfer folder, so not even a killed host leaves this.
    scratch, kernel = session.transfer_file(), None
    try:
        kernel = await pool.acquire(launch, scratch / "work")
        await kernel.prepare(launch)
        scratch.mkdir(mode=0o700, exist_ok=True)
        yield kernel, scratch / "file"
    finally:
        await asyncio.shield(_clear_away(kernel, scratch))


async def check_trust(
    session: LiveSession, kernel: Kernel, launch: Launch, *, runs_imported_code: bool = False
) -> None:
    if kernel.isolation.mode != "none" or launch.settings.trust_stored:
        return
    if runs_imported_code or not await asyncio.to_thread(session.made_here):
        raise TrustRequiredError(
            f"This would run code that came to the session {session.name!r} from "
            "elsewhere. Turn isolation on, or set trust_stored=True if you trust its source."
        )


async def _clear_away(kernel: Kernel | None, scratch: Path) -> None:
    if kernel:
        await kernel.stop()
    await asyncio.to_thread(remove_tree, scratch)
