"""What the agent needs of a model."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass
from typing import Literal, Protocol

from agentkernel.entries.base import Json
from agentkernel.entries.conversation import Usage

# What could make a failed request succeed: sending it again, shorter, or without something.
Remedy = Literal["retry", "shorten", "drop-thinking", "drop-images"]


class ModelFailure(Exception):
    """The model gave no answer. `code` is stable, and `message` names the fix."""

    def __init__(
        self, code: str, message: str, remedy: Remedy | None = None, wait: float | None = None
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.remedy = remedy
        # Seconds that the server asked us to wait before a retry.
        self.wait = wait


@dataclass(frozen=True)
class Abilities:
    """What a model can take. `window` holds a request and its reply together."""

    window: int
    max_output: int
    thinks: bool = False
    sees_images: bool = True


@dataclass(frozen=True)
class Request:
    system: str
    tools: list[Json]
    messages: list[Json]
    effort: str | None = None
    # Whether later requests will begin with this one.
    cache: bool = True


class Model(Protocol):
    """Both requests raise `ModelFailure`, and can be cancelled."""

    name: str

    async def abilities(self) -> Abilities:
        """What is known so far: a refused request can teach more."""

    def stream(self, request: Request) -> AsyncGenerator[Json]:
        """Make one attempt, and yield the Messages API's stream events."""

    def cost(self, usage: Usage) -> float | None:
        """US dollars, or `None` when the price is unknown."""
