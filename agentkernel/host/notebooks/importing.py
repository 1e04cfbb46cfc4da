"""Starting a session from an export, or with any other notebook as its context."""

import asyncio
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from agentkernel.agent.interface import Outcome
from agentkernel.entries import Entry
from agentkernel.entries.base import Json
from agentkernel.entries.blocks import ToolUse
from agentkernel.entries.session import News, Retargeted
from agentkernel.errors import InvalidInputError, KernelError, StoreDamagedError
from agentkernel.host.notebooks.transcript import IMPORT_STEP
from agentkernel.host.session.live import LiveSession
from agentkernel.host.session.snapshots import snapshot_entries
from agentkernel.host.turn.active import ActiveTurn
from agentkernel.host.turn.frame import Body
from agentkernel.host.turn.running import execute
from agentkernel.host.turn.steps import StepResult, step
from agentkernel.ipynb import export_file
from agentkernel.ipynb.cells import Cell, asking_for
from agentkernel.ipynb.preface import listed
from agentkernel.ipynb.reading import (
    cell_names,
    describe_cells,
    describe_these,
    language,
    read_notebook,
)
from agentkernel.masking import excerpt

if TYPE_CHECKING:
    from nbformat import NotebookNode

_NO_VARIABLES = "The conversation is here, but not its variables, files or packages"


@dataclass
class _Arrival:
    """What a notebook brings. Notices are for both the user and the model."""

    cells: list[Cell]
    names: list[str]
    input: Json
    summary: str = ""
    entries: list[Entry] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    checkpoint: str | None = None


class Import(Body):
    kind = "load"

    def __init__(self, path: Path, *, run: bool) -> None:
        self.prompt = f"Start from {path.name}"
        self._path, self._runs = path, run

    async def prepare(self, turn: ActiveTurn) -> list[str]:
        session = turn.session
        if session.history.turns:
            raise InvalidInputError(
                f"Only a new session can start from a notebook, and {session.name!r} has turns. "
                "Name a new one, as with -s NAME."
            )
        arrival = self._arrival = await asyncio.to_thread(_read, turn, self._path, self._runs)
        if arrival.checkpoint:
            await session.update_metadata(seal="")
            arrival.entries.append(Retargeted(checkpoint=arrival.checkpoint))
        return []

    async def act(self, turn: ActiveTurn) -> Outcome:
        arrival = self._arrival
        async with step(turn, ToolUse(IMPORT_STEP, IMPORT_STEP, arrival.input)) as finish:
            await turn.session.journal.append(*arrival.entries)
            await finish(StepResult(arrival.summary))
        await turn.notice(*arrival.notices)
        return await _run(turn, arrival) if self._runs else Outcome("ok")


async def _run(turn: ActiveTurn, arrival: _Arrival) -> Outcome:
    """As Run All does, stop at a cell that fails, unless it is tagged as one that may."""
    for index, cell in enumerate(arrival.cells):
        if cell.kind == "code" and cell.source.strip() and not cell.skipped:
            outcome = await execute(turn, cell.source, f"cell-{index}")
            expected = cell.failed and outcome.error and outcome.error.code == "CODE_ERROR"
            if outcome.status != "ok" and not expected:
                first = excerpt(cell.source.strip().partition("\n")[0], 60, turn.session.secrets)
                name = f"{arrival.names[index]} ({first})"
                await turn.notice(f"Cell {name} did not finish, so those after it were not run.")
                return outcome
    return Outcome("ok")


def _read(turn: ActiveTurn, path: Path, run: bool) -> _Arrival:
    notebook = read_notebook(path)
    if run and language(notebook) != "python":
        raise InvalidInputError(
            f"{path} is in {language(notebook)}, and only Python can be run. Import it without run."
        )
    read = [export_file.read_cell(cell, turn.session.secrets) for cell in notebook.cells]
    arrival = _Arrival(read, cell_names(notebook), {"notebook": path.name})
    if export := export_file.read_export(notebook, str(path)):
        _continue(turn, arrival, path, export, run)
        _add_changes(turn.session, arrival, notebook, export, run)
        return arrival
    ran = "They are now run in your kernel." if run else "They have not been run in your kernel."
    if skipped := [name for name, cell in zip(arrival.names, read, strict=True) if cell.skipped]:
        ran += f" These are tagged to be skipped: {listed(skipped)}." * run
    cells = describe_cells(notebook, "", turn.session.secrets)
    text = f"The user gave you the cells of {path.name}. {ran}\n\n{cells}"
    arrival.entries.append(turn.session.for_model(text))
    arrival.summary = f"Read the {len(notebook.cells):,} cells of {path.name} as context."
    return arrival


