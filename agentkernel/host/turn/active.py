"""What the body of a turn works with: the kernel, the values that pass, and the user's ear."""

import asyncio
import itertools
import logging
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import (
    AbstractContextManager,
    asynccontextmanager,
    contextmanager,
    nullcontext,
    suppress,
)
from pathlib import Path

from agentkernel import events
from agentkernel.checkpoints import transfer
from agentkernel.entries.session import StepFinished
from agentkernel.errors import (
    AgentKernelError,
    InvalidInputError,
    KernelError,
    NotFoundError,
    OperationInterruptedError,
)
from agentkernel.host.session import lifecycle
from agentkernel.host.session.live import LiveSession
from agentkernel.host.session.operation import Operation
from agentkernel.host.session.peer import Peer
from agentkernel.host.turn import following
from agentkernel.protocol.commands import Offer
from agentkernel.turns import Turn

log = logging.getLogger(__name__)
_NOT_SAVED = "The turn's variables were not saved."


class ActiveTurn:
    def __init__(self, session: LiveSession, operation: Operation, view: Turn) -> None:
        self.session = session
        self.operation = operation
        self.view = view
        self.fetched: dict[str, str] = {}
        self.delivered: dict[str, str] = {}
        self.received: dict[str, str] = {}
        self._saving: asyncio.Task[None] | None = None
        self._blocks = itertools.count(1)

    def offering(self, wanted: Callable[[Offer], object]) -> list[Peer]:
        """The clients whose offer fits: the sender first, then the most recently attached."""
        return self.session.peers.offering(wanted, self.operation.starter.peer)

    @contextmanager
    def block(self, kind: events.BlockKind, label: str) -> Iterator[Callable[[str], None]]:
        """Show a phase. Yields the function that changes its label."""
        block = f"{kind}-{self.view.number}-{next(self._blocks)}"

        def show(label: str) -> None:
            self.session.emit(events.BlockStart(block=block, kind=kind, label=label))

        show(label)
        try:
            yield show
        finally:
            self.session.emit(events.BlockEnd(block=block))

    async def notice(self, *notices: str) -> None:
        """Tell the user now, and the model with its next message."""
        await self.session.tell(*notices)
        for text in notices:
            self.session.emit(events.Notice(text=self.session.secrets.mask(text)))

    async def resume(self) -> list[str]:
        """Before the turn is logged: have the kernel at the head, unless the user interrupts."""
        session = self.session
        if session.kernel.running:
            with suppress(KernelError):  # It may have died a moment ago. No step has run yet.
                return await lifecycle.resume(session, self.operation)
        notices = [_replaced(f" {session.kernel.current.death}")] if session.kernel.died else []
        try:
            with self._resuming():
                return notices + await lifecycle.resume(session, self.operation)
        except OperationInterruptedError:
            return notices

    async def sync_kernel(self) -> None:
        """Within the turn: have the kernel at the head. Even an interrupted turn must be saved."""
        kernel = self.session.kernel
        # The step that it died in has given the cause.
        notices = [_replaced("")] if kernel.died else []
        with nullcontext() if kernel.running else self._resuming():
            notices += await kernel.ready(self.session.launch, by_hand=False)
        await self.notice(*notices)

    async def use_kernel(self) -> None:
        """Wait for a save in the background, and replace a kernel that has died."""
        await self._settle()
        if not self.session.kernel.running:
            await self.sync_kernel()
        self.session.kernel.mark_dirty()

    async def receive(self, name: str, file: Path) -> None:
        """Bind a client's value in the kernel, and keep it, so that an export can be proven."""
        await self.use_kernel()
        await transfer.push(self.session.kernel.current, name, file)
        self.received[name] = await asyncio.to_thread(self.session.journal.blobs.take, file)

    async def deliver(self, name: str) -> None:
        """Store a value with the turn, so that Run All can deliver it again."""
        session, file = self.session, self.session.transfer_file()
        await self.checkpoint()
        if not session.kernel.running:
            await self.sync_kernel()
        try:
            await transfer.pull(session.kernel.current, name, file)
            self.delivered[name] = await asyncio.to_thread(session.journal.blobs.take, file)
        except (NotFoundError, KernelError, InvalidInputError) as error:
            await self.notice(f"{name} was not delivered to the notebook. {error}")
        finally:
            file.unlink(missing_ok=True)

    def save_in_background(self) -> None:
        self._saving = asyncio.create_task(self._save(lambda done: None))

    @asynccontextmanager
    async def saves_settled(self) -> AsyncIterator[None]:
        """However the turn ends, no save of its own goes on after it."""
        try:
            yield
        finally:
            await self._settle()

    async def checkpoint(self) -> None:
        await self._settle()
        kernel, lost_to = self.session.kernel, None
        if kernel.died:
            if kernel.dirty and not self._last_step_failed():
                lost_to = kernel.current.death
            # Files that the last step wrote belong to this turn, and undo must take them back.
            await self.use_kernel()
        if kernel.dirty and kernel.running:
            with self.block("saving", "Saving") as show:
                await self._save(lambda done: show(f"Saving {done / 1e6:,.0f} MB"))
        if lost_to:
            raise KernelError(f"{_NOT_SAVED} {lost_to}")

    def _resuming(self) -> AbstractContextManager[object]:
        label = "Resuming" if self.session.history.checkpoint else "Starting the kernel"
        return self.block("resuming", label)

    async def _settle(self) -> None:
        saving, self._saving = self._saving, None
        if saving is None:
            return
        try:
            with nullcontext() if saving.done() else self.block("saving", "Saving"):
                await saving
        except AgentKernelError as error:  # The save at the end of the turn tries again.
            log.warning("Session %s: a save failed: %s", self.session.folder.name, error.code)

    def _last_step_failed(self) -> bool:
        history = self.session.history
        records = reversed(history.records[history.span(self.view.number).first :])
        steps = (each.entry for each in records if isinstance(each.entry, StepFinished))
        return next((step.is_error for step in steps), False)

    async def _save(self, on_progress: Callable[[int], None]) -> None:
        kernel = self.session.kernel
        try:
            notices = await kernel.save_turn(self.session.launch, on_progress)
        except KernelError as error:
            raise KernelError(f"{_NOT_SAVED} {error}") from error
        await self.notice(*notices, *await following.of_dotenv(self.session))
        self.session.emit(events.Checkpoint(unsaved=self.session.secrets.mask(kernel.unsaved)))


def _replaced(cause: str) -> str:
    return (
        f"A new kernel replaces the one that died.{cause} It has the variables of the last "
        "checkpoint, and the files as they were left. Nothing was run again."
    )
