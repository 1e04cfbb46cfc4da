"""The sessions that one MCP client works in, hosted by the notebook's server where there is one."""

import asyncio
import os
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

from agentkernel.client.async_session import AsyncSession
from agentkernel.client.transport import Background
from agentkernel.protocol import directory, private_port
from agentkernel.store.catalog import Catalog

_LOOK_SECONDS = 1.0


class Sessions:
    def __init__(self, notebook: str, name: str, settings: Mapping[str, Any]) -> None:
        self.notebook, self.name = Catalog.of(notebook, None).notebook, name
        self._settings = settings
        # Forks by their name, and the main session, which may be renamed, under "".
        self._open: dict[str, AsyncSession] = {}
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._server = self._find_server()
        # So that the user can accept from a terminal while this process hosts the session.
        Background.get().open_port()

    @asynccontextmanager
    async def using(self, name: str | None) -> AsyncIterator[AsyncSession]:
        """Calls on one session take turns. Only the main session is ever created."""
        key = "" if name in (None, self.name) else name or ""
        async with self._locks[key]:
            session = self._open.get(key)
            if session is None or session.closed or (key and session.name != key):
                await asyncio.shield(self._close(key))
                opening = AsyncSession.open(
                    self.notebook, key or self.name, create=not key, **self._settings
                )
                session = self._open[key] = await opening
            yield session

    async def follow_servers(self) -> None:
        """While this process hosts a session, a server that starts later could not show it."""
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            if self._server != (server := await asyncio.to_thread(self._find_server)):
                self._server = server
                await self.close()

    async def close(self) -> None:
        for name in list(self._locks):
            async with self._locks[name]:
                await self._close(name)

    def _find_server(self) -> str | None:
        if address := directory.server_of(self.notebook):
            os.environ[private_port.VARIABLE] = address
        return address

    async def _close(self, key: str) -> None:
        if session := self._open.pop(key, None):
            self.name = self.name if key else session.name  # The user may have renamed it.
            await session.close()
