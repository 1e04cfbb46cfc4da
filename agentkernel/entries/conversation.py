"""The entries that make up what the model sees."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from agentkernel.entries.base import Tagged
from agentkernel.entries.blocks import Block, Message, Text
from agentkernel.entries.session import StepStarted, TurnStarted

# Why a reply ended, as it is stored. Each provider maps its own reasons to these.
StopReason = Literal[
    "end_turn",
    "stop_sequence",
    "tool_use",
    "pause_turn",
    "refusal",
    "max_tokens",
    "model_context_window_exceeded",
    "interrupted",
    "discarded",
]
FINISHED: tuple[StopReason, ...] = ("end_turn", "stop_sequence")
WINDOW_FULL: StopReason = "model_context_window_exceeded"
CUT_OFF: tuple[StopReason, ...] = ("max_tokens", WINDOW_FULL)


class Usage(Struct, frozen=True, kw_only=True, gc=False):
    """Tokens, counted as the Messages API counts them."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cache_read_input_tokens: int = 0

    @property
    def prompt_tokens(self) -> int:
        """The size of the request, cached or not."""
        return self.input_tokens + self.cache_creation_input_tokens + self.cache_read_input_tokens

    def __add__(self, other: "Usage") -> "Usage":
        fields = self.__struct_fields__
        return Usage(**{name: getattr(self, name) + getattr(other, name) for name in fields})


class Sent(Tagged, tag="sent", frozen=True, gc=False):
    """One user message as the model was sent it: tool results, then notes, then the prompt."""

    content: list[Block]
    # How many of the `News` since the previous `Sent` it holds. Later ones came as it was written.
    news: int = 0
    # How many of its last blocks the user added while the turn ran.
    steered: int = 0


class Reply(Tagged, tag="reply", frozen=True, gc=False):
    """One answer of the model. `cost` is in US dollars, and `None` when the price is unknown.

    A failed attempt or a summary is "discarded": it has no content, and is here for what it cost.
    """

    content: list[Block]
    model: str
    usage: Usage = Usage()
    cost: float | None = None
    stop: StopReason = "end_turn"


class Rebase(Tagged, tag="rebase", frozen=True):
    """The one way in which the model's view changes other than by growing.

    Every rebase drops the thinking before it.
    """

    # "setup", "compaction", "adopted", "memory", "images" or "thinking".
    reason: str = "setup"
    # A digest of the model's name, the system prompt and the tools from here on.
    setup: str = ""
    # If set, the view is now `messages` and then this many of its last messages.
    keep: int | None = None
    messages: list[Message] = []
    summary: str | None = None
    # If set, only this many of the latest images stay.
    images: int | None = None
    # Digests of the memories to take out.
    forgotten: list[str] = []
    # What writing `summary` took, in older logs. Now each request has its own `Reply`.
    usage: Usage = Usage()
    cost: float | None = 0.0


def last_answer(entries: Sequence[Tagged]) -> str:
    """The text of a turn's last reply, with the parts before it that were cut off in mid-answer."""
    pieces: list[str] = []
    for entry in reversed(entries):
        if isinstance(entry, Reply) and entry.stop != "discarded":
            if pieces and entry.stop not in CUT_OFF:
                break
            pieces.append("".join(each.text for each in entry.content if isinstance(each, Text)))
        elif isinstance(entry, StepStarted | TurnStarted):
            break
    return "".join(reversed(pieces))
