"""Numbers and tables as people read them."""

import json
import re
import time
from collections.abc import Iterable, Sequence

from agentkernel.masking import excerpt
from agentkernel.turns import Step, Turn

# What a call of a built-in tool is to do, and what it did, by its tool and action. The sidebar has
# the same table.
CALLS = {
    "notebook fetch": ("Copy {name} from the notebook", "Copied {name} from the notebook"),
    "notebook cells": ("Read the notebook's cells", "Read the notebook's cells"),
    "notebook edit": ("Propose a change to a cell", "Proposed a change to a cell"),
    "notebook insert": ("Propose a new cell", "Proposed a new cell"),
    "notebook delete": ("Propose to delete a cell", "Proposed to delete a cell"),
    "memory remember": ("Remember {key}", "Remembered {key}"),
    "memory forget": ("Forget {key}", "Forgot {key}"),
    "memory search": ("Search the memory for {query}", "Searched the memory for {query}"),
    "state get": ("Read {name} from the state", "Read {name} from the state"),
    "state set": ("Set {name} in the state", "Set {name} in the state"),
}
_TITLE = 100


def size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 1000 or unit == "GB":
            break
        count /= 1000
    return f"{count:,.0f} {unit}" if unit == "B" or count >= 10 else f"{count:.1f} {unit}"


def files_and_cells(files: int, cells: int) -> str:
    counts = {"file": files, "cell": cells}
    return " and ".join(f"{n:,} {noun}{'s' * (n != 1)}" for noun, n in counts.items() if n)


def dollars(amount: float) -> str:
    return f"${amount:.3f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return "{} min {} s".format(*divmod(round(seconds), 60))


def moment(timestamp: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(timestamp))


def table(rows: Iterable[Sequence[str]]) -> str:
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def footer(turn: Turn) -> list[str]:
    """What a finished turn changed, took and cost."""
    usage = turn.usage
    read = usage.input_tokens + usage.cache_creation_input_tokens + usage.cache_read_input_tokens
    waiting = files_and_cells(turn.to_review, turn.cells_to_review)
    facts = [
        f"Turn {turn.number}" if turn.number else "Not begun",
        turn.effects or turn.changes,
        waiting and f"{waiting} to review",
        duration(turn.seconds),
    ]
    if read or usage.output_tokens:
        facts.append(f"{read:,} tokens in, {usage.output_tokens:,} out")
    if turn.cost:
        facts.append(dollars(turn.cost))
    return [fact for fact in facts if fact]


def work(steps: Sequence[Step]) -> str:
    """The title of a turn's folded part. With no steps, that holds only reasoning."""
    failed = sum(step.status == "error" for step in steps)
    counted = f"{len(steps):,} step" + "s" * (len(steps) != 1)
    return counted + f", {failed:,} failed" * bool(failed) if steps else "Reasoning"


def step_title(step: Step) -> str:
    """A step in one line: the first of a cell that is no import, or what another call does."""
    if step.tool == "python":
        lines = step.code.strip().split("\n")
        telling = (line for line in lines if not re.match(r"\s*$|import |from \S+ import ", line))
        return excerpt(next(telling, lines[0]), _TITLE)
    try:
        given = dict(json.loads(step.code))
    except (TypeError, ValueError):  # It is still being written.
        return step.tool
    if step.tool == "explore" and isinstance(approaches := given.get("approaches"), list):
        return f"Try {len(approaches)} approaches at once"
    if tenses := CALLS.get(f"{step.tool} {given.get('action')}"):
        known = tenses[step.status == "ok"]
        return excerpt(re.sub(r"{(\w+)}", lambda name: str(given.get(name[1], "")), known), _TITLE)
    listed = (f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in given.items())
    return excerpt(f"{step.tool}({', '.join(listed)})", _TITLE)


def verdict(problems: Sequence[str]) -> str:
    """What a check of the stored data found."""
    return "\n  ".join(["damaged", *problems]) if problems else "ok"