def _continue(
    turn: ActiveTurn, arrival: _Arrival, path: Path, export: export_file.Export, run: bool
) -> None:
    session, snapshot = turn.session, dict(export.snapshot)
    # What the new session was opened with stays, as it does when any stored session is opened.
    if session.history.template or not snapshot.get("system"):
        snapshot.pop("system", None)
    if isinstance(snapshot.get("state"), dict):
        snapshot["state"] = session.history.branch.state | snapshot["state"]
    try:
        entries = snapshot_entries(session, snapshot)
    except InvalidInputError as error:
        raise InvalidInputError(f"The metadata of {path} cannot be used. {error}") from None
    arrival.entries = [entry for entry in entries if not isinstance(entry, News)]
    own = (cell for cell in arrival.cells if cell.source.strip() and not cell.preface)
    # The file that such a cell reads stays with this export.
    carried = [asking_for(cell.supplied) if cell.supplied else cell for cell in own]
    masked = session.secrets.mask(msgspec.to_builtins(carried))
    arrival.input["cells"] = session.journal.put_blob(msgspec.json.encode(masked))
    parts = (
        "conversation, state and system prompt"
        if "system" in snapshot
        else "conversation and state"
    )
    arrival.summary = f"Took the {parts} of {path.name}."
    if run:
        arrival.notices.append("The variables and files are made anew, by running the cells.")
    elif export.state_file:
        _load_state(turn, arrival, path, export.state_file)
    else:
        arrival.notices.append(f"{_NO_VARIABLES}: it was exported without state=True.")
    checkpoints = session.kernel.checkpoints
    if export.folder != session.place and checkpoints.files(arrival.checkpoint):
        was = os.path.relpath(export.folder.strip("/") or ".", session.place)
        arrival.notices.append(
            f"The files that the session wrote beside its notebook are in {was}."
        )
    if differing := _other_versions(session, export, checkpoints.packages(arrival.checkpoint)):
        arrival.notices.append(f"Packages differ from the export's: {listed(differing)}.")


def _load_state(
    turn: ActiveTurn, arrival: _Arrival, path: Path, wanted: export_file.StateFile
) -> None:
    session = turn.session
    if wanted.checkpoint is None:
        return
    # People rename the notebook alone, or both files.
    places = (path.with_suffix(export_file.STATE_SUFFIX), path.parent / wanted.name)
    problem = f"{wanted.name} is not beside the notebook."
    for state in filter(os.path.isfile, dict.fromkeys(places)):
        try:
            allowed = turn.operation.starter.peer.resolve(str(state), session.catalog.notebook_dir)
            found = session.kernel.checkpoints.read_archive(allowed)
        except (StoreDamagedError, InvalidInputError) as error:
            problem = str(error)
            continue
        if found == wanted.checkpoint:
            arrival.checkpoint = found
            arrival.summary += f" Its variables, files and packages came from {state.name}."
            return
        problem = f"{state.name} belongs to another export."
    arrival.notices.append(f"{_NO_VARIABLES}: {problem}")


def _other_versions(
    session: LiveSession, export: export_file.Export, own: dict[str, str]
) -> list[str]:
    """Compared with the client's environment. A gateway's cannot be seen without a kernel."""
    from importlib.metadata import Distribution

    from agentkernel.kernel.isolation.interpreter import examine

    used = export.imported | export.packages
    if not used or session.profile.settings.gateway_url:
        return []
    try:
        folders = list(map(str, examine(session.launch).sources))
    except KernelError:  # The first turn meets the same error, and reports it.
        return []
    differing = []
    for name, version in sorted(used.items()):
        installed = (each.version for each in Distribution.discover(name=name, path=folders))
        if name and (here := own.get(name) or next(installed, "not installed")) != version:
            differing.append(f"{name} was {version} and is {here}")
    return differing


def _add_changes(
    session: LiveSession,
    arrival: _Arrival,
    notebook: "NotebookNode",
    export: export_file.Export,
    run: bool,
) -> None:
    changed, gone = export_file.changes(notebook, export)
    if changed:
        unrun = "" if run else " They have not been run in this session."
        names = listed([arrival.names[index] for index in changed])
        arrival.notices.append(
            f"These cells were added or edited after the export: {names}.{unrun}"
        )
        text = f"As they are now:\n\n{describe_these(notebook, changed, session.secrets)}"
        arrival.entries.append(
            News(text=f"The user changed cells of the export. {text}", shown=False)
        )
    if gone > len(changed):
        arrival.notices.append(
            "Cells were removed after the export. The conversation still has them."
        )
