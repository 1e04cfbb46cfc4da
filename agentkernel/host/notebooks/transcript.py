"""What an export holds of a session at one record. All of it reads the disk: use a thread."""

import os
import re
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import msgspec

from agentkernel.agent import context
from agentkernel.entries.session import StepStarted
from agentkernel.errors import StoreDamagedError
from agentkernel.host.session.history import History, TurnSpan
from agentkernel.host.session.live import LiveSession
from agentkernel.host.session.snapshots import snapshot_at
from agentkernel.host.session.views import turn_view
from agentkernel.ipynb.cells import Cell, turn_cells
from agentkernel.ipynb.export_file import FORMAT, Export
from agentkernel.kernel.layout import STORE_IN_SANDBOX

T = TypeVar("T")
# The step of a "load" turn whose input may name a blob of the cells that were imported.
IMPORT_STEP = "import"


@dataclass(frozen=True)
class Upload:
    """One version of a file that the user put into the workspace before a turn."""

    turn: int
    path: str
    checkpoint: str | None

    def is_before(self, cell: Cell) -> bool:
        return cell.turn >= self.turn


@dataclass
class Transcript:
    cells: list[Cell]
    export: Export
    checkpoint: str | None
    has_imported_code: bool
    # The user's own files in the workspace, and the packages that came from an index.
    uploads: list[Upload] = field(default_factory=list)
    pinnable: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def transcript_at(session: LiveSession, record: int) -> Transcript:
    history = session.history
    turns = history.standing(history.branch_at(record).turns)
    cells = [cell for turn in turns for cell in _cells(session, turn)]
    cells = msgspec.convert(publishable(session, msgspec.to_builtins(cells)), list[Cell])
    snapshot = publishable(session, snapshot_at(session, record, context.messages_to_export))
    export = Export(format=FORMAT, snapshot=snapshot, folder=session.place)
    export.turns = [history.records[history.span(turn).first].time for turn in turns]
    imported_code = any(cell.kind == "code" and not cell.turn for cell in cells)
    transcript = Transcript(cells, export, history.checkpoint_at(record), imported_code)
    lacking = "The turn's checkpoint {}, so its packages are not recorded."
    if not history.reachable(record):
        transcript.notes.append(lacking.format("was given up"))
        return transcript
    try:
        _read_checkpoint(session, transcript)
        transcript.uploads = _uploads(session, turns)
    except StoreDamagedError:  # An export is how the rest of a damaged session is saved.
        transcript.notes.append(lacking.format("is damaged"))
    return transcript


def _read_checkpoint(session: LiveSession, transcript: Transcript) -> None:
    checkpoints, checkpoint = session.kernel.checkpoints, transcript.checkpoint
    transcript.export.packages = checkpoints.packages(checkpoint)
    transcript.export.imported = checkpoints.imported(checkpoint)
    # On an index, the name of a package that came from a file or a URL may be a stranger's.
    transcript.pinnable = checkpoints.packages_from_an_index(checkpoint)


def _uploads(session: LiveSession, turns: list[int]) -> list[Upload]:
    """As each turn found them, since the agent may have changed or deleted them later."""
    history, checkpoints = session.history, session.kernel.checkpoints
    found, versions = [], dict[str, object]()
    for span in map(history.span, turns):
        checkpoint = history.checkpoint_at(span.base)
        for path in checkpoints.users_files(checkpoint) if history.reachable(span.base) else ():
            file = checkpoints.changes.one(checkpoint, path).file
            if file and file.content and versions.get(path) != file.content:
                versions[path] = file.content
                found.append(Upload(span.start.number, path, checkpoint))
    return found


def publishable(session: LiveSession, value: T) -> T:
    """JSON data without credentials, and with relative paths in place of those into the store."""
    store, place = str(session.catalog.store), session.place
    below = "" if place == "." else re.escape(f"/{place}")
    # The work folder may be another session's, from before a fork, or that of a trial run.
    paths = re.compile(
        rf"(?:{re.escape(store)}|{STORE_IN_SANDBOX})(?:(?:/[\w.]+){{1,3}}?/work\b"
        rf"(?P<workspace>/workspace(?P<start>{below}(?![\w-]))?)?)?"
    )

    def relative(found: re.Match[str]) -> str:
        if found["start"] is not None:
            return "."
        return os.path.relpath(".", place) if found["workspace"] else "[session]"

    def walk(item: Any) -> Any:
        if isinstance(item, str):
            return paths.sub(relative, item)
        if isinstance(item, dict):
            return {key: walk(each) for key, each in item.items()}
        return list(map(walk, item)) if isinstance(item, list) else item

    return cast(T, walk(session.secrets.mask(value)))


def imported_blob(history: History, span: TurnSpan) -> str | None:
    """The blob with the cells of the export that this turn started from, if it did."""
    for record in history.records[span.first : span.last] if span.start.kind == "load" else ():
        match record.entry:
            case StepStarted(input={"cells": str(blob)}):
                return blob
    return None


def _cells(session: LiveSession, number: int) -> list[Cell]:
    span, turn = session.history.span(number), turn_view(session.journal, number)
    if (blob := imported_blob(session.history, span)) is not None:
        return _imported_cells(session, blob)
    if turn.kind == "load":
        turn.parts = [step for step in turn.steps if step.tool != IMPORT_STEP]
    return turn_cells(turn, span.start.inputs)


def _imported_cells(session: LiveSession, blob: str) -> list[Cell]:
    try:
        return msgspec.json.decode(session.journal.get_blob(blob), type=list[Cell])
    except (StoreDamagedError, msgspec.DecodeError):
        return [Cell(source="> The stored cells of the notebook that this began from are damaged.")]
