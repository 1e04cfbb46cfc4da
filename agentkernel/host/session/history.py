"""What a session is now: a pure fold over its records."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from agentkernel.entries import Entry, Record
from agentkernel.entries import session as logged
from agentkernel.entries.base import Json
from agentkernel.entries.conversation import Rebase, Reply
from agentkernel.entries.exploring import ExplorationEnded, ExplorationStarted
from agentkernel.entries.proposals import CellEdit, CellProposed, CellsRead, CellsSettled
from agentkernel.errors import NotFoundError


@dataclass(slots=True)
class TurnSpan:
    """A turn's records, which are consecutive in the log, and its place in the tree."""

    start: logged.TurnStarted
    first: int
    # The record that the turn was appended to, and the turn which that belongs to.
    base: int
    parent: int
    end: logged.TurnEnded | None = None
    last: int | None = None
    has_children: bool = False

    @property
    def delivered(self) -> Iterable[str]:
        return self.end.delivered.values() if self.end else ()

    @property
    def values(self) -> Iterable[str]:
        """The blobs of all that came from the notebook or went to it."""
        return [*self.delivered, *self.end.received.values()] if self.end else ()


@dataclass(slots=True)
class ExplorationSpan:
    number: int
    start: ExplorationStarted
    turn: int
    time: float
    end: ExplorationEnded | None = None


@dataclass
class Branch:
    """The path from the header to the head."""

    entries: list[Entry] = field(default_factory=list)
    turns: list[int] = field(default_factory=list)
    state: Json = field(default_factory=dict)
    system: logged.SystemFilled | None = None
    # By cell id: the proposals that wait, the last of all, and the digest of what the model read.
    proposals: dict[str, CellEdit] = field(default_factory=dict)
    ever_proposed: dict[str, CellEdit] = field(default_factory=dict)
    cells_read: dict[str, str] = field(default_factory=dict)

    def add(self, entry: Entry) -> None:
        self.entries.append(entry)
        match entry:
            case logged.TurnStarted():
                self.turns.append(entry.number)
            case logged.StateChanged():
                self.state.update(entry.values)
                for name in entry.removed:
                    self.state.pop(name, None)
            case logged.SystemFilled():
                self.system = entry
            case CellProposed(edit=edit):
                self.proposals[edit.cell_id] = self.ever_proposed[edit.cell_id] = edit
            case CellsSettled():
                for cell_id in entry.cell_ids:
                    self.proposals.pop(cell_id, None)
            case CellsRead():
                self.cells_read.update(entry.digests)


