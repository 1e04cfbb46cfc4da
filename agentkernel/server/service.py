"""The host as a server uses it: notebooks by their path under the root, sessions by their id."""

import asyncio
import datetime
import logging
import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from jupyter_server.serverapp import ServerApp
from tornado import web

from agentkernel.errors import InvalidInputError, NotFoundError
from agentkernel.host.commands import files
from agentkernel.host.commands.call import Call
from agentkernel.host.commands.dispatch import dispatch
from agentkernel.host.connection import Connection, serve
from agentkernel.host.registry import renames
from agentkernel.host.registry.expiry import sweep
from agentkernel.host.registry.host import Host
from agentkernel.host.session.live import LiveSession
from agentkernel.host.session.peer import Peer, nobody
from agentkernel.kernel.environment import allowed
from agentkernel.protocol.commands import Command, Context, Create, Pull
from agentkernel.protocol.messages import FromHost
from agentkernel.protocol.results import SessionInfo
from agentkernel.server.asking import AskedKernel
from agentkernel.server.index import Index
from agentkernel.server.kernelspecs import Kernelspecs, UnknownPythonError, own_surroundings
from agentkernel.server.stand_in import StandIn, copy_into
from agentkernel.settings import Settings
from agentkernel.store.catalog import Catalog, check_path

_ACTIVITY_SECONDS = 10
_FIRST_SWEEP_SECONDS = 60
_SWEEP_SECONDS = 3600
R = TypeVar("R")


class Caller(Call):
    """One HTTP request's hold on a session."""

    def __init__(
        self, host: Host, session: LiveSession, peer: Peer, session_id: str, notebook: str
    ) -> None:
        super().__init__(host, session, peer)
        self.notebook = notebook
        self._session_id = session_id

    async def send(self, command: Command[R]) -> R:
        # Spawned, so that the server's stop waits for it, and a dropped request does not end it.
        result: R = await asyncio.shield(self.host.spawn(dispatch(self, command)))
        return result

    def info(self) -> dict[str, Any]:
        return self.session.info().to_dict() | {"id": self._session_id, "notebook": self.notebook}

    async def open_file(self, path: str) -> tuple[str, int, Iterator[bytes]]:
        return await files.open_file(self, path)


