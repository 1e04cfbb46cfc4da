"""The kernels that a host's sessions share out: paced starts, a warm spare, and a cap."""

import asyncio
import logging
import os
import posixpath
from collections.abc import Collection
from contextlib import nullcontext

from agentkernel.errors import AgentKernelError, TrustRequiredError
from agentkernel.host.session import lifecycle
from agentkernel.host.session.live import LiveSession
from agentkernel.host.session.operation import PATIENT_FILING
from agentkernel.kernel.interface import Kernel, Launch
from agentkernel.kernel.isolation.modes import describe
from agentkernel.kernel.pool import KernelPool
from agentkernel.settings import Settings
from agentkernel.store.catalog import seal_for

log = logging.getLogger(__name__)
# A script that runs one turn and ends never pays for a spare kernel.
_SPARE_DELAY_SECONDS = 0.3


class Kernels:
    def __init__(self, sessions: Collection[LiveSession]) -> None:
        """`sessions` is a live view of those that are open."""
        self.pool = KernelPool()
        self._sessions = sessions
        self._said_unprotected = False
        # More starts at once than there are cores finish no sooner, and starve the server.
        self._starts = asyncio.Semaphore(os.cpu_count() or 1)
        self._starting = 0
        self._spare_timer: asyncio.TimerHandle | None = None

    async def acquire(self, session: LiveSession, launch: Launch) -> Kernel:
        await _check_trust(session, launch.settings)
        await _note_new_place(session)
        # A gateway may take minutes, and uses no processor here.
        async with nullcontext() if launch.settings.gateway_url else self._starts:
            self._starting += 1
            try:
                await self._make_room(launch.settings.max_kernels - self._starting)
                kernel = await self.pool.acquire(launch, session.kernel.work)
            finally:
                self._starting -= 1
        unprotected = kernel.isolation.mode == "none" and launch.settings.isolation == "auto"
        if unprotected and not self._said_unprotected:
            session.owe(kernel.isolation.summary)
            self._said_unprotected = True
        self.warm(launch)
        return kernel

    def warm(self, launch: Launch) -> None:
        if self._spare_timer:
            self._spare_timer.cancel()
        if launch.settings.warm_spare and launch.settings.has_kernel:
            loop = asyncio.get_running_loop()
            self._spare_timer = loop.call_later(_SPARE_DELAY_SECONDS, self.pool.warm, launch)

    async def close(self) -> None:
        if self._spare_timer:
            self._spare_timer.cancel()
        await self.pool.close()

    async def _make_room(self, limit: int) -> None:
        """Pause the least recently used. Turns that are running may pass the limit for a while."""
        live = [session for session in self._sessions if session.kernel.running]
        idle = [session for session in live if not session.operations.holder]
        for session in sorted(idle, key=lambda each: each.last_use)[: max(len(live) - limit, 0)]:
            # One session's interrupt must not break into another's save.
            await asyncio.shield(_pause_if_idle(session))


async def _pause_if_idle(session: LiveSession) -> None:
    if session.closed or session.operations.holder:
        return
    try:
        async with session.operate(PATIENT_FILING):
            await lifecycle.pause(session)
    except AgentKernelError as error:
        log.warning("Session %s was not paused: %s", session.folder.name, error)


async def _note_new_place(session: LiveSession) -> None:
    """The workspace copies the project, so the agent's files stay behind when a notebook moves."""
    before, now = session.metadata.place, session.place
    await session.update_metadata(place=now, folder=str(session.catalog.notebook_dir))
    if before not in (None, now):
        session.owe(
            "The notebook has a new place in its project. The workspace files that were beside it "
            f"are now in {posixpath.relpath(f'/{before}', f'/{now}')}/."
        )


async def _check_trust(session: LiveSession, settings: Settings) -> None:
    """Stored variables and packages run code when they load, so a stranger's need isolation."""
    if await asyncio.to_thread(session.made_here):
        return
    if settings.trust_stored:
        await session.update_metadata(seal=await asyncio.to_thread(seal_for, session.folder))
    elif (await asyncio.to_thread(describe, settings)).mode == "none":
        raise TrustRequiredError(
            f"The session {session.name!r} was stored by another user or machine, and "
            "loading it runs code. Turn isolation on, or set trust_stored=True if you trust its "
            "source."
        )