class History:
    def __init__(self, records: Iterable[Record]) -> None:
        self.records: list[Record] = []
        self.turns: dict[int, TurnSpan] = {}
        self.cells: dict[str, list[TurnSpan]] = {}
        # What a cell's command said and at which turn, by the cell's id, its text, and --again.
        self.commands: dict[tuple[str, str, bool], tuple[str, int]] = {}
        # The records that undo left, the next one to redo last.
        self.redo: list[int] = []
        self.template: str | None = None
        self.schema: logged.SchemaSet | None = None
        # The checkpoint that the working folders last matched, and when they were last saved.
        self.disk: str | None = None
        self.files_seen = 0.0
        # If a turn ended with no save of what it last did: when its host was last heard from.
        self.cut_off: float | None = None
        self.expired = False
        self.last_used = 0.0
        # US dollars spent on every branch, where the price is known.
        self.cost = 0.0
        # Stored checkpoints, oldest first, and whether history can return to each.
        self.checkpoints: dict[str, bool] = {}
        # The accepts that have not been reverted, oldest first. An undo does not reach them.
        self.accepts: list[logged.Accepted] = []
        self.explorations: list[ExplorationSpan] = []
        self.unfinished: TurnSpan | None = None
        self._turn_at: list[int] = []
        self._checkpoint_at: list[str | None] = []
        self._tips: dict[int, int] = {}
        # By turn: the last record of what was changed there by hand, until a turn takes that over.
        self._amended: dict[int, int] = {}
        for record in records:
            self._fold(record)
        self.branch = self.branch_at(self.head)

    @property
    def head(self) -> int:
        return len(self.records) - 1

    @property
    def turn(self) -> int:
        return self._turn_at[-1]

    @property
    def next_turn(self) -> int:
        return next(reversed(self.turns), 0) + 1

    @property
    def checkpoint(self) -> str | None:
        return self._checkpoint_at[-1]

    @property
    def state(self) -> Json:
        return self.state_of(self.branch)

    def state_of(self, branch: Branch) -> Json:
        return {**self.schema.initial, **branch.state} if self.schema else branch.state

    def branch_at(self, record: int) -> Branch:
        path: list[Entry] = []
        at: int | None = record
        while at is not None:
            path.append(self.records[at].entry)
            at = self.records[at].parent
        branch = Branch()
        for entry in reversed(path):
            branch.add(entry)
        return branch

    def checkpoint_at(self, record: int) -> str | None:
        return self._checkpoint_at[record]

    def reachable(self, record: int) -> bool:
        checkpoint = self._checkpoint_at[record]
        return checkpoint is None or checkpoint in self.checkpoints

    def span(self, number: int) -> TurnSpan:
        if number not in self.turns:
            known = f"Its turns are 1 to {self.next_turn - 1}." if self.turns else "It has none."
            raise NotFoundError(f"The session has no turn {number}. {known}")
        return self.turns[number]

    def after(self, number: int) -> int:
        """The record that stands for "at turn `number`", where 0 is the initial state.

        That is the turn's end. What followed it counts too where no later turn took that over.
        """
        if number in self._amended and number != self.turn:
            return self._amended[number]
        if number == 0:
            return self.turns[1].base if 1 in self.turns else self.head
        span = self.span(number)
        if span.has_children and number != self.turn and span.last is not None:
            return span.last
        return self._tips[number]

    def standing(self, turns: list[int]) -> list[int]:
        """Of a branch's turns, those whose work no keep has replaced."""
        replaced = {number for each in turns for number in self.turns[each].start.replaces}
        return [number for number in turns if number not in replaced]

    def add(self, record: Record) -> None:
        self._fold(record)
        if record.parent == record.id - 1:
            self.branch.add(record.entry)
        else:
            self.branch = self.branch_at(record.id)

    def _fold(self, record: Record) -> None:
        entry, parent = record.entry, record.parent
        turn = 0 if parent is None else self._turn_at[parent]
        checkpoint = None if parent is None else self._checkpoint_at[parent]
        match entry:
            case logged.TurnStarted():
                self._start(TurnSpan(entry, record.id, parent or 0, turn))
                turn = entry.number
            case logged.TurnEnded() if self.unfinished:
                if entry.error and entry.error.code == "HOST_STOPPED":
                    self.cut_off = self._last_step(self.unfinished) or self.cut_off
                self.unfinished.end, self.unfinished.last = entry, record.id
                self.unfinished = None
                self._keep(checkpoint)
            case logged.Checkpointed() | logged.Retargeted():
                checkpoint = entry.checkpoint
                self._keep(checkpoint)
                if isinstance(entry, logged.Checkpointed) and not entry.remote:
                    self.disk, self.files_seen, self.cut_off = checkpoint, record.time, None
            case logged.Synced():
                self.cut_off = self.cut_off if entry.checkpoint == self.disk else None
                self.disk, self.expired = entry.checkpoint, False
            case logged.Accepted():
                self.accepts.append(entry)
                self._keep(entry.receipt)
            case logged.Reverted():
                del self.accepts[-1:]
            case logged.Expired():
                self.disk, self.expired = None, True
            case logged.Collected():
                for dropped in entry.checkpoints:
                    self.checkpoints.pop(dropped, None)
            case logged.Moved(how="undo"):
                self.redo.append(self.head)
            case logged.Moved(how="redo"):
                del self.redo[-1:]
            case logged.Moved():
                self.redo.clear()
            case Reply() | Rebase():
                self.cost += entry.cost or 0.0
            case ExplorationStarted():
                number = len(self.explorations) + 1
                self.explorations.append(ExplorationSpan(number, entry, turn, record.time))
            case ExplorationEnded() if self.explorations:
                self.explorations[-1].end = entry
                self.cost += entry.cost
            case logged.SystemSet():
                self.template = entry.template
            case logged.SchemaSet():
                self.schema = entry
            case logged.CommandRan():
                for forced in {False, entry.cell.forced}:
                    self.commands[entry.cell.id, entry.cell.text, forced] = entry.said, turn
        if not isinstance(entry, logged.Collected | logged.Expired | logged.SystemSet):
            self.last_used = record.time
        self.records.append(record)
        self._turn_at.append(turn)
        self._checkpoint_at.append(checkpoint)
        self._tips[turn] = record.id
        amends = isinstance(entry, logged.StateChanged | logged.Checkpointed | Rebase)
        if not self.unfinished and (amends or parent == self._amended.get(turn, -1)):
            self._amended[turn] = record.id

    def _start(self, span: TurnSpan) -> None:
        self.turns[span.start.number] = self.unfinished = span
        self.redo.clear()
        if self._amended.get(span.parent) == span.base:
            del self._amended[span.parent]
        if span.parent:
            self.turns[span.parent].has_children = True
        if span.start.cell:
            self.cells.setdefault(span.start.cell.id, []).append(span)

    def _last_step(self, span: TurnSpan) -> float | None:
        """The time of its last step's last record, unless a checkpoint followed."""
        for record in reversed(self.records[span.first :]):
            if isinstance(record.entry, logged.Checkpointed):
                return None
            if isinstance(record.entry, logged.StepStarted | logged.StepFinished):
                return record.time
        return None

    def _keep(self, checkpoint: str | None) -> None:
        """Make a checkpoint the newest. One from the middle of a turn is no place to return to."""
        if checkpoint is not None:
            was_destination = self.checkpoints.pop(checkpoint, False)
            self.checkpoints[checkpoint] = was_destination or self.unfinished is None
