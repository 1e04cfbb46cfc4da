"""Whose settings a command runs with. The sidebar and HTTP callers bring none of their own."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from agentkernel.errors import InvalidInputError
from agentkernel.host.registry.choices import Choices
from agentkernel.host.session.live import LiveSession
from agentkernel.host.session.peer import Peer, UnansweredError
from agentkernel.host.session.profile import Profile
from agentkernel.protocol import version
from agentkernel.protocol.commands import Context
from agentkernel.protocol.messages import ReadContext
from agentkernel.settings import FIELDS, Settings
from agentkernel.store.catalog import Catalog

# From the id of one of a server's kernels to the path of its notebook.
NotebookOf = Callable[[str], Awaitable[str | None]]
# Compiled code can keep a kernel from answering. Its last report then stands.
_REFRESH_SECONDS = 2


@dataclass
class _Report:
    kernel: str
    profile: Profile
    notebook: Path | None = None


async def no_notebook(kernel: str) -> None:
    """A host that is no server has no notebooks' kernels."""


class Profiles:
    def __init__(
        self,
        settings: Settings,
        credentials: Mapping[str, str],
        sessions: Collection[LiveSession],
        notebook_of: NotebookOf,
    ) -> None:
        self.notebook_of = notebook_of
        self._settings, self._credentials, self._sessions = settings, credentials, sessions
        self.choices = Choices()
        self._last: dict[Path, Context] = {}
        self._reports: dict[Peer, _Report] = {}

    def of_host(self, context: Context) -> Profile:
        """The host's own settings, with a client's interpreter and credentials."""
        return Profile(context, self._settings, self._settings, self._credentials)

    def of_client(self, context: Context) -> Profile:
        return replace(self.of_host(context), settings=self.settings_with(context.settings))

    def settings_with(self, given: Mapping[str, object]) -> Settings:
        # A client has checked the names against its own table.
        if unknown := sorted(given.keys() - FIELDS.keys()):
            raise version.upgrade_server(f"does not know the setting {unknown[0]!r}")
        return self._settings.updated(given)

    def brought(self, notebook: Path, context: Context) -> Profile:
        """A client's profile. Its interpreter and credentials serve the notebook after it left."""
        profile = self.of_client(context)
        self._last[notebook] = context
        return profile

    def last_brought(self, notebook: Path) -> Context | None:
        return self._last.get(notebook)

    async def report(self, peer: Peer, kernel: str, context: Context) -> None:
        """Take a kernel's context, which stands until its connection closes."""
        self._reports[peer] = _Report(kernel, self.of_client(context))
        await self.follow_kernels()

    def reported(self, notebook: Path) -> Profile | None:
        reports = reversed(self._reports.values())
        return next((each.profile for each in reports if each.notebook == notebook), None)

    async def follow_kernels(self) -> None:
        """A notebook may be renamed at any time, and a new one may take its name."""
        for report in list(self._reports.values()):
            path = await self.notebook_of(report.kernel)
            notebook = Catalog.of(path, None).notebook if path else None
            if notebook and notebook != report.notebook:
                self._last[notebook] = report.profile.context
            report.notebook = notebook

    async def refresh(self, notebook: Path) -> None:
        """A cell that is still running may have set a variable since its kernel's last report.

        Raises `InvalidInputError` if the kernel now has a setting that cannot be used.
        """
        for peer, report in list(self._reports.items()):
            if report.notebook != notebook:
                continue
            try:
                async with asyncio.timeout(_REFRESH_SECONDS):
                    context = await peer.ask(ReadContext(), Context, turn=0, request=None)
                report.profile = self.brought(notebook, context)
            except TimeoutError:
                continue
            except UnansweredError as error:
                if not peer.gone:
                    raise InvalidInputError(f"In the notebook's kernel: {error}") from None

    def forget(self, peer: Peer) -> None:
        self._reports.pop(peer, None)

    def renamed(self, old: Path, new: Path) -> None:
        self.choices.renamed(old, new)
        if context := self._last.pop(old, None):
            self._last[new] = context

    def for_call(self, sender: Peer, session: LiveSession) -> Profile:
        """The sidebar's choices hold for the person at the notebook, and for no program."""
        profile = self.without_choices(sender, session)
        if not sender.is_the_notebook:
            return profile
        lay = self.choices.laid_under if sender.profile else self.choices.laid_over
        return lay(session.catalog.notebook, profile)

    def without_choices(self, sender: Peer, session: LiveSession) -> Profile:
        """The first that there is of:

        1. the sender's own;
        2. what the notebook's kernel has reported. For an HTTP caller, the settings that a program
           attached to the session has given are laid over those;
        3. that of a client of the session, or else of the notebook's other sessions;
        4. the host's.
        """
        if sender.profile:
            return sender.profile
        notebook = session.catalog.notebook
        if reported := self.reported(notebook):
            programs = (peer.profile for peer in session.peers if not peer.is_the_notebook)
            program = None if sender.is_the_notebook else next(filter(None, programs), None)
            if program is None:
                return reported
            return replace(program, settings=reported.settings.updated(program.context.settings))
        siblings = (each for each in self._sessions if each.catalog.notebook == notebook)
        attached = (peer.profile for each in (session, *siblings) for peer in each.peers)
        context = self._last.get(notebook, session.profile.context)
        return next(filter(None, attached), None) or self.of_host(context)
