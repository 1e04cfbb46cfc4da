"""A client's hold on one session: opened once, and opened again if its server restarts."""

import os
import secrets
import sys
import threading
import weakref
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from agentkernel.client.link import Link
from agentkernel.errors import AgentKernelError, SessionNotFoundError
from agentkernel.events import AnyEvent
from agentkernel.kernel.environment import allowed
from agentkernel.protocol import commands
from agentkernel.protocol.commands import Command, Context, Create
from agentkernel.protocol.messages import Ask, Changed
from agentkernel.protocol.results import SessionInfo
from agentkernel.settings import Settings, environment_settings, parse_settings
from agentkernel.store.catalog import Catalog
from agentkernel.store.lock import holder

R = TypeVar("R")
# These still work once a client has left, by attaching for the one call.
_READS = (
    *(commands.Describe, commands.Turns, commands.Messages, commands.Workspace),
    *(commands.GetState, commands.GetContents, commands.ListMemory, commands.Compare),
)


def context_for(given: Mapping[str, Any]) -> Context:
    """What this process brings: its interpreter, its settings and its model credentials."""
    settings = environment_settings() | parse_settings(given)
    credentials = {name: text for name, text in os.environ.items() if name.startswith("ANTHROPIC_")}
    environ = allowed(os.environ, Settings(**settings))
    return Context(sys.executable, settings, environ, credentials)


def list_sessions(notebook: str | os.PathLike[str], given: Mapping[str, Any]) -> list[SessionInfo]:
    settings = environment_settings() | parse_settings(given)
    path = str(Catalog.of(notebook, None).notebook)
    return call_host(commands.ListSessions(path, settings))


def call_host(command: Command[R]) -> R:
    """Send a command that needs no session."""
    link = Link(None, lambda ask: None, lambda change: None)
    try:
        return link.call(command)
    finally:
        link.close()


def _leave(link: Link) -> None:
    if not link.closed:
        with suppress(AgentKernelError):
            link.call(commands.Close())
        link.close()


class Attachment:
    def __init__(
        self, notebook: str | os.PathLike[str], name: str, given: Mapping[str, Any], create: Create
    ) -> None:
        self.given = dict(given)
        self.context = context_for(given)
        self.offered = commands.Offer()
        # Set by whoever answers for this client.
        self.answer: Callable[[Ask], Any] = lambda ask: None
        self.on_idle: Callable[[], None] = lambda: None
        self.gone = False
        self._connecting = threading.Lock()
        self._link = self._connect(notebook, name, create)

    def call(self, command: Command[R]) -> R:
        if self.gone and type(command) in _READS:
            link = self._connect(self.info.notebook, self.info.name, "never")
            try:
                return link.call(command)
            finally:
                _leave(link)
        return self._connected().call(command)

    def exchange(
        self, command: Command[R], tick: Callable[[], None] | None = None
    ) -> Generator[AnyEvent, None, R]:
        return self._connected().exchange(command, interrupts=True, tick=tick)

    def offer(self, offer: commands.Offer) -> None:
        self.call(offer)
        self.offered = offer

    def configure(self, given: Mapping[str, Any]) -> None:
        """Take on other settings, and the environment as it is now."""
        context = context_for(given)
        if context != self.context:
            self.call(commands.Configure(context))
        self.given, self.context = dict(given), context

    @contextmanager
    def parcel(self) -> Iterator[Path]:
        """A file in which a value passes to or from the host."""
        path = self.parcel_path(secrets.token_hex(16))
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)

    def parcel_path(self, name: str) -> Path:
        return Path(self.info.folder, "transfer", name)

    def close(self) -> None:
        self.gone = True
        _leave(self._link)

    def _connected(self) -> Link:
        with self._connecting:
            if self._link.closed and self.gone:
                raise SessionNotFoundError(
                    f"The session {self.info.name!r} was closed or deleted. Open it again to go on."
                )
            if self._link.closed:
                self._link = self._connect(self.info.notebook, self.info.name, "never")
                self._link.call(self.offered)
            return self._link

    def _connect(self, notebook: str | os.PathLike[str], name: str, create: Create) -> Link:
        catalog = Catalog.of(notebook, self.context.settings.get("storage_dir"))
        folder = catalog.find(name)
        # The host must not keep a forgotten client alive, or its hooks would go on firing.
        weak = weakref.proxy(self)

        def on_change(change: Changed) -> None:
            with suppress(ReferenceError):
                weak._changed(change)

        link = Link(holder(folder) if folder else None, lambda ask: weak.answer(ask), on_change)
        try:
            opening = commands.Open(str(catalog.notebook), name, self.context, create)
            self.info = link.call(opening)
        except BaseException:
            link.close()
            raise
        weakref.finalize(self, link.close).atexit = False
        return link

    def _changed(self, change: Changed) -> None:
        if change.position is None:
            self.gone = True
            return
        self.info = change.position.session
        if not self.info.busy:
            self.on_idle()
