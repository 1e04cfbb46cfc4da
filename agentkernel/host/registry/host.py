"""The host: which sessions this process has open, and when it lets go of them."""

import asyncio
import logging
import resource
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Coroutine, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from agentkernel.errors import AgentKernelError, AlreadyExistsError, SessionNotFoundError
from agentkernel.host.registry.kernels import Kernels
from agentkernel.host.registry.listing import stored_info
from agentkernel.host.registry.pacing import Pacer
from agentkernel.host.registry.profiles import NotebookOf, Profiles, no_notebook
from agentkernel.host.registry.timers import Timers
from agentkernel.host.session import lifecycle
from agentkernel.host.session.live import LiveSession
from agentkernel.host.session.operation import PATIENT_FILING, UPKEEP
from agentkernel.host.session.peer import Peer, nobody
from agentkernel.host.session.profile import Profile
from agentkernel.kernel.disk import stats_below
from agentkernel.models.providers import close_models
from agentkernel.protocol.commands import Context, Create
from agentkernel.protocol.results import SessionInfo
from agentkernel.settings import Settings
from agentkernel.store import durable, log
from agentkernel.store.catalog import Catalog, check_name
from agentkernel.store.log import LOG_NAME

logger = logging.getLogger(__name__)
T = TypeVar("T")
# A paused session with no client stays open this long, so that HTTP calls do not reread its log.
_LINGER_SECONDS = 60
_CLOSING_SECONDS = 15
_OTHER_FILES = 768


