"""A kernel on this machine: started for a launch, and then adopted by a session."""

import asyncio
import importlib
import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from agentkernel.errors import KernelError, StorageError
from agentkernel.inkernel.children import is_a_cells_own
from agentkernel.kernel.execution.base import BaseKernel
from agentkernel.kernel.execution.request import Request
from agentkernel.kernel.interface import Launch, OnOutputs
from agentkernel.kernel.isolation import interpreter, modes
from agentkernel.kernel.isolation.folders import LaunchFolders
from agentkernel.kernel.isolation.overlay import OverlayRefusedError
from agentkernel.kernel.isolation.sandbox import Sandbox
from agentkernel.kernel.local import memory
from agentkernel.kernel.local.limits import Limits
from agentkernel.kernel.local.process import Process

if TYPE_CHECKING:
    from agentkernel.kernel.local.wire import Wire

_SECONDS_TO_START = 120
_SECONDS_TO_FILL_MEMORY = 0.01


def fixed_at_launch(launch: Launch) -> tuple[object, ...]:
    """What a running kernel cannot change."""
    settings = launch.settings
    return (
        *interpreter.identity(launch),
        *(launch.project, launch.notebook_dir, launch.store),
        *(settings.isolation, settings.network, settings.read_paths, settings.write_paths),
        *(settings.storage_dir, settings.memory_dir, settings.gateway_url, settings.git_history),
    )


