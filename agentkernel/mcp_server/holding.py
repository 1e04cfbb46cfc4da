"""The sessions that one MCP client works in, hosted by the notebook's server where there is one."""

import asyncio
import os
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

from agentkernel.client.async_session import AsyncSession
from agentkernel.protocol import directory, private_port
from agentkernel.store.catalog import Catalog

_LOOK_SECONDS = 1.0


class Sessions:
    def __init__(self, notebook: str, name: str, settings: Mapping[str, Any]) -> None:
        self.notebook, self.name = Catalog.of(notebook, None).notebook, name
        self._settings = settings
        self._open: dict[str, AsyncSession] = {}
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._server = self._find_server()

    @asynccontextmanager
    async def using(self, name: str | None) -> AsyncIterator[AsyncSession]:
        """Calls on one session take turns. Only the one that was served for is ever created."""
        name = name or self.name
        async with self._locks[name]:
            session = self._open.pop(name, None)
            if session is None or session.name != name or session.closed:
                await asyncio.shield(_close(session))
                create = name == self.name
                session = await AsyncSession.open(
                    self.notebook, name, create=create, **self._settings
                )
            self._open[name] = session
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
                await _close(self._open.pop(name, None))

    def _find_server(self) -> str | None:
        if address := directory.server_of(self.notebook):
            os.environ[private_port.VARIABLE] = address
        return address


async def _close(session: AsyncSession | None) -> None:
    if session:
        await session.close()
