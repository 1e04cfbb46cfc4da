"""The extension: it gives the server a host, and the routes to it."""

import asyncio
import os
import signal
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jupyter_server.extension.application import ExtensionApp
from jupyter_server.services.contents.manager import ContentsManager

from agentkernel.config import TRANSIENT, SettingTraits, given_settings
from agentkernel.protocol import directory, private_port
from agentkernel.server.routes import ROUTES
from agentkernel.settings import Settings, environment_settings

if TYPE_CHECKING:
    from agentkernel.server.service import Service


def _drop_controls(model: dict[str, Any], **_: Any) -> None:
    """A turn's buttons die with the notebook's kernel, so they stay out of the saved file."""
    if model.get("type") == "notebook" and isinstance(model.get("content"), dict):
        for cell in model["content"].get("cells", []):
            if outputs := cell.get("outputs"):
                outputs[:] = [each for each in outputs if TRANSIENT not in each.get("metadata", {})]


class AgentKernel(ExtensionApp, SettingTraits):  # type: ignore[valid-type, misc]
    """Hosts agent sessions, so that they outlive a notebook's kernel and the browser tab."""

    name = "agentkernel"
    handlers = ROUTES
    _service: "Service | None" = None
    _port_server: asyncio.Server | None = None
    _note: Path | None = None

    def initialize_settings(self) -> None:
        assert self.serverapp is not None
        gateway = self.serverapp.gateway_config
        self._settings = (
            Settings(gateway_url=gateway.url if gateway.gateway_enabled else None)
            .updated(given_settings(self))
            .updated(environment_settings())
        )
        self._guests: set[asyncio.StreamWriter] = set()
        self._listener, self._address = private_port.listen()
        os.environ[private_port.VARIABLE] = self._address
        self.serverapp.contents_manager.register_pre_save_hook(_drop_controls)
        self._new_notebooks: set[str] = set()
        self.serverapp.contents_manager.register_pre_save_hook(self._note_new_notebook)
        assert self.serverapp.event_logger is not None
        self.serverapp.event_logger.add_listener(
            schema_id=ContentsManager.event_schema_id, listener=self._contents_changed
        )

    async def _start_jupyter_server_extension(self, serverapp: Any) -> None:
        self._port_server = await asyncio.start_server(
            self._admit, sock=self._listener, backlog=512
        )
        self._note = directory.enrol(Path(serverapp.root_dir), self._address)
        # JupyterHub stops a server by SIGINT. With no terminal, that would skip `stop_extension`.
        unhandled = signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if unhandled and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, lambda *_: serverapp.stop(from_signal=True))
        has_model = self._settings.base_url or self._settings.provider != Settings().provider
        if self._settings.warm_spare and (has_model or os.environ.get("ANTHROPIC_API_KEY")):
            self._loading = asyncio.create_task(self._load_ahead())

    async def _load_ahead(self) -> None:
        """Import what a first prompt needs, which takes seconds, before anyone has typed one."""
        # Not in a thread, where a request that imports the same could meet half of a package.
        import agentkernel.server.service  # noqa: F401
        from agentkernel.models.providers import preload

        await preload(self._settings, {}, self._settings)

    @property
    def service(self) -> "Service":
        """Made on first use, so that a server with no model and no session pays nothing."""
        if self._service is None:
            from agentkernel.server.service import Service

            assert self.serverapp is not None
            self._service = Service(self.serverapp, self._settings, self._address)
        return self._service

    def current_activity(self) -> list[str]:
        sessions = self._service.host.sessions.values() if self._service else ()
        return [session.name for session in sessions if session.operations.long]

    async def stop_extension(self) -> None:
        if os.environ.get(private_port.VARIABLE) == self._address:
            del os.environ[private_port.VARIABLE]
        if self._note:
            self._note.unlink(missing_ok=True)
        (self._port_server or self._listener).close()
        if self._service:
            await self._service.host.close()
        while self._guests:
            for guest in self._guests:
                guest.transport.abort()
            await asyncio.sleep(0.01)

    async def _admit(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._guests.add(writer)
        try:
            if await private_port.admit(self._address, reader, writer):
                await self.service.serve(reader, writer)
        finally:
            self._guests.remove(writer)
            writer.close()

    def _note_new_notebook(self, model: dict[str, Any], path: str, **_: Any) -> None:
        """Save As is only a save under a new name. A copy, which has a date, has its own event."""
        assert self.serverapp is not None
        is_sent = model.get("type") == "notebook" and "last_modified" not in model
        if is_sent and not os.path.exists(Path(self.serverapp.root_dir, path.strip("/"))):
            self._new_notebooks.add(path.strip("/"))

    async def _copied(self, original: Path | None, copy: Path) -> None:
        stores = ((original or copy).with_name(".agentkernel"), self._settings.storage_dir)
        if self._service or any(store and os.path.exists(store) for store in stores):
            from agentkernel.host.registry import renames

            await renames.copied(self.service.host, original, copy)

    async def _contents_changed(self, logger: Any, schema_id: str, data: dict[str, Any]) -> None:
        assert self.serverapp is not None
        root = Path(self.serverapp.root_dir)
        if data["action"] == "rename":
            await self.service.renamed(root / data["source_path"], root / data["path"])
        elif data["action"] == "delete":
            await self.service.deleted(root / data["path"])
        elif data["action"] == "copy":
            await self._copied(
                root / data["source_path"].strip("/"), root / data["path"].strip("/")
            )
        elif data["action"] == "save" and data["path"] in self._new_notebooks:
            self._new_notebooks.remove(data["path"])
            await self._copied(None, root / data["path"])
