"""The entries that record approaches, which ran in forks of the session."""

from msgspec import Struct

from agentkernel.entries.base import Tagged
from agentkernel.entries.session import Cell


class Tried(Struct, frozen=True):
    name: str
    prompt: str
    # Its fork's id.
    session: str


class ExplorationStarted(Tagged, tag="exploration-started", frozen=True):
    """Explorations count from 1, in the order of the log."""

    approaches: list[Tried]
    cell: Cell | None = None


class ExplorationEnded(Tagged, tag="exploration-ended", frozen=True):
    """Of the last one that started. `results` is a blob of how each approach ended."""

    results: str
    cost: float = 0.0
    # Whether every approach ran to its own end, so that Run All may show it again.
    whole: bool = True
