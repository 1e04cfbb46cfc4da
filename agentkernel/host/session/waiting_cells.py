"""The cell edits that wait for the user's review, and making them in the notebook."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from agentkernel.checkpoints.bases import Originals
from agentkernel.checkpoints.records import Blob, File
from agentkernel.entries.base import Json
from agentkernel.entries.proposals import CellEdit
from agentkernel.errors import ConflictError, InvalidInputError, NotFoundError
from agentkernel.host.session.live import LiveSession
from agentkernel.host.session.notebook import UsersNotebook, ask_editor
from agentkernel.host.session.peer import Peer
from agentkernel.project.editors import has_kernel
from agentkernel.protocol.messages import EditCells
from agentkernel.review.cells import CellPlanner, shown
from agentkernel.review.edits import Edit
from agentkernel.review.results import CellChange

_OPEN_ELSEWHERE = (
    "The notebook may be open in an editor that would lose by an edit of its file. In JupyterLab, "
    "open the Agent sidebar. Elsewhere, copy the change in, or shut down the notebook's kernel."
)


@dataclass
class CellWrite:
    """Cell edits that are checked against the notebook, and not yet made."""

    session: LiveSession
    changes: list[CellChange] = field(default_factory=list)
    # As they will have been made, each with the cell that is above it now.
    edits: list[CellEdit] = field(default_factory=list)
    notebook: UsersNotebook | None = None
    # By id: whole cells to bring back, and those that the edits delete.
    restored: Mapping[str, Json] = field(default_factory=dict)
    deleted: dict[str, Json] = field(default_factory=dict)

    @classmethod
    async def of(
        cls,
        session: LiveSession,
        first: Peer,
        edits: Sequence[CellEdit],
        known: Mapping[str, CellEdit],
    ) -> "CellWrite":
        if not edits:
            return cls(session)
        try:
            notebook = await UsersNotebook.of(session, first)
        except (ConflictError, InvalidInputError, NotFoundError) as error:
            return cls(session, [replace(shown(each), conflict=str(error)) for each in edits])
        planner, by_id = CellPlanner(notebook.cells, known), {each.cell_id: each for each in edits}
        write = cls(session, planner.changes(edits), notebook=notebook)
        is_unsafe = not notebook.editor and await _may_be_open(session)
        for change in write.changes:
            change.conflict = change.conflict or (_OPEN_ELSEWHERE if is_unsafe else None)
            edit = by_id[change.cell_id]
            if change.kind == "deleted" and change.index is not None:
                edit = replace(edit, after=planner.above(change.index))
            write.edits.append(edit)
        return write

    def conflicts(self) -> dict[str, str | None]:
        return {f"cell {each.cell_id}": each.conflict for each in self.changes}

    def in_file(self) -> dict[str, Edit]:
        """With no editor, the edit of the saved notebook. It blocks."""
        if not (self.changes and self.notebook) or self.notebook.editor:
            return {}
        from agentkernel.review import saved_cells

        file, top = self.session.catalog.notebook.resolve(), self.session.project
        if not file.is_relative_to(top) or self.notebook.content.metadata.get("orig_nbformat"):
            raise ConflictError(
                f"{file} is outside the project or of an old format, so nothing was written. "
                "Open it in JupyterLab, and accept there."
            )
        now = Originals(top).look(path := file.relative_to(top).as_posix())
        data, self.deleted = saved_cells.edited(file.read_bytes(), self.changes, self.restored)
        return {path: Edit(path, File("file", Blob(0, ""), mode=now.mode), now, now, merged=data)}

    async def in_editor(self) -> None:
        if self.changes and self.notebook and (editor := self.notebook.editor):
            question = EditCells(self.changes, len(self.notebook.cells), dict(self.restored))
            self.deleted = await ask_editor(self.session, editor, question, dict[str, Json])


async def waiting(session: LiveSession, first: Peer, ids: Iterable[str] | None = None) -> CellWrite:
    branch = session.history.branch
    edits = [branch.proposals[each] for each in (branch.proposals if ids is None else ids)]
    return await CellWrite.of(session, first, edits, branch.ever_proposed)


def split(session: LiveSession, given: Sequence[str]) -> tuple[list[str] | None, list[str]]:
    """The paths and the cells' ids among `given`. For paths, [] is all files, and None no file."""
    proposals = session.history.branch.proposals
    if not given:
        return [], list(proposals)
    paths = [each for each in given if each not in proposals]
    return paths or None, [each for each in dict.fromkeys(given) if each in proposals]


async def _may_be_open(session: LiveSession) -> bool:
    is_attached = any(peer.is_the_notebook for peer in session.peers)
    return is_attached or await asyncio.to_thread(has_kernel, session.catalog.notebook)