class Service:
    def __init__(self, server: ServerApp, settings: Settings, address: str) -> None:
        credentials = {
            "JUPYTER_TOKEN": getattr(server.identity_provider, "token", ""),
            "JUPYTER_GATEWAY_AUTH_TOKEN": server.gateway_config.auth_token or "",
        }
        self.host = Host(settings, address, credentials, self._notebook_of)
        self.root = Path(server.root_dir).resolve()
        self._server = server
        self._index = Index()
        self._kernelspecs = Kernelspecs(server)
        # By kernel id and session. Each is held by its own task, for as long as it serves.
        self._stand_ins = WeakValueDictionary[tuple[str, LiveSession], StandIn]()
        logging.getLogger("agentkernel").parent = server.log
        self.host.spawn(self._report_activity())
        self.host.spawn(self._sweep())

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await serve(self.host, reader, writer)

    async def renamed(self, old: Path, new: Path) -> None:
        await renames.renamed(self.host, old, new)
        await asyncio.to_thread(self._index.renamed, old, new)

    async def deleted(self, path: Path) -> None:
        await renames.deleted(self.host, path)

    async def listing(self, notebook: str) -> list[SessionInfo]:
        found = await self.host.listing(self._catalog(notebook), self.host.settings)
        return await asyncio.to_thread(lambda: [self.published(info, notebook) for info in found])

    async def orphans(self, notebook: str) -> list[SessionInfo]:
        """The sessions of notebooks that were in this one's folder, and are gone."""
        catalog, found = self._catalog(notebook), []
        for other in await asyncio.to_thread(catalog.neighbours):
            if other.notebook_dir == catalog.notebook_dir and not other.notebook.exists():
                path = Path(notebook).with_name(other.notebook.name).as_posix()
                for info in await self.host.listing(other, self.host.settings):
                    found.append(await asyncio.to_thread(self.published, info, path))
        return found

    def published(self, info: SessionInfo, notebook: str) -> SessionInfo:
        """A session under the id and the path by which HTTP callers reach it."""
        info.id = self._index.publish(Path(info.folder), self.root / notebook)
        info.notebook = notebook
        return info

    def from_root(self, path: str | Path) -> str:
        return Path(os.path.relpath(path, self.root)).as_posix()

    async def connect(self, session_id: str, send: Callable[[FromHost], None]) -> Connection:
        connection = Connection(self.host, send, self.root)
        connection.session, _ = await self._attach(connection.peer, session_id)
        return connection

    @asynccontextmanager
    async def calling(
        self, session_id: str, send: Callable[[FromHost], None] | None = None
    ) -> AsyncIterator[Caller]:
        peer = Peer(send or nobody, self.root)
        session, notebook = await self._attach(peer, session_id)
        try:
            yield Caller(self.host, session, peer, session_id, notebook)
        finally:
            self.host.detach(peer, session)

    async def _attach(self, peer: Peer, session_id: str) -> tuple[LiveSession, str]:
        """The session with this id, and its notebook's path from the root."""
        path, catalog, name = await asyncio.to_thread(self._index.find, session_id)
        notebook = self.from_root(path)
        self._catalog(notebook)  # The index is the user's, and may know another server's root.
        return await self._join(peer, notebook, catalog, name, "never"), notebook

    async def open(self, notebook: str, name: str, create: Create) -> SessionInfo:
        peer, catalog = Peer(nobody, self.root), self._catalog(notebook)
        session = await self._join(peer, notebook, catalog, name, create)
        self.host.detach(peer, session)
        self.host.kernels.warm(session.launch)
        return await asyncio.to_thread(self.published, session.info(), notebook)

    async def stand_in(self, caller: Caller) -> StandIn:
        """Attach the notebook's kernel to the caller's session, from outside."""
        running = await self._kernelspecs.running(caller.notebook)
        if not running or not await self._kernelspecs.python_spec(running[1]):
            raise NotFoundError("The notebook has no Python kernel on this server. Start one.")
        key = (running[0], caller.session)
        if (stand_in := self._stand_ins.get(key)) is None or stand_in.kernel.gone:
            kernel = AskedKernel(self._server.kernel_manager.get_kernel(running[0]))
            stand_in = self._stand_ins[key] = StandIn(self.host, caller.session, kernel)
            self.host.spawn(stand_in.serve())
        await stand_in.attach(*running)
        return stand_in

    async def pull(self, caller: Caller, name: str, *, trust: bool, overwrite: bool) -> None:
        """Copy one of the agent's variables into the notebook's kernel."""
        kernel, file = (await self.stand_in(caller)).kernel, caller.session.transfer_file()
        try:
            await caller.send(Pull(name, file.name))
            await copy_into(kernel, name, file, trust=trust, overwrite=overwrite)
        finally:
            await asyncio.to_thread(file.unlink, missing_ok=True)

    def _catalog(self, notebook: str) -> Catalog:
        if not notebook:
            raise InvalidInputError("Give the notebook's path from the server's root folder.")
        check_path(notebook)
        path = Path(os.path.normpath(self.root / notebook))
        hidden = not self._server.contents_manager.allow_hidden and any(
            part.startswith(".") for part in Path(os.path.relpath(path, self.root)).parts
        )
        catalog = Catalog.of(path, self.host.settings.storage_dir)
        if hidden or not path.is_relative_to(self.root):
            raise web.HTTPError(403, "The notebook is hidden, or outside the server's root folder.")
        if not catalog.notebook_dir.is_relative_to(self.root):
            raise web.HTTPError(403, "A link leads the notebook outside the server's root folder.")
        # A notebook that chose its own storage_dir keeps it for the sidebar too.
        if context := self.host.profiles.last_brought(catalog.notebook):
            return Catalog.of(path, self.host.profiles.of_client(context).settings.storage_dir)
        return catalog

    async def _join(
        self, peer: Peer, notebook: str, catalog: Catalog, name: str, create: Create
    ) -> LiveSession:
        """With the server's settings, and the interpreter and credentials of the notebook."""
        settings, unknown = self.host.settings, None
        if not (context := self.host.profiles.last_brought(catalog.notebook)):
            found = own_surroundings()
            try:
                if not settings.gateway_url:
                    found = await self._kernelspecs.surroundings(notebook, catalog.notebook)
            except UnknownPythonError as error:
                unknown = str(error)
            context = Context(found.interpreter, {}, allowed(found.environ, settings))
        profile = self.host.profiles.of_host(context)
        session = await self.host.attach(peer, catalog, name, profile, create)
        if unknown:
            session.owe_once(unknown)
        return session

    async def _notebook_of(self, kernel: str) -> str | None:
        for session in await self._server.session_manager.list_sessions():
            if session["kernel"]["id"] == kernel and session["type"] == "notebook":
                return str(self.root / session["path"].lstrip("/"))
        return None

    async def _report_activity(self) -> None:
        """JupyterHub culls a server that shows none, and a turn may run with the browser closed."""
        while True:
            used = [session.last_use for session in self.host.sessions.values() if session.peers]
            busy = any(session.operations.long for session in self.host.sessions.values())
            if busy or used:
                now = datetime.datetime.now(datetime.UTC)
                when = now if busy else datetime.datetime.fromtimestamp(max(used), datetime.UTC)
                self._server.web_app.settings["agentkernel_last_activity"] = when
            await asyncio.sleep(_ACTIVITY_SECONDS)

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(_FIRST_SWEEP_SECONDS)
            for store, context in list(self.host.stores.items()):
                await sweep(self.host, store, context)
            await asyncio.sleep(_SWEEP_SECONDS)
