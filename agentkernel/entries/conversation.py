"""The entries that make up what the model sees.

Content is Messages API blocks, with two additions that are never sent. An image's `source` is
`{"type": "blob", "name", "media_type", "width", "height", "size"}`. A text block that the host
wrote has `note`, its kind, and a note of facts has `told`: a digest by key, `None` for a gone one.
"""

from msgspec import Struct

from agentkernel.entries.base import Json, Tagged


class Usage(Struct, frozen=True, kw_only=True):
    """Tokens, counted as the Messages API counts them."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cache_read_input_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        fields = self.__struct_fields__
        return Usage(**{name: getattr(self, name) + getattr(other, name) for name in fields})


class Sent(Tagged, tag="sent", frozen=True):
    """One user message as the model was sent it: tool results, then notes, then the prompt."""

    content: list[Json]
    # How many of the `News` since the previous `Sent` it holds. Later ones came as it was written.
    news: int = 0


class Reply(Tagged, tag="reply", frozen=True):
    """One answer of the model. `cost` is in US dollars, and `None` when the price is unknown.

    An answer that was thrown away has no content, and is here for what it cost.
    """

    content: list[Json]
    model: str
    usage: Usage = Usage()
    cost: float | None = None
    # The API's stop reason, or "interrupted" or "discarded".
    stop: str = "end_turn"


class Rebase(Tagged, tag="rebase", frozen=True):
    """The one way in which the model's view changes other than by growing.

    Every rebase drops the thinking before it. `usage` and `cost` are those of writing `summary`.
    """

    # "setup", "compaction", "adopted", "memory", "images" or "thinking".
    reason: str = "setup"
    # A digest of the model's name, the system prompt and the tools from here on.
    setup: str = ""
    # If set, the view is now `messages` and then this many of its last messages.
    keep: int | None = None
    messages: list[Json] = []
    summary: str | None = None
    # If set, only this many of the latest images stay.
    images: int | None = None
    # Digests of the memories to take out.
    forgotten: list[str] = []
    usage: Usage = Usage()
    cost: float | None = 0.0
