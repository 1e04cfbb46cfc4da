"""A session that this host has open: its parts, its clients, and who may change it when.

Nothing outside this file assigns to a field of it.
"""

import asyncio
import logging
import secrets
import shutil
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Final

import msgspec

from agentkernel.agent.memory import Memory, user_key
from agentkernel.entries.session import News
from agentkernel.errors import (
    InvalidInputError,
    SessionBusyError,
    SessionExpiredError,
    SessionNotFoundError,
    StoreDamagedError,
)
from agentkernel.events import AnyEvent, ApprovalRequest
from agentkernel.host.mcp.servers import McpServers
from agentkernel.host.mcp.wanted import Wanted, read_wanted
from agentkernel.host.session.approvals import Approvals, Rule
from agentkernel.host.session.journal import Journal
from agentkernel.host.session.kernel import SessionKernel
from agentkernel.host.session.operation import Kind, Operation, Operations, Starter
from agentkernel.host.session.peer import Peer, Peers, nobody
from agentkernel.host.session.profile import Profile
from agentkernel.host.session.unfinished import (
    ACCEPT_PLAN,
    end_unfinished_accept,
    end_unfinished_turn,
)
from agentkernel.kernel.interface import Kernel, Launch
from agentkernel.kernel.layout import find_project, start_folder
from agentkernel.masking import Secrets
from agentkernel.progress import advance
from agentkernel.protocol.messages import Changed
from agentkernel.protocol.results import Position, SessionInfo, Status
from agentkernel.store.catalog import Catalog, Metadata, read_metadata, seal_for, write_metadata
from agentkernel.store.lock import SessionLock
from agentkernel.turns import Turn

log = logging.getLogger(__name__)


