"""What is running on a session. Only an operation changes one, and one at a time."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from agentkernel.agent.interface import Purse
from agentkernel.agent.steering import Steering
from agentkernel.errors import OperationInterruptedError
from agentkernel.events import ApprovalRequest
from agentkernel.explorations import Exploration
from agentkernel.host.session.approvals import Rule
from agentkernel.host.session.peer import Peer, UnansweredError
from agentkernel.host.session.profile import Profile
from agentkernel.protocol.commands import Explore
from agentkernel.protocol.messages import AnyQuestion
from agentkernel.stopping import until_stopped
from agentkernel.turns import Turn

T = TypeVar("T")


@dataclass(frozen=True)
class Kind:
    """The rules of an operation. Each waits for those before it, unless one of them is a turn."""

    name: str
    # It may take minutes: clients are told of it, and an interrupt stops it even as it waits.
    long: bool = False
    # It counts as use, and its starter's settings become the session's.
    uses: bool = False
    when_expired: bool = True
    # It waits for a turn, where others are refused.
    patient: bool = False
    # It may write history, and so first ends a turn that was cut off. A full disk prevents that.
    writes: bool = True


TURN = Kind("a turn", long=True, uses=True, when_expired=False)
RESTORING_TURN = Kind("a turn", long=True, uses=True)
COMPACTION = Kind("a summary of the conversation", long=True, uses=True, when_expired=False)
EXPORT = Kind("an export", long=True, uses=True)
EXPLORATION = Kind("an exploration", long=True, uses=True, when_expired=False)
RESUME = Kind("a resume", long=True, uses=True)
# Undo, fork, upload, a write to the state.
CHANGE = Kind("another change", uses=True, when_expired=False)
# Pause, rename, gc: what concerns how the session is kept, and not its content.
FILING = Kind("another change")
PATIENT_FILING = Kind("another change", patient=True)
# Verify and delete.
CHECK = Kind("a check", writes=False)
COMPARISON = Kind("a comparison", long=True, writes=False)
# The host's own timers and pauses.
UPKEEP = Kind("a save", patient=True, writes=False)


class Explorer(Protocol):
    async def __call__(
        self, operation: "Operation", command: Explore, call_id: str, show: Callable[[str], None]
    ) -> Exploration:
        """Run approaches for the model, within its call. `show` gets how they stand."""


class Team(Protocol):
    """The approaches of an exploration, while they run."""

    exploration: Exploration

    def stop(self, name: str) -> None: ...


@dataclass(frozen=True)
class Starter:
    """One request of one client. Its sender can withdraw it, even before an operation begins."""

    peer: Peer
    profile: Profile
    request: int | None = None
    withdrawn: asyncio.Event = field(default_factory=asyncio.Event)
    purse: Purse = field(default_factory=Purse)
    # Whether the sender will answer approval requests.
    approves: bool = False
    # An approach has none, as it cannot explore in its turn.
    explorer: Explorer | None = None
    # Decides on a call in place of the session's own clients: None to run it, or else why not.
    approver: Callable[[ApprovalRequest, Rule], Awaitable[str | None]] | None = None


class Operation:
    def __init__(self, kind: Kind, starter: Starter, turn: Turn | None = None) -> None:
        self.id = secrets.token_hex(6)
        self.kind = kind
        self.starter = starter
        self.profile = starter.profile
        self.settings = starter.profile.settings
        self.stop = starter.withdrawn
        # For a turn, its view as it stands.
        self.turn = turn
        self.steering = Steering()
        self.team: Team | None = None
        self.has_lock = asyncio.Event()

    async def wait_for_lock(self) -> None:
        if not self.has_lock.is_set():
            await until_stopped(self.stop, self.has_lock.wait())
            if self.stop.is_set():
                raise OperationInterruptedError("It was interrupted before it began.")

    async def unless_stopped(self, work: Awaitable[T], *, grace: float = 0.0) -> T:
        """Do `work`, but cancel it `grace` seconds after an interrupt."""
        task = await until_stopped(self.stop, work, grace=grace)
        if task.cancelled():
            raise OperationInterruptedError("It was interrupted.")
        return task.result()

    async def answer_to(self, asking: Awaitable[T], timeout: float | None) -> T:
        """Wait for a client or a person, but not past an interrupt or the time limit."""
        task = await until_stopped(self.stop, asking, timeout)
        if not task.cancelled():
            return task.result()
        if self.stop.is_set():
            raise UnansweredError("The user interrupted the turn.")
        raise UnansweredError(f"No answer came within step_timeout ({timeout:g} s).")

    def question(self, peer: Peer, question: AnyQuestion, expected: type[T]) -> Awaitable[T]:
        """Put a question to a client, with no limit on the wait. Raises `UnansweredError`."""
        request = self.starter.request if peer is self.starter.peer else None
        number = self.turn.number if self.turn else 0
        return peer.ask(question, expected, turn=number, request=request)

    async def ask(self, peer: Peer, question: AnyQuestion, expected: type[T]) -> T:
        limit = self.settings.step_timeout or None
        return await self.answer_to(self.question(peer, question, expected), limit)


class Operations:
    """A session's lock: the first operation in line holds it, and the others wait."""

    def __init__(self) -> None:
        self._line: list[Operation] = []
        self._changed, self._queue = asyncio.Event(), asyncio.Lock()
        self.queued = 0

    @property
    def holder(self) -> Operation | None:
        return self._line[0] if self._line else None

    @property
    def has_waiting(self) -> bool:
        return len(self._line) > 1

    @property
    def turn(self) -> Operation | None:
        """The turn that is running or waiting. There is never more than one."""
        return next((each for each in self._line if each.turn), None)

    @property
    def long(self) -> Operation | None:
        """What a stop button would be pressed for."""
        return self.turn or next((each for each in self._line if each.kind.long), None)

    @contextmanager
    def lined_up(self, operation: Operation) -> Iterator[None]:
        self._line.append(operation)
        self._line[0].has_lock.set()
        try:
            yield
        finally:
            self._line.remove(operation)
            if self._line:
                self._line[0].has_lock.set()
            self._changed.set()

    @asynccontextmanager
    async def next_turn(self, waiting: Operation) -> AsyncIterator[None]:
        """Wait, behind earlier callers, until no turn runs. Later ones wait until this is left."""
        self.queued += 1
        try:
            await waiting.unless_stopped(self._queue.acquire())
            try:
                while self.turn:
                    self._changed.clear()
                    await waiting.unless_stopped(self._changed.wait())
                yield
            finally:
                self._queue.release()
        finally:
            self.queued -= 1

    def interrupt(self, named: str | None = None) -> None:
        """Stop the operation with this id, or else the holder and the long ones behind it."""
        for each in self._line:
            at_work = each.kind.long or (each is self.holder and each.kind.uses)
            if each.id == named or (named is None and at_work):
                each.stop.set()
