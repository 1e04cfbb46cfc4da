"""The two ways to a host: a server's private port, or a host on this process's background loop."""

import asyncio
import concurrent.futures.thread  # noqa: F401  Its exit hook must be registered before ours.
import os
import socket
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import msgspec

from agentkernel.protocol import private_port
from agentkernel.settings import Settings
from agentkernel.store.lock import Holder

if TYPE_CHECKING:
    from agentkernel.host.registry.host import Host

T = TypeVar("T")
# Called on the background loop with each message, and with None when the host is gone.
Receive = Callable[[bytes | None], None]


class Transport(Protocol):
    """Both methods may be called from any thread, and return at once."""

    def send(self, data: bytes) -> None: ...

    def close(self) -> None: ...


class Background:
    """The one loop, and if need be the one host, that all of a process's sessions share."""

    _current: "Background | None" = None
    _starting = threading.Lock()

    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self._pid = os.getpid()
        self._host: Host | None = None
        self._thread = threading.Thread(
            target=self.loop.run_forever, name="agentkernel", daemon=True
        )
        self._thread.start()

    @classmethod
    def get(cls) -> "Background":
        with cls._starting:
            # A forked child has its parent's objects, but not its threads.
            if cls._current is None or cls._current._pid != os.getpid():
                cls._current = cls()
            return cls._current

    @classmethod
    def is_here(cls) -> bool:
        """Whether the caller is on the loop's thread, where nothing may block."""
        return cls._current is not None and cls._current._thread is threading.current_thread()

    def wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self.loop).result()

    def host(self) -> "Host":
        from agentkernel.host.registry.host import Host

        with self._starting:
            if self._host is None:
                self._host = Host(Settings())
                # Pausing needs worker threads, which are gone by the time that `atexit` runs.
                threading._register_atexit(self._close_host)  # type: ignore[attr-defined]
            return self._host

    def open_port(self) -> None:
        from agentkernel.host.connection import open_port

        self.wait_for(open_port(self.host()))

    def _close_host(self) -> None:
        if self._host and self._pid == os.getpid():
            self.wait_for(self._host.close())


class InProcess:
    def __init__(self, receive: Receive) -> None:
        from agentkernel.host.connection import Connection

        background = Background.get()
        self._loop = background.loop
        self._connection = Connection(
            background.host(), lambda sent: receive(msgspec.json.encode(sent))
        )

    def send(self, data: bytes) -> None:
        self._loop.call_soon_threadsafe(self._connection.receive, data)

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._connection.close)


class ToServer:
    def __init__(self, address: str, receive: Receive) -> None:
        """Raises `OSError` unless the server that gave out `address` still answers there."""
        background = Background.get()
        self._loop = background.loop
        reader, self._writer = background.wait_for(private_port.enter(address))
        self._reading = asyncio.run_coroutine_threadsafe(self._read(reader, receive), self._loop)

    def send(self, data: bytes) -> None:
        self._loop.call_soon_threadsafe(private_port.write, self._writer, data)

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._writer.close)

    async def _read(self, reader: asyncio.StreamReader, receive: Receive) -> None:
        try:
            async for message in private_port.read(reader):
                receive(message)
        finally:
            self._writer.close()
            receive(None)


def to_own_server(receive: Receive) -> Transport:
    """Connect to the server that started this process. Raises `OSError` if there is none."""
    return ToServer(os.environ.get(private_port.VARIABLE, ""), receive)


def to_any_host(holder: Holder | None, receive: Receive) -> Transport:
    """Connect to the server that holds the session, else to this process's, else host here."""
    held_here = holder and holder.machine == socket.gethostname() and holder.address
    for address in (held_here, os.environ.get(private_port.VARIABLE)):
        if address:
            with suppress(OSError):
                return ToServer(address, receive)
    return InProcess(receive)