class LiveSession:
    def __init__(
        self,
        catalog: Catalog,
        folder: Path,
        profile: Profile,
        address: str | None,
        acquire: Callable[["LiveSession", Launch], Awaitable[Kernel]],
    ) -> None:
        """Claims the session for this process and reads its log, so call it in a thread."""
        if links := [path for path in (folder, *folder.glob("*")) if path.is_symlink()]:
            raise StoreDamagedError(f"{links[0]} is a link, which no session holds. Remove it.")
        self._locate(catalog, folder)
        self._project = find_project(catalog.notebook_dir)
        self._owed: list[str] = []
        self._claim = SessionLock(folder, self.name, address)
        try:
            self.journal: Final = Journal(folder)
            # A plan that came from elsewhere could name any file.
            if (folder / ACCEPT_PLAN).exists() and self.made_here():
                self.owe(*end_unfinished_accept(self.journal, folder, self.project))
        except BaseException:
            self._claim.release()
            raise
        with suppress(OSError):
            shutil.rmtree(folder / "transfer", ignore_errors=True)
            (folder / "transfer").mkdir(mode=0o700)
        self.history: Final = self.journal.history
        self.kernel: Final = SessionKernel(folder, self.journal, self._start_kernel)
        self.operations: Final = Operations()
        self.peers: Final = Peers()
        # For a client that is answering an approach's question: that fork, and its stand-in there.
        self.relayed: Final[dict[Peer, tuple[LiveSession, Peer]]] = {}
        self.approvals: Final = Approvals()
        self.secrets: Final = Secrets()
        self.mcp: Final = McpServers(self.secrets, self.announce)
        self._acquire = acquire
        self._describing, self._claiming = asyncio.Lock(), asyncio.Lock()
        self._profile = profile
        self._last_use = time.time()
        self._paused = bool(self.history.turns)
        self._closed = False
        # The project's files that were there when the model was last told of changes.
        self.seen: Final[set[str]] = set()
        if torn := self.journal.log.set_aside:
            self.owe(f"The log's last line was cut short, and is kept in {torn}.")
        self._keep_top_while_changes_wait()

    # Where it is

    @property
    def catalog(self) -> Catalog:
        return self._catalog

    @property
    def folder(self) -> Path:
        return self._folder

    @property
    def project(self) -> Path:
        return self._project

    @property
    def metadata(self) -> Metadata:
        return self._metadata

    @property
    def name(self) -> str:
        return self._metadata.name

    @property
    def workspace(self) -> Path:
        return start_folder(self.kernel.work, self.project, self.catalog.notebook_dir)

    @property
    def place(self) -> str:
        """The path from the workspace's top to the notebook's folder."""
        return self.catalog.notebook_dir.relative_to(self.project).as_posix()

    def transfer_file(self, name: str | None = None) -> Path:
        """A file in which a value passes between processes. Whoever reads it last removes it."""
        return self.folder / "transfer" / (name or secrets.token_hex(16))

    def relocate(self, catalog: Catalog, folder: Path) -> None:
        """Follow a change of name or place that has already happened on the disk."""
        if folder != self.folder:
            self._claim.move(folder)
            self.journal.relocate(folder)
            self.kernel.relocate(folder)
        if catalog.notebook_dir != self.catalog.notebook_dir:
            self._project = find_project(catalog.notebook_dir)
        self._locate(catalog, folder)
        self.announce()

    async def rename(self, name: str) -> None:
        await asyncio.to_thread(self.catalog.refile, self.folder, name)
        self.relocate(self.catalog, self.folder)

    async def update_metadata(self, **changes: object) -> None:
        async with self._describing:
            metadata = msgspec.structs.replace(self.metadata, **changes)
            if metadata != self.metadata:
                await asyncio.to_thread(write_metadata, self.folder, metadata)
                self._metadata = metadata

    def made_here(self) -> bool:
        return self.metadata.seal == seal_for(self.folder)

    def _locate(self, catalog: Catalog, folder: Path) -> None:
        self._catalog, self._folder, self._metadata = catalog, folder, read_metadata(folder)

    def _keep_top_while_changes_wait(self) -> None:
        """A new `.git` or `pyproject.toml` moves the top, from which all stored paths start."""
        place, folder = self.metadata.place, self.catalog.notebook_dir
        if place in (None, self.place) or self.metadata.folder != str(folder):
            return
        with suppress(StoreDamagedError):
            if self.made_here() and self.kernel.checkpoints.changes.of(self.history.checkpoint):
                found, self._project = (
                    self._project,
                    (folder, *folder.parents)[len(Path(place or "").parts)],
                )
                self.owe(
                    f"The project's top is now {found}. This session goes on with {self._project} "
                    "until it is opened with no changes of its own."
                )

    # What it runs with

    @property
    def profile(self) -> Profile:
        """That of the last operation to use the session. It also governs the idle time after."""
        return self._profile

    @property
    def launch(self) -> Launch:
        return self.launch_for(self.profile)

    def launch_for(self, profile: Profile) -> Launch:
        context, settings = profile.context, profile.settings
        place = (self.project, self.catalog.notebook_dir, self.catalog.store)
        return Launch(context.interpreter, context.environ, *place, settings, self.secrets)

    @property
    def needs_kernel(self) -> bool:
        """A session that only chats has none, and nothing that one saved."""
        has_state = self.kernel.running or self.history.checkpoint is not None
        return has_state or self.profile.settings.has_kernel

    def memory(self, profile: Profile) -> Memory:
        """A client that names no user, such as a terminal, gets that of the session's own."""
        return Memory(profile.settings, self.project, self.metadata.user)

    async def claim_for(self, user: str | None) -> None:
        """A conversation quotes its user's memory, so a session is the first user's for good."""
        if user is None:
            return
        async with self._claiming:
            if self.metadata.user not in (None, user_key(user)):
                raise InvalidInputError(
                    f"The session {self.name!r} belongs to another user. Give each user a "
                    "session name of their own."
                )
            await self.update_metadata(user=user_key(user))

    async def wanted_servers(self, profile: Profile) -> Wanted:
        if not (profile.settings.mcp_servers or profile.settings.sees_project):
            return Wanted()
        place = (self.project, self.catalog.notebook_dir, self.secrets)
        return await asyncio.to_thread(
            read_wanted, profile.settings, profile.context.environ, *place
        )

    def opened_with(self, profile: Profile) -> None:
        """A client's settings govern from the start, unless a kernel is running under others."""
        if not self.kernel.running and not self.operations.long:
            self._profile = profile

    # What is running

    @property
    def running(self) -> Turn | None:
        operation = self.operations.turn
        return operation.turn if operation else None

    @property
    def last_use(self) -> float:
        return self._last_use

    def operate(
        self, kind: Kind, starter: Starter | None = None
    ) -> AbstractAsyncContextManager[Operation]:
        """Hold the session for one operation. With no `starter`, it is the host's own."""
        self.check_free(kind)
        return self.holding(Operation(kind, starter or Starter(Peer(nobody), self.profile)))

    def check_free(self, kind: Kind) -> None:
        self.check_open()
        if (turn := self.running) and not kind.patient:
            raise SessionBusyError(
                f"The session {self.name!r} is in turn {turn.number}. "
                "Wait for it, interrupt it, or use another session."
            )
        if self.history.expired and not kind.when_expired:
            raise SessionExpiredError(
                f"The session {self.name!r} expired. Call restore(), or run "
                "`%agent restore`, to go on from its last checkpoint."
            )

    @asynccontextmanager
    async def holding(self, operation: Operation) -> AsyncIterator[Operation]:
        """The one way to the session's lock. Call `check_free` first, with no wait between."""
        kind, before = operation.kind, self._what_clients_see()
        try:
            with self.operations.lined_up(operation):
                if kind.long:
                    self.announce()
                await operation.wait_for_lock()
                self.check_open()
                if kind.uses:
                    self._profile = operation.profile
                    # No start of a kernel would end the pause.
                    self._paused &= operation.settings.has_kernel or not kind.long
                if kind.writes:
                    self.owe(*await end_unfinished_turn(self.journal, self.folder.name))
                yield operation
        finally:
            if kind.uses:
                self._last_use = time.time()
            # A turn is announced as over only after its last event.
            if not operation.turn and (kind.long or self._what_clients_see() != before):
                self.announce()

    # Its status

    @property
    def status(self) -> Status:
        if self.history.expired:
            return "expired"
        return "paused" if self._paused and not self.running else "active"

    @property
    def paused(self) -> bool:
        return self._paused

    @property
    def closed(self) -> bool:
        return self._closed

    def check_open(self) -> None:
        if self._closed:
            raise SessionNotFoundError(
                f"The session {self.name!r} was deleted or closed. Open it again to go on."
            )

    def mark_paused(self) -> None:
        """Call once the kernel has stopped. An "always" lasts no longer than that."""
        self._paused = True
        self.approvals.ask_again()
        self._claim.announce(kernel_running=False)

    def close(self) -> None:
        """Let go of the session, whose kernel has stopped, for other processes to open."""
        self.mcp.stop_soon()
        self._closed = True
        self._claim.release()

    async def _start_kernel(self, launch: Launch) -> Kernel:
        kernel = await self._acquire(self, launch)
        self._paused = False
        self._claim.announce(kernel_running=True)
        log.info("Session %s active", self.folder.name)
        return kernel

    # What its clients and its model are told

    def info(self) -> SessionInfo:
        at_work = self.operations.long
        return SessionInfo(
            id=self.folder.name,
            name=self.name,
            notebook=str(self.catalog.notebook),
            folder=str(self.folder),
            status=self.status,
            busy=self.running is not None,
            operation=at_work.id if at_work else None,
            always_allowed=bool(self.approvals.always),
            created=self.metadata.created,
            updated=self.history.last_used,
        )

    def position(self, notices: Sequence[str] = ()) -> Position:
        at_work = self.operations.long
        return Position(
            session=self.info(),
            turn=self.history.turn,
            can_redo=bool(self.history.redo),
            has_proposals=bool(self.history.branch.proposals),
            busy_with=at_work.kind.name if at_work and not at_work.turn else None,
            notices=self.secrets.mask(list(notices)),
            mcp_revision=self.mcp.revision,
            always_tools=self.approvals.always,
            explorations=len(self.history.explorations),
        )

    def emit(self, event: AnyEvent, operation: Operation | None = None) -> None:
        """Send an event to those who watch, and to the starter of the turn."""
        operation = operation or self.operations.turn
        if operation and operation.turn:
            advance(operation.turn, event)
        if operation and (operation.turn or operation.team):
            self.peers.broadcast(event, operation.starter.peer, operation.starter.request)
        else:
            self.peers.broadcast(event, None, None)

    async def refusal(
        self, operation: Operation, request: ApprovalRequest, rule: Rule
    ) -> str | None:
        """Ask this session's clients about a call. None if it may run, or else why not."""
        sender, always = operation.starter.peer, self.approvals.always
        others = partial(self.peers.offering, lambda offer: offer.approves, sender)
        emit = partial(self.emit, operation=operation)
        try:
            approving = sender if operation.starter.approves else None
            return await self.approvals.refusal(request, rule, approving, others, emit)
        finally:
            if self.approvals.always != always or request.approach:
                self.announce()

    def announce(self) -> None:
        self.peers.send(Changed(None if self._closed else self.position()))

    async def tell(self, *notices: str) -> None:
        """Have the model hear of these with its next message."""
        if notices:
            await self.journal.append(*(News(text=self.secrets.mask(text)) for text in notices))

    async def inform(self, text: str) -> None:
        await self.journal.append(self.for_model(text), sync=False)

    def for_model(self, text: str) -> News:
        """The entry that tells the model alone."""
        return News(text=self.secrets.mask(text), shown=False)

    @property
    def owed(self) -> Sequence[str]:
        """What the next turn must tell the user and the model."""
        return tuple(self._owed)

    def owe(self, *notices: str) -> None:
        self._owed += notices

    def owe_once(self, notice: str) -> None:
        if notice not in self._owed:
            self.owe(notice)

    def clear_owed(self) -> None:
        self._owed.clear()

    def _what_clients_see(self) -> object:
        return self.history.head, self.status, self._closed, self.approvals.always
