"""Accepting, reverting and applying the agent's changes. Callers hold the session's lock."""

import asyncio
from collections.abc import Mapping, Sequence
from functools import partial

import msgspec

from agentkernel.checkpoints.bases import ABSENT, UNKNOWN, Originals
from agentkernel.checkpoints.changes import Change, Changes
from agentkernel.checkpoints.records import Base
from agentkernel.entries import Entry
from agentkernel.entries.base import Json
from agentkernel.entries.proposals import CellProposed, CellsRead, CellsSettled
from agentkernel.entries.session import Accepted, Reverted
from agentkernel.errors import AlreadyExistsError, InvalidInputError, NotFoundError
from agentkernel.host.session import waiting_cells
from agentkernel.host.session.live import LiveSession
from agentkernel.host.session.notebook import digest
from agentkernel.host.session.peer import Peer
from agentkernel.host.session.transaction import Transaction
from agentkernel.host.session.waiting import Waiting, named
from agentkernel.host.session.waiting_cells import CellWrite
from agentkernel.review import receipts
from agentkernel.review.cells import turned_round
from agentkernel.review.edits import Edit
from agentkernel.review.planning import Planner


async def accept(session: LiveSession, caller: Peer, given: Sequence[str]) -> list[str]:
    """Returns the paths that were written or deleted, and then the ids of the cells."""
    paths, ids = waiting_cells.split(session, given)
    chosen, edits = {}, {}
    if paths is not None:
        waiting = await Waiting.of(session)
        chosen = waiting.to_accept(paths)
        edits = await asyncio.to_thread(waiting.edits_of, chosen)
    transaction = Transaction(session, edits, await waiting_cells.waiting(session, caller, ids))
    transaction.refuse_conflicts(
        "Make your version and the agent's agree, reject() the agent's, or accept the others by "
        "name. apply(path, overwrite=True) takes the agent's version of a file whole."
    )
    if edits or transaction.cells.changes:
        receipt, stored_as = await _keep_old(session, edits)
        # The project will have these, so they show through.
        shown = {path: Change(None, _written(receipt, path)) for path in chosen}
        await transaction.run(lambda: _accepted(transaction, stored_as, ids), shown, chosen)
    return transaction.names


async def apply(session: LiveSession, path: str, *, overwrite: bool) -> None:
    """Put the agent's version of one file into the project, and leave it in the workspace too."""
    stored, project = session.kernel.checkpoints.changes, session.launch.files

    def plan() -> tuple[Change, dict[str, Edit], bool]:
        planner, (file, base) = (
            Planner(project, stored),
            stored.one(session.history.checkpoint, path),
        )
        assert file
        now = planner.originals.look(path)
        if now.kind == "folder" or (now.kind != "absent" and not overwrite):
            raise AlreadyExistsError(
                f"{project.top / path} already exists. accept() merges the agent's changes into "
                "it, and overwrite=True (--overwrite) replaces it."
            )
        if path in planner.closed:
            raise InvalidInputError(f"{path} is hidden, or belongs to git or a session store.")
        edits = planner.edits({path: Change(file, now)})
        is_known = planner.originals.is_still(path, now, base or ABSENT)
        return Change(file, receipts.as_base(file)), edits, not is_known

    applied, edits, overwrites = await asyncio.to_thread(plan)
    transaction = Transaction(session, edits, CellWrite(session))
    transaction.refuse_conflicts("Move what is in the way.")
    if edits:
        _, stored_as = await _keep_old(session, edits)
        entries = partial(_accepted, transaction, stored_as, [], overwrote=overwrites)
        await transaction.run(entries, {path: applied}, {})


async def revert(session: LiveSession, caller: Peer) -> list[str]:
    """Take back the last accept. Its changes wait for review again, on the branch that had it."""
    history, stored = session.history, session.kernel.checkpoints.changes
    if not history.accepts:
        raise NotFoundError("There is no accept to revert.")
    if (last := history.accepts[-1]).receipt not in history.checkpoints:
        raise NotFoundError("What that accept replaced was given up to free disk space, by gc.")
    receipt = await asyncio.to_thread(stored.of, last.receipt)
    edits = await asyncio.to_thread(lambda: Planner(session.launch.files, stored).edits(receipt))
    back = {each.cell_id: turned_round(each) for each in last.cells}
    cells = await CellWrite.of(session, caller, list(back.values()), back)
    if last.deleted_cells:
        blob = await asyncio.to_thread(session.journal.get_blob, last.deleted_cells)
        cells.restored = msgspec.json.decode(blob, type=dict[str, Json])
    transaction = Transaction(session, edits, cells)
    transaction.refuse_conflicts("Take back your own edits there first, or undo the rest by hand.")

    def waiting_again() -> Changes:
        again = receipts.turned_round(receipt, Originals(session.project))
        newer = {path: stored.one(history.checkpoint, path).file for path in again}
        return {
            path: Change(newer[path] or file, UNKNOWN if last.overwrote else base)
            for path, (file, base) in again.items()
        }

    entries: list[Entry] = [Reverted(token=transaction.token)]
    again: Changes = {}
    if last in history.branch.entries:
        again = await asyncio.to_thread(waiting_again)
        unsettled = (each for each in last.cells if each.cell_id not in history.branch.proposals)
        entries += [CellProposed(edit=each) for each in unsettled]
        entries += [CellsRead(digests={c.cell_id: digest(c.before or "") for c in last.cells})]
        entries += [
            session.for_model(f"The user took these back, so they wait again: {what(last)}.")
        ]
    await transaction.run(lambda: entries, again, receipt)
    return transaction.names


def what(*accepts: Accepted) -> str:
    """What they wrote, by name."""
    cells = {f"cell {cell.cell_id}" for each in accepts for cell in each.cells}
    return named(cells.union(*(each.paths for each in accepts)))


async def _keep_old(session: LiveSession, edits: Mapping[str, Edit]) -> tuple[Changes, str]:
    """Store a receipt of what the edits replace. Returns it, and its checkpoint."""

    def keep() -> tuple[Changes, str]:
        with session.kernel.checkpoints.changes.revising() as (store, commit):
            receipt = receipts.for_edits(edits, Originals(session.project), store)
            return receipt, commit(None, receipt)

    return await asyncio.to_thread(keep)


def _accepted(
    transaction: Transaction, receipt: str, cell_ids: list[str], *, overwrote: bool = False
) -> list[Entry]:
    """It blocks."""
    session, edits, cells = transaction.session, transaction.edits, transaction.cells
    deleted = msgspec.json.encode(session.secrets.mask(cells.deleted))
    accepted = Accepted(
        token=transaction.token,
        receipt=receipt,
        paths=sorted(edits),
        overwrote=overwrote,
        cells=cells.edits,
        deleted_cells=session.journal.put_blob(deleted) if cells.deleted else None,
    )
    said = f"The user accepted your changes into the project: {what(accepted)}."
    if merged := [path for path, edit in edits.items() if edit.merged is not None]:
        said += f" These now hold the user's own edits as well: {named(merged)}."
    known = CellsRead(digests={each.cell_id: digest(each.source or "") for each in cells.edits})
    of_cells: list[Entry] = [CellsSettled(cell_ids=cell_ids), known] if cell_ids else []
    return [accepted, *of_cells, session.for_model(said)]


def _written(receipt: Changes, path: str) -> Base | None:
    return receipt[path].base if path in receipt and receipt[path].base != ABSENT else None
