"""A copy of a notebook gets forks of the original's sessions, so that its cells replay too."""

import logging
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from filelock import FileLock

from agentkernel.entries import Record
from agentkernel.entries.session import Synced, TurnEnded, TurnStarted
from agentkernel.errors import AgentKernelError, AlreadyExistsError
from agentkernel.ipynb.outline import SavedCell, saved_cells
from agentkernel.store import durable, log
from agentkernel.store.blobs import Blobs
from agentkernel.store.catalog import Catalog, seal_for
from agentkernel.store.packs import Packs

_log = logging.getLogger(__name__)


def inherit(copy: Catalog, original: Catalog) -> list[str]:
    """Fork each session, unless the copy has some of its own. Returns the names of the forks."""
    sessions, made = original.sessions(), []
    if not sessions:
        return []
    with durable.storing(copy.store):
        durable.make_folder(copy.store)
        # A server and the copy's kernel may both get here, and neither may see half of the forks.
        with FileLock(copy.store / ".copying", mode=0o600):
            for folder, metadata in {}.items() if copy.sessions() else sessions.items():
                trusted = metadata.seal == seal_for(folder)
                with suppress(AlreadyExistsError):
                    fill = partial(_fork, folder)
                    copy.create(metadata.name, fill, trusted=trusted, user=metadata.user)
                    made.append(metadata.name)
    _log.info("%s has forks of %d sessions of %s", copy.notebook, len(made), original.notebook)
    return made


def original_of(copy: Catalog, elsewhere: Iterable[Catalog] = ()) -> Catalog | None:
    """Save As and `cp` tell nobody, so this goes by what the saved file holds."""
    others = [each for each in dict.fromkeys([*copy.neighbours(), *elsewhere]) if each != copy]
    cells = saved_cells(copy.notebook) if others else []
    if not cells:
        return None
    owners: dict[str, Catalog] = {}
    for other in others:
        with suppress(AgentKernelError):
            owners |= {folder.name: other for folder in other.sessions()}
    for _, session in sorted((turn for cell in cells for turn in cell.turns), reverse=True):
        if session in owners:
            return owners[session]
    shared = {other: _shared(cells, saved_cells(other.notebook)) for other in others}
    best = max(shared, key=shared.__getitem__)
    return best if shared[best] else None


def _shared(cells: list[SavedCell], others: list[SavedCell]) -> int:
    """How many cells have one id and text in both, or 0 where that could be chance."""
    known = {(cell.id, cell.text) for cell in others}
    same = [cell for cell in cells if cell.id and cell.text and (cell.id, cell.text) in known]
    telling = any(cell.text.startswith("%%agent") for cell in same) or 2 * len(same) > len(cells)
    return len(same) if telling else 0


def _fork(source: Path, folder: Path) -> None:
    """It takes no lock: the original may be in a turn, or open in another process.

    Data is stored before the record that names it, so the log is read first.
    """
    path = folder / log.LOG_NAME
    with durable.reading(source):
        written = (source / log.LOG_NAME).read_bytes()
    path.write_bytes(written[: written.rfind(b"\n") + 1])
    records = log.Log(path).load()
    marks = [each for each in records if isinstance(each.entry, TurnStarted | TurnEnded)]
    if marks and isinstance(marks[-1].entry, TurnStarted):
        del records[marks[-1].id :]
    records.append(Record(len(records), len(records) - 1, time.time(), Synced(checkpoint=None)))
    Packs(source / "packs").share(folder / "packs")
    Blobs(source).share(Blobs(folder))
    durable.write_file(path, log.encode(records))
