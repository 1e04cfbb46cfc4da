"""The entries that make up what the model sees."""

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


class Sent(Tagged, tag="sent"):
    """One user message as the model was sent it: tool results, then news, then the prompt."""

    content: list[Json]


class Reply(Tagged, tag="reply"):
    """One answer of the model. `cost` is in US dollars, and `None` when the price is unknown."""

    content: list[Json]
    model: str
    usage: Usage = Usage()
    cost: float | None = None


class Rebase(Tagged, tag="rebase"):
    """The one way in which the model's view changes other than by growing."""

    system: str
    tools: list[Json]
    usage: Usage = Usage()
    cost: float | None = None
