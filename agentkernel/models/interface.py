"""What the agent needs of a model."""

from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass, field
from typing import Literal, Protocol

from agentkernel.entries.base import Json
from agentkernel.entries.blocks import Message
from agentkernel.models.deltas import Counted, Delta

# What could make a failed request succeed: sending it again, shorter, or without something.
Remedy = Literal["retry", "shorten", "drop-thinking", "drop-images", "drop-tools"]


class ModelFailure(Exception):
    """The model gave no answer. `code` is stable, and `message` names the fix."""

    def __init__(
        self,
        code: str,
        message: str,
        remedy: Remedy | None = None,
        wait: float | None = None,
        *,
        retries: int = 5,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.remedy = remedy
        # Seconds that the server asked us to wait before a retry.
        self.wait = wait
        # How many retries it is worth.
        self.retries = retries


def broken_reply(how: str) -> ModelFailure:
    return ModelFailure("MODEL_ERROR", f"The model's reply {how}. Try again.", "retry")


@dataclass(frozen=True)
class Abilities:
    """What a model can take. `window` holds a request and its reply together."""

    window: int
    window_is_known: bool
    # The size of a request past which a conversation is not worth its price.
    economical: int
    max_output: int
    # The most images in one request, and their most bytes together.
    max_images: int
    max_image_bytes: int
    sees_images: bool
    is_priced: bool
    # Whether each request asks for caching, so that its server should report some.
    caches: bool


@dataclass(frozen=True)
class Request:
    """`messages` are as stored: some may be empty, and neighbours may have the same role."""

    system: str
    # Each has a name, a description and an input_schema.
    tools: list[Json]
    messages: list[Message]
    # Whether later requests will begin with this one.
    cache: bool = True
    # The bytes of each image and PDF in `messages`, by its blob's name.
    images: Mapping[str, bytes] = field(default_factory=dict)


class Model(Protocol):
    """Both requests raise `ModelFailure`, and can be cancelled."""

    name: str
    # Only a model of the same identity can read this one's reasoning.
    identity: str

    async def abilities(self) -> Abilities:
        """What is known so far: a refused request can teach more."""

    def accepted(self, message: Message) -> Message:
        """The part of a message that `stream` would send, so that only that part is counted."""

    def cost(self, counted: Counted) -> float | None:
        """In US dollars, where the price is known."""

    def stream(self, request: Request) -> AsyncGenerator[Delta]:
        """Make one attempt. It is repeated only to leave out an option that the server refuses."""