class LocalKernel(BaseKernel):
    def __init__(self, launch: Launch) -> None:
        super().__init__(launch)
        self._fixed = fixed_at_launch(launch)
        self._folders = LaunchFolders(launch.store)
        self.inbox, self.sockets = self._folders.inbox, self._folders.sockets
        self._spawning: asyncio.Future[None] | None = None
        self._process: Process | None = None
        self._wire: Wire | None = None
        self._watching: asyncio.Task[None] | None = None
        self._workspace = self._folders.work / "workspace"

    async def start(self) -> None:
        loop = asyncio.get_running_loop()
        self._spawning = asyncio.ensure_future(asyncio.to_thread(self._spawn, loop))
        await asyncio.shield(self._spawning)
        assert self._process
        # ZeroMQ is imported while the kernel starts, and never by a session that only chats.
        wire = await asyncio.to_thread(importlib.import_module, "agentkernel.kernel.local.wire")
        self._wire = wire.Wire(self._process.connection, self._receive)
        await self._greet(_SECONDS_TO_START)
        if not self.alive:
            await self.stop()
            words = self._process.last_words
            if self._process.had_no_overlay:
                raise OverlayRefusedError(self._launch, words)
            fix = " Install ipykernel there." if "No module named" in words else ""
            python = self._launch.interpreter
            raise KernelError(f"Cannot start a kernel with {python}. {words or self.death}{fix}")
        self._own_processes = memory.descendants(self._process.pid)

    async def adopt(self, launch: Launch, work: Path) -> None:
        assert self._process
        folders = self._folders
        try:
            work = await asyncio.to_thread(folders.become, work)
        except OSError as error:
            raise _unwritable(work, error) from error
        self._variables = self._sandbox.first_variables
        sandbox, inside = self._sandbox, self._sandbox.inside
        self.isolation = replace(self.isolation, summary=self.isolation.summary + sandbox.caveat)
        self.view = replace(
            self.view,
            since=time.time_ns(),
            is_overlay=sandbox.has_overlay,
            hidden=sandbox.hidden,
            own=[inside(work), folders.short],
        )
        self._workspace = work / "workspace"
        await self.call(
            "adoption.adopt",
            {
                "work": str(inside(work)),
                "project": str(launch.project.resolve()),
                "place": launch.notebook_dir.relative_to(launch.project).as_posix(),
                "view": await asyncio.to_thread(sandbox.view, folders),
                "scratch": str(folders.scratch),
                "inbox": str(inside(folders.inbox)),
                "sockets": str(folders.sockets),
                "own_tmp": [(status := folders.tmp.stat()).st_dev, status.st_ino],
                "mounted_at": (
                    str(inside(folders.work)) if self.isolation.mode == "bubblewrap" else None
                ),
                **self._take_on(launch, sandbox.variables(launch)),
            },
        )
        self._limits = Limits(
            launch.settings, self._process.pid, [work, folders.tmp], self._overran
        )
        self._watching = asyncio.create_task(self._limits.watch_background(self._activity))

    async def suits(self, launch: Launch) -> bool:
        if not self.alive or fixed_at_launch(launch) != self._fixed:
            return False
        return await asyncio.to_thread(
            self._sandbox.still_fits, self._own_processes[-1], self._workspace
        )

    async def is_ready_for(self, launch: Launch) -> bool:
        """Whether this spare is as good as a kernel started now."""

        def intact() -> bool:
            same_python = interpreter.examine(launch) == self._sandbox.python
            return same_python and self._folders.work.is_dir() and self._folders.scratch.is_dir()

        return await self.suits(launch) and await asyncio.to_thread(intact)

    async def prepare(self, launch: Launch) -> None:
        self._limits.settings, since = launch.settings, time.time_ns()
        if launch != self._launch:
            await self.call(
                "adoption.set_variables", self._take_on(launch, self._sandbox.variables(launch))
            )
        self.view = replace(self.view, hidden=self._sandbox.hidden)
        view = None
        if not self.view.is_overlay:
            view = await asyncio.to_thread(self._sandbox.view, self._folders)
        await self._show_project("adoption.prepare", {"view": view}, since)

    async def memory(self) -> int:
        return await self._limits.memory()

    async def has_children(self) -> bool:
        def look(supervisor: int) -> bool:
            others = set(memory.descendants(supervisor)) - set(self._own_processes)
            return any(map(is_a_cells_own, others))

        assert self._process
        return self.alive and await asyncio.to_thread(look, self._process.pid)

    def _spawn(self, loop: asyncio.AbstractEventLoop) -> None:
        self.isolation = modes.describe(self._launch.settings)
        try:
            self._folders.create()
        except OSError as error:
            raise _unwritable(self._launch.store, error) from error
        self._sandbox = Sandbox(self._launch, self.isolation.mode)
        process = self._process = Process(self._sandbox, self._folders)

        def await_death() -> None:
            reason = process.wait()
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(self._ended, reason)

        threading.Thread(target=await_death, name="agentkernel-supervisor", daemon=True).start()
        self._folders.sweep_neighbours()

    async def _run_cell(self, request: Request, timeout: float, on_outputs: OnOutputs) -> None:
        await self._limits.before_step()
        watching = asyncio.create_task(self._limits.watch_step(request))
        began = time.monotonic()
        try:
            await super()._run_cell(request, timeout, on_outputs)
        finally:
            watching.cancel()
        if self.alive and time.monotonic() - began > _SECONDS_TO_FILL_MEMORY:
            await self._limits.check_memory()
        await self._limits.check_disk(request)

    def _overran(self, reason: str) -> None:
        self._ended(reason, "limit")

    async def _send(self, request: Request) -> None:
        assert self._wire
        self._wire.send(request)

    async def _send_interrupt(self) -> None:
        await self._send(Request("interrupt_request", {}, []))

    async def _release(self) -> None:
        if self._watching:
            self._watching.cancel()
        if self._spawning:
            await asyncio.wait([self._spawning])
        if self._wire:
            self._wire.close()
        if self._process:
            await asyncio.to_thread(self._process.end)
        await asyncio.to_thread(self._folders.remove)


def _unwritable(folder: Path, error: OSError) -> StorageError:
    return StorageError(
        f"Cannot set up the kernel's folders in {folder}: {error.strerror}. Make room or grant "
        "access there, or choose another folder with the storage_dir setting."
    )
