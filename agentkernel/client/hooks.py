"""Hooks: plain functions, chosen by the event type that their parameter is annotated with."""

import inspect
import typing
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from agentkernel.client.tools import annotation
from agentkernel.errors import InvalidInputError

if TYPE_CHECKING:
    from agentkernel.client.memory import Memory
    from agentkernel.client.state import State
    from agentkernel.turns import Turn


@dataclass(frozen=True)
class Agent:
    """What a tool or a hook can reach. `scratch` is emptied when the turn ends."""

    state: "State"
    memory: "Memory"
    scratch: dict[str, Any]


@dataclass(slots=True)
class ToolUse:
    """A call that the model made."""

    id: str
    name: str
    input: dict[str, Any]


@dataclass(frozen=True)
class BeforeTurnEvent:
    """A prompt is about to go to the model. If the hook raises, it does not go."""

    agent: Agent
    prompt: str


@dataclass(frozen=True)
class AfterTurnEvent:
    """The model is done with a prompt, however that ended. State written now is the turn's."""

    agent: Agent
    turn: "Turn"


@dataclass(slots=True)
class BeforeToolCallEvent:
    """A call is about to run. Change `tool.input`, or `deny` it.

    Returning False or raising denies it too. A misspelt attribute raises, so no guard fails open.
    """

    agent: Agent
    tool: ToolUse
    denied: str | None = field(default=None, init=False)

    def deny(self, reason: str = "") -> None:
        """Do not run the call. The model is told the reason."""
        self.denied = reason


@dataclass(slots=True)
class AfterToolCallEvent:
    """A call has ended, and the model will be given `result`, which may be changed."""

    agent: Agent
    tool: ToolUse
    result: str
    is_error: bool


EVENTS: dict[str, type] = {
    event.__name__: event
    for event in (BeforeTurnEvent, AfterTurnEvent, BeforeToolCallEvent, AfterToolCallEvent)
}


def events_of(hook: Callable[..., Any]) -> list[str]:
    """The names of the events that a hook takes. A union names several."""
    try:
        wanted = annotation(hook, next(iter(inspect.signature(hook).parameters.values())))
    except (TypeError, ValueError, NameError, StopIteration):
        wanted = None
    kinds = typing.get_args(wanted) or [wanted]
    if not all(kind in EVENTS.values() for kind in kinds):
        raise InvalidInputError(
            f"{getattr(hook, '__name__', hook)!r} cannot be a hook. Annotate its first parameter "
            f"with one of {', '.join(EVENTS)}."
        )
    return [kind.__name__ for kind in kinds]
