"""What a host tells its clients while a turn runs. Events are never stored."""

from collections.abc import Callable
from typing import Any, Literal

import msgspec
from msgspec import Struct

from agentkernel.entries.base import Json
from agentkernel.explorations import Approach
from agentkernel.turns import Turn

BlockKind = Literal["resuming", "reply", "step", "compacting", "saving"]


class Event(Struct, tag_field="type", kw_only=True):
    """Something that happened in a turn. `type` tells which fields it has."""

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)

    def to_dict(self) -> dict[str, Any]:
        return dict(msgspec.to_builtins(self))


class Start(Event, tag="start"):
    turn: Turn


class BlockStart(Event, tag="block-start"):
    """A phase begins. Sent again with the same `block`, it updates the label."""

    block: str
    kind: BlockKind
    label: str


class BlockEnd(Event, tag="block-end"):
    """`discarded` takes back all that the block streamed, as when a reply is tried again."""

    block: str
    discarded: bool = False


class TextDelta(Event, tag="text-delta"):
    block: str
    text: str


class ReasoningDelta(Event, tag="reasoning-delta"):
    block: str
    text: str


class ToolInputDelta(Event, tag="tool-input-delta"):
    """More of a call as it is written: decoded code for `python`, raw JSON for other tools."""

    block: str
    call_id: str
    tool: str
    text: str


class ToolInputAvailable(Event, tag="tool-input-available"):
    """A call is about to run with this input."""

    call_id: str
    tool: str
    input: Json


class ToolOutputDelta(Event, tag="tool-output-delta"):
    """The step's outputs from index `start` on are now these."""

    call_id: str
    start: int
    outputs: list[Json]


class ToolOutputAvailable(Event, tag="tool-output-available"):
    call_id: str
    outputs: list[Json]
    is_error: bool
    seconds: float


class ApprovalRequest(Event, tag="approval-request"):
    call_id: str
    tool: str
    input: Json
    # In an exploration, the approach that asks.
    approach: str | None = None


class ResourceUpdate(Event, tag="resource-update"):
    name: str
    value: Any


class Checkpoint(Event, tag="checkpoint"):
    """A checkpoint is durable. `unsaved` gives the reason for each variable that is not in it."""

    unsaved: dict[str, str]


class Notice(Event, tag="notice"):
    text: str


class Steered(Event, tag="steered"):
    """Words that the user added in mid-turn are on their way to the model."""

    text: str


class ApproachUpdate(Event, tag="approach-update"):
    """How one approach of an exploration stands now. The first of each comes in their order."""

    exploration: int
    approach: Approach


class Error(Event, tag="error"):
    code: str
    message: str


class Finish(Event, tag="finish"):
    turn: Turn


AnyEvent = (
    Start
    | BlockStart
    | BlockEnd
    | TextDelta
    | ReasoningDelta
    | ToolInputDelta
    | ToolInputAvailable
    | ToolOutputDelta
    | ToolOutputAvailable
    | ApprovalRequest
    | ResourceUpdate
    | Checkpoint
    | Notice
    | Steered
    | ApproachUpdate
    | Error
    | Finish
)
Emit = Callable[[AnyEvent], None]