class Host:
    def __init__(
        self,
        settings: Settings,
        address: str | None = None,
        credentials: Mapping[str, str] | None = None,
        notebook_of: NotebookOf = no_notebook,
    ) -> None:
        """A server, which outlives its clients, gives all of these. Another host gives settings."""
        self.settings = settings
        self.address = address
        # Where other processes can reach it, which the holder of a session's lock makes known.
        self.port = address
        self.sessions: dict[Path, LiveSession] = {}
        # The stores that have been used, each with an interpreter that suits it.
        self.stores: dict[Path, Context] = {}
        # Held while a notebook's sessions are opened or moved.
        self.filing: defaultdict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.profiles = Profiles(settings, credentials or {}, self.sessions.values(), notebook_of)
        self.kernels = Kernels(self.sessions.values())
        self.pacer = Pacer()
        self.timers = Timers(self._tend, self.spawn)
        self._tasks: set[asyncio.Task[Any]] = set()
        self._is_closing = False

    async def attach(
        self, peer: Peer, catalog: Catalog, name: str, profile: Profile, create: Create
    ) -> LiveSession:
        """It never waits for a long operation, so that a client can come to interrupt one."""
        check_name(name)
        session = self._at_work(catalog, name) if create != "always" else None
        session = session or await self._open(catalog, name, profile, create)
        session.peers.add(peer)
        self.stores[catalog.store] = profile.context
        profile.teach(session.secrets)
        due = session.history.unfinished or lifecycle.expiry_is_due(session, profile.settings)
        try:
            if due and not session.operations.long:
                async with session.operate(PATIENT_FILING):
                    await lifecycle.expire_if_due(session, profile.settings)
        except AgentKernelError as error:  # A full disk must not keep a session from being read.
            logger.warning("Session %s: %s", session.folder.name, error)
        self.timers.schedule(session)
        return session

    def detach(self, peer: Peer, session: LiveSession) -> None:
        peer.leave()
        session.peers.discard(peer)
        if session.approvals.forget(peer):
            session.announce()
        self.timers.schedule(session)

    @asynccontextmanager
    async def visiting(
        self, catalog: Catalog, name: str, profile: Profile
    ) -> AsyncIterator[LiveSession]:
        """Another session, held open for work that belongs to no client of its own."""
        visitor = Peer(nobody)
        session = await self.attach(visitor, catalog, name, profile, "never")
        try:
            yield session
        finally:
            self.detach(visitor, session)
            if not self.address and not session.peers and not session.operations.holder:
                await asyncio.shield(self.release(session, unless_attached=True))

    async def listing(self, catalog: Catalog, settings: Settings) -> list[SessionInfo]:
        def read() -> list[SessionInfo]:
            found = []
            for folder, metadata in catalog.sessions().items():
                with suppress(FileNotFoundError):  # It was deleted meanwhile.
                    session = self.sessions.get(folder)
                    info = (
                        session.info()
                        if session
                        else stored_info(catalog, folder, metadata, settings)
                    )
                    info.size = sum(stat.st_size for stat in stats_below(folder))
                    found.append(info)
            return found

        async with self.filing[catalog.notebook]:
            pass  # A move that is under way finishes first.
        return await asyncio.to_thread(read)

    def forget(self, session: LiveSession) -> None:
        """Let go of a session whose kernel has stopped."""
        if not session.closed:
            del self.sessions[session.folder]
            # They would hear that it is gone. A lost connection has them come back for it.
            for peer in list(session.peers) if self._is_closing else ():
                session.peers.discard(peer)
            session.close()
            self.timers.cancel(session)

    def expect_prompts(self, profile: Profile) -> None:
        """Only a server has time on its hands before the first."""
        if self.address:
            self.spawn(profile.preload_model())

    def spawn(self, work: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
        """Run work that goes on whatever becomes of the client that asked for it."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def close(self) -> None:
        """Interrupt what runs, then pause every session."""
        self._is_closing = True
        for session in self.sessions.values():
            session.operations.interrupt()
        closing = [self.spawn(self.release(session)) for session in self.sessions.values()]
        if closing:
            await asyncio.wait(closing, timeout=_CLOSING_SECONDS)
        for task in self._tasks:
            task.cancel()
        for session in list(self.sessions.values()):
            await session.kernel.stop()
            await session.mcp.stop()
            self.forget(session)
        await self.kernels.close()
        await close_models()

    async def release(self, session: LiveSession, *, unless_attached: bool = False) -> None:
        with suppress(SessionNotFoundError):
            async with session.operate(UPKEEP):
                if unless_attached and session.peers:
                    return
                try:
                    await lifecycle.pause(session)
                except AgentKernelError as error:
                    logger.warning("Session %s: %s", session.folder.name, error)
                    await session.kernel.stop()
                if not (unless_attached and session.peers):
                    self.forget(session)

    def _at_work(self, catalog: Catalog, name: str) -> LiveSession | None:
        """A move of its notebook may hold `filing` for as long as such a session's work takes."""
        for session in self.sessions.values():
            if session.operations.long and (session.catalog, session.name) == (catalog, name):
                return session
        return None

    async def _open(
        self, catalog: Catalog, name: str, profile: Profile, create: Create
    ) -> LiveSession:
        async with self.filing[catalog.notebook]:
            folder = await asyncio.to_thread(_find_or_create, catalog, name, create)
            if folder not in self.sessions:
                _allow_open_files(len(self.sessions) + _OTHER_FILES)
                opening = (catalog, folder, profile, self.port, self.kernels.acquire)
                self.sessions[folder] = await asyncio.to_thread(LiveSession, *opening)
            return self.sessions[folder]

    async def _tend(self, session: LiveSession) -> float | None:
        """Returns the seconds until the next look."""
        if session.running:
            return None  # The end of the turn schedules one.
        async with session.operate(UPKEEP):
            wait = await lifecycle.tend(session)
            if not session.peers and not session.kernel.running:
                wait = _LINGER_SECONDS - (time.time() - session.last_use)
                if wait <= 0 or not self.address:
                    await session.kernel.stop()
                    self.forget(session)
        return wait


def _allow_open_files(count: int) -> None:
    """Each open session holds its lock file, and a process usually starts with room for 1,024."""
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= allowed < count:
        with suppress(ValueError, OSError):
            wanted = 2 * count if most == resource.RLIM_INFINITY else min(2 * count, most)
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))


def _find_or_create(catalog: Catalog, name: str, create: Create) -> Path:
    if create != "always" and (folder := catalog.find(name)):
        return folder
    if create == "never":
        names = ", ".join(metadata.name for metadata in catalog.sessions().values())
        known = f"Its sessions are: {names}." if names else "It has none yet."
        raise SessionNotFoundError(f"{catalog.notebook} has no session named {name!r}. {known}")
    header = log.encode([log.first_record()])
    try:
        return catalog.create(name, lambda folder: durable.write_file(folder / LOG_NAME, header))
    except AlreadyExistsError:
        if create == "always":
            raise
        return _find_or_create(catalog, name, "never")  # Another process got there first.
