"""One run of one server, from its start to its end. Starting it again makes a new `Connection`.

| State | Next |
| --- | --- |
| `starting` | `ready` once it has listed its tools, or `failed` |
| `ready` | `failed` when it exits or does not answer, or `stopped` |
| `failed`, `stopped` | None |
"""

import asyncio
import importlib
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from typing import TYPE_CHECKING

from agentkernel.entries.base import Json
from agentkernel.host.mcp import logs, offering
from agentkernel.host.mcp.results import CallResult, Gone, Remarks
from agentkernel.masking import Secrets, excerpt
from agentkernel.mcp_config import ServerConfig
from agentkernel.protocol.mcp import ServerState

if TYPE_CHECKING:
    from agentkernel.host.mcp.wire import Wire

# After a turn has stopped waiting, as for a first download, the start goes on for this long.
_LONGEST_START = 180.0
_LONGEST_INSTRUCTIONS = 4000
_NOT_INSTALLED = (
    "MCP needs the package mcp 2.4 or newer. Run `pip install 'jupyter-agentkernel[mcp]'` where "
    "Jupyter or your program runs."
)


class Connection:
    def __init__(
        self,
        name: str,
        config: ServerConfig,
        environ: Mapping[str, str],
        secrets: Secrets,
        on_change: Callable[[], None],
    ) -> None:
        self.name, self.config = name, config
        self.state: ServerState = "starting"
        # Definitions for the model, by the server's own names.
        self.tools: dict[str, Json] = {}
        self.problems: list[str] = []
        # Whether a turn has waited for it in vain.
        self.was_slow = False
        self._secrets, self._on_change = secrets, on_change
        self._remarks = Remarks()
        self._listed: list[Json] | None = None
        self._wire: Wire | None = None
        self._imported, self._settled = asyncio.Event(), asyncio.Event()
        self._limit: asyncio.Timeout | None = None
        self._task = asyncio.create_task(self._run(environ))

    @property
    def instructions(self) -> str:
        """What it says of how to use its tools."""
        said = self._wire.instructions if self._wire and self.tools else ""
        return excerpt(said, _LONGEST_INSTRUCTIONS, self._secrets)

    async def started(self) -> None:
        """Wait until it is ready or has failed, but no longer than its `start_timeout`."""
        await self._imported.wait()
        try:
            await asyncio.wait_for(self._settled.wait(), self.config.start_timeout)
        except TimeoutError:
            self.was_slow = True

    async def refresh(self) -> None:
        """List its tools again, which also shows whether it is still there."""
        await asyncio.create_task(self._refresh())

    async def call(self, tool: str, input: Json, on_progress: Callable[[str], None]) -> CallResult:
        """Raises `Gone`. Run it as a task of its own, whose logs it has masked."""
        if self.state == "ready" and self._wire:
            logs.mask_with(self._secrets)
            try:
                return await self._wire.call(tool, input, on_progress)
            except Gone as error:
                await self._fail(str(error))
        raise Gone(" ".join(self.problems) or "It was stopped.")

    def stop(self) -> "asyncio.Task[None]":
        """Returns what ends with its processes."""
        if self.state != "failed":
            self._become("stopped")
        # Unlike `cancel`, this cannot break into a shutdown that is under way.
        if self._limit and not self._limit.expired():
            self._limit.reschedule(0)
        return self._task

    async def _run(self, environ: Mapping[str, str]) -> None:
        try:
            wire = await asyncio.to_thread(importlib.import_module, "agentkernel.host.mcp.wire")
        except ImportError:
            await self._fail(_NOT_INSTALLED)
            return
        finally:
            self._imported.set()
        logs.mask_with(self._secrets)
        try:
            if self.state == "starting":
                await self._serve(wire.connected(self.config, environ, self._remarks))
        except Exception as error:
            await self._fail(wire.explain(error))

    async def _serve(self, connecting: "AbstractAsyncContextManager[Wire]") -> None:
        began = time.monotonic()
        async with AsyncExitStack() as stack:
            try:
                async with asyncio.timeout(max(_LONGEST_START, self.config.start_timeout)) as limit:
                    self._limit = limit
                    self._wire = await stack.enter_async_context(connecting)
                    await self._list()
                    if self.state == "starting":
                        limit.reschedule(None)
                        self._become("ready")
                        await self._remarks.exited.wait()
                cause = "It exited."
            except TimeoutError:
                cause = f"It did not start within {time.monotonic() - began:.0f} s."
            finally:
                self._limit = None
            await self._fail(cause)

    async def _refresh(self) -> None:
        from agentkernel.host.mcp.wire import explain

        logs.mask_with(self._secrets)
        try:
            await asyncio.wait_for(self._list(), max(self.config.start_timeout, 1))
        except TimeoutError:
            self.was_slow = True
            await self._fail("It no longer answers.")
        except Exception as error:
            await self._fail(explain(error))

    async def _list(self) -> None:
        assert self._wire
        if (listed := await self._wire.tools()) != self._listed:
            usable = await asyncio.to_thread(offering.usable, self.name, listed, self._secrets)
            if self.state in ("starting", "ready"):
                self._listed, (self.tools, self.problems) = listed, usable
                self._on_change()

    async def _fail(self, cause: str) -> None:
        if self.config.command and self.state in ("starting", "ready"):
            with suppress(TimeoutError):  # Its last words may still be on their way.
                await asyncio.wait_for(self._remarks.exited.wait(), 0.2)
        if self.state in ("starting", "ready"):
            cause = "It exited." if cause == "Connection closed." else cause
            cause = excerpt(cause, 500, self._secrets)
            self.problems = [f"{cause} {self._remarks.sentence(self._secrets)}".rstrip()]
            self._become("failed")
            self.stop()

    def _become(self, state: ServerState) -> None:
        if state != self.state:
            self.state = state
            self.tools = self.tools if state == "ready" else {}
            self._settled.set()
            self._on_change()
