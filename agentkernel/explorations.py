"""An exploration as people see it: approaches that ran at once, side by side."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from agentkernel import wording
from agentkernel.entries.base import Json
from agentkernel.entries.session import TurnStatus
from agentkernel.errors import InvalidInputError
from agentkernel.masking import excerpt

Scalar = bool | int | float | str
_NAMED = re.compile(r"(\w[\w.-]{0,63}|\w[\w.-]{0,19}(?: [\w.-]{1,20}){1,2}):\s+(\S.*)")
_BULLET = re.compile(r"^(?:[-*•]|\d+[.)])\s+")
_MOST_SHARED = 20
_STATUSES = {"ok": "done", "error": "failed", "interrupted": "stopped", "limit": "at a limit"}


class Approach(Struct, kw_only=True):
    name: str
    prompt: str
    # Its fork's id, and that fork's name now, which is None once it is deleted.
    session: str
    fork: str | None = None
    status: TurnStatus | Literal["queued", "running"] = "queued"
    # While it runs: what it is doing now.
    activity: str = ""
    steps: int = 0
    answer: str = ""
    error: str | None = None
    effects: str = ""
    # Its last plots, as nbformat outputs.
    figures: list[Json] = []
    # The numbers, truth values and short texts that it set, by name.
    scalars: dict[str, Scalar] = {}
    seconds: float = 0.0
    cost: float | None = 0.0

    @property
    def state(self) -> str:
        return _STATUSES.get(self.status, self.status)


class Exploration(Struct, kw_only=True):
    """It prints as a table."""

    number: int
    # The turn at which the session stood.
    turn: int
    approaches: list[Approach]
    started: float = 0.0

    @property
    def running(self) -> bool:
        return any(each.status in ("queued", "running") for each in self.approaches)

    def rows(self) -> list[list[str]]:
        """The scalars that approaches share by name, then time and cost, each after its label."""
        approaches = self.approaches
        counts = Counter(name for each in approaches for name in each.scalars)
        shared = [name for name, count in counts.items() if count >= min(2, len(approaches))]
        rows = [
            [name, *(_spelled(each.scalars.get(name)) for each in approaches)]
            for name in shared[:_MOST_SHARED]
        ]
        rows.append(["Time", *(wording.duration(each.seconds) for each in approaches)])
        if any(each.cost for each in approaches):
            rows.append(["Cost", *(wording.dollars(each.cost or 0) for each in approaches)])
        return rows

    def __str__(self) -> str:
        approaches = self.approaches
        top = [
            ["", *(each.name for each in approaches)],
            ["", *(each.state for each in approaches)],
        ]
        said = (f"{each.name}: {each.error or each.answer or each.state}" for each in approaches)
        return "\n\n".join([wording.table(top + self.rows()), *said])


def read_approaches(lines: Iterable[str]) -> dict[str, str]:
    """From lines like "ridge: Fit a ridge model". If none has a name, each is numbered.

    Else a line with none goes on from the one above, and those at the top are said to all.
    """
    given = list(filter(None, (_BULLET.sub("", each.strip()) for each in lines)))
    if not any(map(_NAMED.fullmatch, given)):
        return {f"approach-{number}": line for number, line in enumerate(given, 1)}
    found: dict[str, list[str]] = {}
    current = common = list[str]()
    for line in given:
        if not (named := _NAMED.fullmatch(line)):
            current.append(line)
        elif (name := named[1].replace(" ", "-")) in found:
            raise InvalidInputError(f"Two approaches are named {name}. Give each its own name.")
        else:  # Several words may be the start of the sentence.
            current = found[name] = [*common, named[2] if name == named[1] else line]
    return {name: "\n".join(said) for name, said in found.items()}


def _spelled(value: Scalar | None) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.5g}"
    return "" if value is None else excerpt(str(value), 40)
