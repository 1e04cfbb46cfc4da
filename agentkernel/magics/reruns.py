"""What running a cell again means for its earlier turns, in words for the user."""

from collections.abc import Sequence

from agentkernel.inkernel.describe import some_of
from agentkernel.protocol.results import Node, Recorded

_MOST_NAMED = 10
_ENDINGS = {
    "error": "failed",
    "interrupted": "was interrupted",
    "limit": "stopped at a limit",
    "refused": "was declined",
}


def last_turn(nodes: Sequence[Node], lineage: Sequence[str]) -> Node | None:
    """That of the first of these cell ids that has one, as the host finds it for `--retry`."""
    return next((node for cell in lineage for node in reversed(nodes) if node.cell == cell), None)


def branch_before(nodes: Sequence[Node], turn: Node) -> set[int]:
    parents, branch, at = {node.number: node.parent for node in nodes}, set(), turn.parent
    while at:
        branch.add(at)
        at = parents[at]
    return branch


def retried(nodes: Sequence[Node], turn: Node) -> list[str]:
    kept = branch_before(nodes, turn) | {turn.number}
    later = [node.number for node in nodes if node.on_branch and node.number not in kept]
    if not later:
        return []
    listed = ", ".join(map(str, later))
    which = f"turn {listed} is" if len(later) == 1 else f"turns {listed} are"
    return [
        f"--retry went back to before turn {turn.number}, so the later {which} undone too. "
        f"`%agent checkout {later[-1]}` returns there."
    ]


def attempts(nodes: Sequence[Node], cells: Sequence[str], branch: set[int]) -> list[str]:
    """The cell's turns on `branch` that ended early, since its last good one."""
    said: list[str] = []
    for node in nodes:
        if node.cell in cells and node.number in branch and node.status != "running":
            if node.status == "ok":
                said.clear()
                continue
            changes = f" ({done})" if (done := node.effects or node.changes) else ""
            said.append(
                f"This cell's earlier attempt, turn {node.number}, {_ENDINGS[node.status]}. What "
                f"it did stays{changes}. `%agent checkout {node.parent}` goes back to before it."
            )
    return said


def outdated(recorded: Recorded) -> list[str]:
    said = (
        f"Changed since this turn read it: {some_of(recorded.outdated, _MOST_NAMED)}. This replay "
        "shows the old result, and --retry or --again works it out anew."
    )
    return [said] if recorded.outdated else []
