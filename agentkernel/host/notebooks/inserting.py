"""Steps as cells for the user's own notebook, with what they need of earlier steps."""

from agentkernel.entries.session import StepFinished, StepStarted, TurnStarted
from agentkernel.errors import NotFoundError
from agentkernel.host.session.journal import Journal
from agentkernel.ipynb.needs import Supplied, needed_for
from agentkernel.ipynb.statements import part_that_ran

_NEEDED = "# From the agent's earlier steps"


def cells_of(journal: Journal, number: int, call_id: str | None) -> list[str]:
    """One step, or with no `call_id` all that ran in the turn. It reads blobs: use a thread."""
    history = journal.history
    turns = list(
        map(history.span, history.standing(history.branch_at(history.span(number).first).turns))
    )
    ran: list[str | Supplied] = []
    first = None
    for span in turns:
        is_wanted = span is turns[-1]
        started: dict[str, StepStarted] = {}
        for record in history.records[span.first : span.last]:
            match entry := record.entry:
                case TurnStarted():
                    ran.append(Supplied(entry.inputs))
                    first = len(ran) if is_wanted else None
                case StepStarted():
                    if is_wanted and entry.call_id == call_id:
                        return _with_needs([str(entry.input.get("code", ""))], ran)
                    started[entry.call_id] = entry
                case StepFinished() if entry.call_id in started:
                    ran += _effect(journal, started[entry.call_id], entry)
    cells = [code for code in ran[first:] if isinstance(code, str) and code.strip()]
    if call_id is not None or not cells:
        raise NotFoundError(f"Turn {number} has no such code that ran.")
    fetched = [each for each in ran[first:] if isinstance(each, Supplied)]
    return _with_needs(cells, ran[:first] + list(fetched))


def _effect(journal: Journal, call: StepStarted, result: StepFinished) -> list[str | Supplied]:
    match call.tool, call.input:
        case "python", {"code": str(code)}:
            return [part_that_ran(code, journal.outputs(result)) if result.is_error else code]
        case "notebook", {"action": "fetch", "name": str(name)} if not result.is_error:
            return [Supplied([name])]
    return []


def _with_needs(cells: list[str], earlier: list[str | Supplied]) -> list[str]:
    needed = needed_for(cells, earlier)
    if not needed:
        return cells
    # A cell magic must be the first line of a cell of its own.
    if any(code.lstrip().startswith("%%") for code in (*needed, cells[0])):
        return [*needed, *cells]
    return ["\n".join([_NEEDED, *needed, "", cells[0].strip("\n")]), *cells[1:]]
