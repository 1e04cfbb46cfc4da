"""The user's notebook as it is now: in an editor that is attached, or else as it was saved."""

import asyncio
import hashlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from agentkernel.entries.base import Json
from agentkernel.errors import ConflictError
from agentkernel.host.session.live import LiveSession
from agentkernel.host.session.peer import Peer, UnansweredError
from agentkernel.ipynb.reading import cell_ids, parse_notebook, read_notebook
from agentkernel.protocol.messages import AnyQuestion, ReadCells
from agentkernel.review.cells import MINOR_WITH_IDS, PresentCell

if TYPE_CHECKING:
    from nbformat import NotebookNode

T = TypeVar("T")
_SECONDS = 20


@dataclass(frozen=True)
class UsersNotebook:
    content: "NotebookNode"
    editor: Peer | None

    @classmethod
    async def of(cls, session: LiveSession, first: Peer) -> "UsersNotebook":
        """Of several editors, that of the client `first` counts."""
        for peer in session.peers.offering(lambda offer: offer.cells, first)[:1]:
            shown = await ask_editor(session, peer, ReadCells(), Json)
            return cls(await asyncio.to_thread(parse_notebook, shown, "The open notebook"), peer)
        return cls(await asyncio.to_thread(read_notebook, session.catalog.notebook), None)

    @property
    def cells(self) -> list[PresentCell]:
        cells = zip(cell_ids(self.content), self.content.cells, strict=True)
        # An editor makes up ids for an older notebook, each time that it opens it.
        lasts = self.content.get("nbformat_minor", 0) >= MINOR_WITH_IDS
        return [PresentCell(i, c.cell_type, c.source, lasts and i == c.get("id")) for i, c in cells]


async def ask_editor(session: LiveSession, peer: Peer, question: AnyQuestion, kind: type[T]) -> T:
    try:
        async with asyncio.timeout(_SECONDS):
            return await peer.ask(question, kind, turn=session.history.turn, request=None)
    except TimeoutError:
        why = "It does not answer. Bring its page to the front, or close it."
    except UnansweredError as error:
        why = str(error)
    raise ConflictError(f"The notebook that is open in JupyterLab could not be used. {why}")


def digest(source: str) -> str:
    return hashlib.sha256(source.encode()).hexdigest()[:8]
