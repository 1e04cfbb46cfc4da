"""What the model may learn of the user's notebook: its variables and its cells."""

import asyncio

from agentkernel.agent import tools
from agentkernel.entries.base import Json
from agentkernel.entries.blocks import ToolUse
from agentkernel.errors import InvalidInputError, NotFoundError
from agentkernel.host.session.notebook import UsersNotebook
from agentkernel.host.turn.active import ActiveTurn
from agentkernel.host.turn.steps import StepResult
from agentkernel.host.turn.surroundings import DETACHED
from agentkernel.host.turn.tools.cell_edits import CellEditor
from agentkernel.host.turn.tools.source import Source
from agentkernel.ipynb.reading import describe_cells
from agentkernel.protocol.messages import FetchVariable


class NotebookTool(Source):
    def definitions(self) -> list[Json]:
        return [tools.NOTEBOOK] if self.operation.settings.notebook_access else []

    async def run(self, turn: ActiveTurn, call: ToolUse) -> StepResult:
        match call.input:
            case {"action": "fetch", "name": str(name)}:
                return self.result(await self._fetch(turn, name))
            case {"action": "cells"}:
                return self.result(await self._cells(turn, str(call.input.get("start") or "")))
            case {"action": "edit" | "insert" | "delete"}:
                notebook = await UsersNotebook.of(self.session, self.operation.starter.peer)
                return self.result(await CellEditor(self.session, notebook).propose(call.input))
        raise InvalidInputError("Use the action fetch with a name, cells, edit, insert or delete.")

    async def _fetch(self, turn: ActiveTurn, name: str) -> str:
        if not self.operation.settings.has_kernel:
            raise InvalidInputError("You have no kernel to copy a variable into.")
        peers = turn.offering(lambda offer: offer.variables)
        if not peers:
            raise NotFoundError(DETACHED)
        file = self.session.transfer_file()
        try:
            digest = await self.operation.ask(peers[0], FetchVariable(name, file.name), str)
            await turn.receive(name, file)
        finally:
            await asyncio.to_thread(file.unlink, missing_ok=True)
        turn.fetched[name] = digest
        return f"Copied {name} from the notebook into the agent's kernel."

    async def _cells(self, turn: ActiveTurn, start: str) -> str:
        notebook = await UsersNotebook.of(self.session, self.operation.starter.peer)
        editor = CellEditor(self.session, notebook)
        saved = "" if notebook.editor else "The notebook as it was last saved:\n"
        page = describe_cells(notebook.content, start, self.session.secrets)
        whole = (
            cell for cell in notebook.cells if f"[Cell {cell.id}" in page and cell.source in page
        )
        await editor.note_read(whole)
        return f"{saved}{page}\n\n{editor.waiting()}".rstrip()
