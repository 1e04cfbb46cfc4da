"""Finished turns as people see them, rebuilt from their records."""

from agentkernel import events
from agentkernel.entries import Record
from agentkernel.entries.base import Json
from agentkernel.entries.blocks import Block, Text, Thinking, ToolUse
from agentkernel.entries.conversation import Rebase, Reply, Sent, last_answer
from agentkernel.entries.exploring import ExplorationEnded
from agentkernel.entries.proposals import CellEdit, CellProposed, CellsSettled
from agentkernel.entries.session import News, StepFinished, StepStarted
from agentkernel.errors import StoreDamagedError
from agentkernel.host.session.history import Branch, History, TurnSpan
from agentkernel.host.session.journal import Journal
from agentkernel.masking import excerpt
from agentkernel.progress import advance
from agentkernel.protocol.results import Node
from agentkernel.review.cells import shown
from agentkernel.turns import Prose, Turn


def turn_view(journal: Journal, number: int, live: Turn | None = None) -> Turn:
    """Reads blobs, so call it in a thread. The outputs that its `live` view holds are not read."""
    held = {step.call_id: step.outputs for step in live.steps} if live else {}
    span = journal.history.span(number)
    records = journal.history.records[span.first : None if span.last is None else span.last + 1]
    turn = Turn(number=number, kind=span.start.kind, prompt=span.start.prompt)
    turn.started, turn.seconds = records[0].time, records[-1].time - records[0].time
    turn.attachments, turn.kept = span.start.attachments, span.start.kept
    turn.replaces = span.start.replaces
    for record in records:
        _show(turn, record, journal, held)
    if edits := _proposed(records):
        turn.cells_to_review, turn.cell_diff = len(edits), "".join(str(shown(e)) for e in edits)
    for step in turn.steps:
        if step.status not in ("ok", "error"):
            step.status = "error"
    if turn.kind == "prompt":
        said = (part for part in turn.parts if isinstance(part, Prose) and part.kind == "text")
        turn.text = "\n\n".join(part.text for part in said)
        turn.answer = last_answer([record.entry for record in records])
    if span.end:
        turn.status, turn.changes = span.end.status, span.end.changes
        turn.to_review, turn.effects = span.end.to_review, span.end.effects
        if span.end.error:
            turn.error, turn.error_code = span.end.error.message, span.end.error.code
    return turn


def _proposed(records: list[Record]) -> list[CellEdit]:
    own = Branch()
    for record in records:
        if isinstance(record.entry, CellProposed | CellsSettled):
            own.add(record.entry)
    return list(own.proposals.values())


def _show(turn: Turn, record: Record, journal: Journal, held: dict[str, list[Json]]) -> None:
    entry = record.entry
    if isinstance(entry, Reply | Rebase):
        turn.usage += entry.usage
        if entry.cost is not None and turn.cost is not None:
            turn.cost += entry.cost
        elif entry.usage.output_tokens:
            turn.cost = None
    match entry:
        case Reply():
            for block in entry.content:
                if event := _block_event(block, str(record.id)):
                    advance(turn, event)
        case Sent(content=content, steered=steered) if steered:
            for block in content[-steered:]:
                if isinstance(block, Text):
                    advance(turn, events.Steered(text=block.text))
        case StepStarted():
            call = events.ToolInputAvailable(
                call_id=entry.call_id, tool=entry.tool, input=entry.input
            )
            advance(turn, call)
        case StepFinished():
            turn.text = entry.text
            result = events.ToolOutputAvailable(
                call_id=entry.call_id,
                outputs=held.get(entry.call_id) or _outputs(entry, journal),
                is_error=entry.is_error,
                seconds=entry.seconds,
            )
            advance(turn, result)
        case ExplorationEnded(cost=cost) if turn.cost is not None:
            turn.cost += cost
        case News(shown=True):
            advance(turn, events.Notice(text=entry.text))


def _block_event(block: Block, reply: str) -> events.AnyEvent | None:
    match block:
        case Text(text) | Thinking(text, spoken=True) if text.strip():
            return events.TextDelta(block=reply, text=text)
        case Thinking(text) if text.strip():
            return events.ReasoningDelta(block=reply, text=text)
        case ToolUse(call_id, tool, input):
            return events.ToolInputAvailable(call_id=call_id, tool=tool, input=input)
    return None


def _outputs(step: StepFinished, journal: Journal) -> list[Json]:
    """A damaged blob costs one step its outputs, not the whole history."""
    try:
        return journal.outputs(step)
    except StoreDamagedError as error:
        return [stream_output(str(error), failed=True)]


def stream_output(text: str, *, failed: bool = False) -> Json:
    return {"output_type": "stream", "name": "stderr" if failed else "stdout", "text": text}


def timeline(history: History, limit: int | None) -> list[Node]:
    on_branch = set(history.standing(history.branch.turns))

    def node(span: TurnSpan) -> Node:
        return Node(
            number=span.start.number,
            parent=span.parent,
            kind=span.start.kind,
            title=" ".join(excerpt(span.start.prompt, 200).split()),
            status=span.end.status if span.end else "running",
            changes=span.end.changes if span.end else "",
            effects=span.end.effects if span.end else "",
            started=history.records[span.first].time,
            on_branch=span.start.number in on_branch,
            reachable=history.reachable(history.after(span.start.number)),
            cell=span.start.cell.id if span.start.cell else None,
        )

    return [node(span) for span in list(history.turns.values())[-(limit or 0) :]]
