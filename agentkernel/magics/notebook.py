"""The notebook that this kernel serves: where it is, its sessions, and its variables."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from agentkernel.client.notebook import NotebookSession
from agentkernel.client.session import Session
from agentkernel.errors import (
    AgentKernelError,
    AlreadyExistsError,
    NotFoundError,
    SessionBusyError,
    SessionExpiredError,
)
from agentkernel.inkernel.describe import describe_namespace
from agentkernel.ipynb import copies
from agentkernel.ipynb.outline import saved_cells
from agentkernel.magics.following import Following
from agentkernel.magics.headless import notebook_holding
from agentkernel.magics.identity import Cells, is_lasting
from agentkernel.magics.last_error import LastError
from agentkernel.magics.reporting import Reporter
from agentkernel.protocol.messages import NotebookNews
from agentkernel.settings import environment_settings, laid_over, parse_settings
from agentkernel.store.catalog import Catalog
from agentkernel.verbs import Verb

T = TypeVar("T")


class Notebook:
    def __init__(
        self,
        shell: Any,
        configured: Callable[[], dict[str, Any]],
        reporter: Reporter,
        last_error: LastError,
    ) -> None:
        self._reporter, self._last_error = reporter, last_error
        self.shell = shell
        self._given = configured
        self.cells = Cells(shell, self._saved_ids)
        self.following = Following(shell.user_ns)
        self.default_session = "default"
        # Whether a server with the extension started this kernel and knows its notebook.
        self.served = False
        self.close_controls: Callable[[], None] = lambda: None
        # By session id: the turn that this kernel last replayed, unless it has acted since.
        self.replayed: dict[str, int] = {}
        # Forks that were deleted, and that running their cell again has made anew.
        self.remade: set[str] = set()
        self._sessions: list[NotebookSession] = []
        self._guessed: Path | None = None
        # The threads that are running something. A widget's message ends while a cell goes on.
        self._busy = {threading.get_ident()}
        shell.events.register("pre_execute", lambda: self._busy.add(threading.get_ident()))
        shell.events.register("post_execute", self.note_idle)
        shell.events.register("pre_run_cell", lambda *_: self.say(self.catch_up()))

    def configured(self) -> dict[str, Any]:
        """What `%config` gave, but for `notebook`, which `catalog` has taken into account."""
        return {name: value for name, value in self._given().items() if name != "notebook"}

    def catalog(self) -> Catalog:
        """Looked up each time, since the notebook may have been renamed."""
        settings = environment_settings() | parse_settings(self._given())
        served = self._reporter.server.notebook() if hasattr(self.shell, "kernel") else None
        self.served = served is not None
        named = os.environ.get("JPY_SESSION_NAME", "")
        path = (
            settings.get("notebook")
            or served
            or self.shell.user_ns.get("__vsc_ipynb_file__")
            or (named if named.lower().endswith(".ipynb") else self._unnamed(settings))
        )
        return Catalog.of(path, settings.get("storage_dir"))

    def session(self, name: str | None, *, create: bool = True, **settings: Any) -> NotebookSession:
        """The session, attached with this kernel's settings and environment as they are now."""
        name = self.default_session if name is None else name
        catalog, given = self.catalog(), laid_over(self.configured(), settings)
        self._reporter.begin()
        self._sessions = [each for each in self._sessions if not each.closed]
        for session in self._sessions:
            if session.is_at(catalog, name):
                session.configure(given)
                return session
        if not catalog.find(name):
            self._inherit(catalog)
        session = NotebookSession.open(catalog.notebook, name, create=create, **given)
        session.offer_variables(self)
        self._sessions.append(session)
        return session

    def session_for(self, verb: Verb, name: str | None) -> NotebookSession:
        """A name that no session has is a mistake, unless it is the one that cells use."""
        return self.session(name, create=verb.creates or name in (None, self.default_session))

    def restoring(self, session: Session, work: Callable[[], T]) -> T:
        """Do `work`, first bringing the session back if it has expired."""
        with suppress(SessionExpiredError):
            return work()
        notices = session.restore()
        print(f"The session {session.name} had expired, and is restored.", *notices, sep="\n")
        return work()

    def catch_up(self) -> list[str]:
        """Follow undos and redos. A session that cannot be reached must not stop a cell."""
        said: list[str] = []
        for session in self._sessions:
            with suppress(AgentKernelError):
                said += self.following.catch_up(session)
        return said

    def note_idle(self) -> None:
        self._busy.discard(threading.get_ident())

    def say(self, sentences: list[str]) -> None:
        for sentence in sentences:
            print(sentence)

    def pull(
        self, name: str, variable: str, *, trust: bool, overwrite: bool, here: str = ""
    ) -> None:
        """`here` is the variable's name in the notebook, if that is another."""
        if (here := here or variable) in self.shell.user_ns and not overwrite:
            raise AlreadyExistsError(f"The notebook already has a variable {here}.")
        session = self.session(name)
        self.following.deliveries.bind(here, session.pull(variable, trust=trust))

    def describe(self, own_turn: bool) -> dict[str, str]:
        self._check_idle(own_turn)
        return describe_namespace(dict(self.shell.user_ns), self.shell.user_ns_hidden)

    def news(self, digests: dict[str, str], own_turn: bool) -> NotebookNews:
        self._check_idle(own_turn)
        cell = self.cells.cell_id if own_turn else None
        return NotebookNews(
            changed=self.following.deliveries.changed(digests),
            error=self._last_error.text.encode(errors="replace").decode(),
            cell=cell if cell and is_lasting(cell) and ":" not in cell else "",
        )

    def get(self, name: str, own_turn: bool = True) -> Any:
        self._check_idle(own_turn)
        if name not in self.shell.user_ns:
            raise NotFoundError(
                f"The notebook has no variable {name!r}. Run the cell that sets it."
            )
        return self.shell.user_ns[name]

    def _check_idle(self, own_turn: bool) -> None:
        if self._busy and not own_turn:
            raise SessionBusyError(
                "The notebook's kernel is busy, so its variables cannot be read."
            )

    def _saved_ids(self) -> list[str]:
        return [name for cell in saved_cells(self.catalog().notebook) for name in cell.ids]

    def _inherit(self, catalog: Catalog) -> None:
        # A headless run may have recorded this very notebook's turns under its folder.
        folder = Catalog(catalog.notebook_dir, catalog.notebook_dir, catalog.store)
        original = None if catalog.emptied.exists() else copies.original_of(catalog, [folder])
        if original and copies.inherit(catalog, original):
            was = (
                "was run headless"
                if original == folder
                else f"is a copy of {original.notebook.name}"
            )
            print(f"This notebook {was}, and has forks of the sessions from there.")

    def _unnamed(self, settings: dict[str, Any]) -> Path:
        """With no notebook named, as under nbclient: the one that holds the cell, or the folder."""
        if self._guessed is None:
            folder = Catalog.of(Path.cwd(), settings.get("storage_dir"))
            found = notebook_holding(self.cells.request.get("content", {}).get("code", ""), folder)
            self._guessed = found or folder.notebook
            owner = f"{found.name}, which holds this cell" if found else "the working folder"
            print(
                f"No notebook is known here, so the session belongs to {owner}. "
                "The setting `notebook` names one."
            )
        return self._guessed
