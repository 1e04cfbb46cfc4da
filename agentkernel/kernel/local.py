"""A kernel on this machine."""

import asyncio
import importlib
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from agentkernel.errors import KernelError, StorageError
from agentkernel.kernel import environment
from agentkernel.kernel.base import BaseKernel
from agentkernel.kernel.berth import Berth
from agentkernel.kernel.interface import Isolation, Launch
from agentkernel.kernel.layout import start_folder
from agentkernel.kernel.process import Process
from agentkernel.kernel.request import Message, Request

if TYPE_CHECKING:
    from agentkernel.kernel.wire import Wire


class LocalKernel(BaseKernel):
    def __init__(self, launch: Launch) -> None:
        super().__init__(launch, Isolation("none", "None."))
        self._berth = Berth(launch.store)
        self.inbox, self.sockets = self._berth.inbox, self._berth.sockets
        self._wire: Wire | None = None

    async def start(self) -> None:
        self._berth.create()
        self._process = Process(self._launch, self._berth, [], -1, {})
        loop = asyncio.get_running_loop()
        def wait():
            reason = self._process.wait()
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(self._ended, reason)
        threading.Thread(target=wait, daemon=True).start()
        wire = await asyncio.to_thread(importlib.import_module, "agentkernel.kernel.wire")
        self._heard = asyncio.Event()
        self._wire = wire.Wire(self._process.connection, self._receive)
        while not self._heard.is_set():
            await self.call("runtime.python_series", {})

    def _receive(self, message: Message) -> None:
        if message.kind == "status":
            self._heard.set()
        super()._receive(message)

    async def adopt(self, launch: Launch, work: Path) -> None:
        self._berth.become(work)
        await self.call("adoption.adopt", dict(work=str(work), start=str(start_folder(work, launch.project, launch.notebook_dir)), scratch=str(self._berth.scratch), variables=environment.allowed(launch.environ, launch.settings), secrets=list(launch.settings.pass_env), inbox=str(self.inbox), sockets=str(self.sockets)))

    async def suits(self, launch: Launch) -> bool:
        return launch.interpreter == self._launch.interpreter

    async def prepare(self, launch: Launch) -> None:
        self._launch = launch
        await self.call("adoption.prepare", {"project": str(launch.project)})

    async def has_children(self) -> bool:
        return False

    async def _send(self, request: Request) -> None:
        self._wire.send(request)

    async def _send_interrupt(self) -> None:
        self._wire.send(Request("interrupt_request", {}, []))

    async def stop(self) -> None:
        self._ended("The kernel was stopped.")
        self._wire.close()
        await asyncio.to_thread(self._process.end)
        self._berth.remove()
