"""A client's hold on one session: opened once, and opened again if its server restarts."""

import os
import secrets
import sys
import threading
import weakref
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from agentkernel.client import transport
from agentkernel.client.link import Exchange, Link
from agentkernel.client.waiting import drive, offload
from agentkernel.credentials import model_variables
from agentkernel.errors import AgentKernelError, SessionNotFoundError
from agentkernel.kernel.environment import allowed
from agentkernel.protocol import commands
from agentkernel.protocol.commands import Command, Context, Create
from agentkernel.protocol.messages import Ask, Changed
from agentkernel.protocol.results import SessionInfo
from agentkernel.settings import Settings, environment_settings, laid_over, parse_settings
from agentkernel.store.catalog import Catalog
from agentkernel.store.lock import holder

R = TypeVar("R")
# These still work once a client has left, by attaching for the one call.
_READS = (
    *(commands.Describe, commands.Turns, commands.Messages, commands.Workspace),
    *(commands.GetState, commands.GetContents, commands.ListMemory, commands.Compare),
    *(commands.Survey, commands.Timeline, commands.CompareValues, commands.Explorations),
)


def context_for(given: Mapping[str, Any]) -> Context:
    """What this process brings: its interpreter, its settings and its model credentials."""
    return context_of(sys.executable, os.environ, given=given)


def context_of(
    interpreter: str, environ: Mapping[str, str], folder: str = "", given: Mapping[str, Any] = {}
) -> Context:
    """That of a process which works in `folder`, or by default where this one does."""
    settings = laid_over(environment_settings(environ), parse_settings(given))
    passed = allowed(environ, Settings(**settings))
    return Context(interpreter, settings, passed, model_variables(environ, folder))


async def list_sessions(
    notebook: str | os.PathLike[str], given: Mapping[str, Any]
) -> list[SessionInfo]:
    settings = environment_settings() | parse_settings(given)
    path = str(Catalog.of(notebook, None).notebook)
    link = await offload(Link, partial(transport.to_any_host, None))
    try:
        return await link.call(commands.ListSessions(path, settings))
    finally:
        link.close()


async def _leave(link: Link) -> None:
    if not link.closed:
        with suppress(AgentKernelError):
            await link.call(commands.Close())
        link.close()


class Attachment:
    def __init__(
        self, notebook: str | os.PathLike[str], name: str, given: Mapping[str, Any], create: Create
    ) -> None:
        """It blocks until the session is open."""
        self.given = dict(given)
        self.context = context_for(given)
        self.offered = commands.Offer()
        # Set by whoever answers for this client.
        self.answer: Callable[[Ask], Awaitable[Any]] | None = None
        self.on_idle: Callable[[], None] = lambda: None
        self.gone = False
        self._connecting = threading.Lock()
        self._link = self._connect(notebook, name, create)

    async def call(self, command: Command[R]) -> R:
        if self.gone and type(command) in _READS:
            link = await offload(self._connect, self.info.notebook, self.info.name, "never")
            try:
                return await link.call(command)
            finally:
                await _leave(link)
        return await (await self._connected()).call(command)

    def call_blocking(self, command: Command[R]) -> R:
        return drive(self.call(command))

    async def begin(self, command: Command[R], *, quiet: bool = False) -> Exchange[R]:
        await self.settled()
        return (await self._connected()).begin(command, quiet=quiet)

    async def settled(self) -> None:
        await self._link.settled()

    async def offer(self, offer: commands.Offer) -> None:
        await self.call(offer)
        self.offered = offer

    async def configure(self, given: Mapping[str, Any]) -> None:
        """Take on other settings, and the environment as it is now."""
        context = context_for(given)
        if context != self.context:
            await self.call(commands.Configure(context))
        self.given, self.context = dict(given), context

    @contextmanager
    def new_transfer_file(self) -> Iterator[Path]:
        """A file in which a value passes to or from the host."""
        path = self.transfer_file(secrets.token_hex(16))
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)

    def transfer_file(self, name: str) -> Path:
        return Path(self.info.folder, "transfer", name)

    async def close(self) -> None:
        self.gone = True
        await _leave(self._link)

    async def _connected(self) -> Link:
        return await offload(self._reconnect) if self._link.closed else self._link

    def _reconnect(self) -> Link:
        with self._connecting:
            if self._link.closed and self.gone:
                raise SessionNotFoundError(
                    f"The session {self.info.name!r} was closed or deleted. Open it again to go on."
                )
            if self._link.closed:
                link = self._connect(self.info.notebook, self.info.name, "never")
                drive(link.call(self.offered))
                self._link = link
            return self._link

    def _connect(self, notebook: str | os.PathLike[str], name: str, create: Create) -> Link:
        catalog = Catalog.of(notebook, self.context.settings.get("storage_dir"))
        folder = catalog.find(name)
        # The host must not keep a forgotten client alive, or its hooks would go on firing.
        weak = weakref.proxy(self)

        def on_change(change: Changed) -> None:
            with suppress(ReferenceError):
                weak._changed(change)

        connect = partial(transport.to_any_host, holder(folder) if folder else None)
        link = Link(connect, lambda ask: weak.answer(ask), on_change)
        try:
            opening = commands.Open(str(catalog.notebook), name, self.context, create)
            self.info = drive(link.call(opening))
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
