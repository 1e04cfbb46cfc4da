"""What every source of tools has."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from agentkernel.entries.base import Json
from agentkernel.entries.blocks import ToolUse
from agentkernel.host.session.approvals import Rule
from agentkernel.host.session.live import LiveSession
from agentkernel.host.session.operation import Operation
from agentkernel.host.turn.active import ActiveTurn
from agentkernel.host.turn.steps import StepResult
from agentkernel.host.turn.tools.pictures import with_pictures
from agentkernel.masking import shorten

_RESULT_LIMIT = 50_000


class Source(ABC):
    """Made for one operation, and so its tools are fixed for as long as a turn lasts."""

    def __init__(self, session: LiveSession, operation: Operation) -> None:
        self.session, self.operation = session, operation

    @abstractmethod
    def definitions(self) -> list[Json]:
        """Called once. It is empty where the source has nothing to offer to this turn."""

    @abstractmethod
    async def run(self, turn: ActiveTurn, call: ToolUse) -> StepResult:
        """Raise `AgentKernelError` or `UnansweredError` to give the model an error result."""

    async def approval(self, call: ToolUse) -> Rule | None:
        """None if the call runs unasked."""
        return None

    async def give_up(self, turn: ActiveTurn, offered: list[Json], refusal: str) -> set[str]:
        """The names of its tools that the turn can do without, after a model refused `offered`."""
        return set()

    def result(
        self, text: str, *, images: Sequence[str] = (), is_error: bool = False
    ) -> StepResult:
        """A result that leaves room for the rest of a request. With `images`, it blocks."""
        tokens = self.operation.settings.context_limit
        limit = min(_RESULT_LIMIT, tokens // 2 if tokens else _RESULT_LIMIT)
        text = shorten(text, limit, self.session.secrets)
        return with_pictures(text, images, is_error) if images else StepResult(text, is_error)
