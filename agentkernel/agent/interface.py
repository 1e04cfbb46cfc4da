"""What the agent needs of its host."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import NotRequired, Protocol, TypedDict

from agentkernel.agent.memory import Memory
from agentkernel.entries import Entry
from agentkernel.entries.base import Json
from agentkernel.entries.blocks import ToolUse
from agentkernel.entries.session import Failure, StepFinished, TurnStatus
from agentkernel.events import Emit
from agentkernel.models.interface import Model, ModelFailure
from agentkernel.settings import Settings

__all__ = ["Briefing", "Journal", "ModelFailure", "Outcome", "Surroundings", "Toolbox"]


# From a last reply to what is wrong with it, which is empty if nothing is.
Check = Callable[[str], Awaitable[str]]


class Journal(Protocol):
    """A session's history. All but `append` may be called from a thread."""

    def entries(self) -> Sequence[Entry]:
        """The current branch, oldest first."""

    async def append(self, *entries: Entry, sync: bool = True) -> None:
        """Return once the entries are written. With `sync`, they and all before are durable."""

    def put_blob(self, data: bytes) -> str: ...

    def get_blob(self, name: str) -> bytes: ...

    def outputs(self, step: StepFinished) -> list[Json]:
        """A step's nbformat outputs, with images inline."""


class Toolbox(Protocol):
    @property
    def definitions(self) -> list[Json]: ...

    async def run(self, call: ToolUse) -> object:
        """Run any call, valid or not: log `StepStarted` and `StepFinished`, and emit its events."""

    async def give_up(self, refusal: str) -> bool:
        """Drop from `definitions` what may have caused a refusal, if the turn can do without it."""


@dataclass(frozen=True)
class Briefing:
    """What the model is told beside the conversation. It may be cut, so mask it first."""

    # The user's `system` text.
    instructions: str | None
    # What is true now, as sentences. The model is shown a key when its fact is gone.
    facts: Callable[[], Awaitable[dict[str, str]]]
    # The kernel's variables, each with its description.
    variables: Callable[[], Awaitable[dict[str, str]]]
    memory: Memory
    # Called in a thread with each new summary.
    remember_summary: Callable[[str], None]


@dataclass
class Purse:
    """The US dollars that count against one `max_cost`. An exploration's turns share theirs."""

    spent: float = 0.0


class Surroundings(TypedDict):
    """The keyword arguments of all work with a model."""

    model: Model
    journal: Journal
    tools: Toolbox
    briefing: Briefing
    settings: Settings
    emit: Emit
    # Ends a stream or a wait at once, and is checked between calls.
    stop: asyncio.Event
    purse: NotRequired[Purse]


@dataclass(frozen=True)
class Outcome:
    """How a turn ended. `error` says why for "error", "limit" and "refused"."""

    status: TurnStatus
    error: Failure | None = None
