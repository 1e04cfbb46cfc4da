"""Bulk bytes between the host and a kernel: by socket and folder if local, else in calls."""

import asyncio
import io
import secrets
import socket
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import msgspec

from agentkernel.errors import KernelError
from agentkernel.inkernel.state.chunks import CHUNK_SIZE, FRAME, Data, is_named, pieces
from agentkernel.inkernel.state.outbox import MESSAGE_SIZE
from agentkernel.kernel.interface import Kernel
from agentkernel.store import durable
from agentkernel.store.packs import link_or_copy

T = TypeVar("T")
OnChunk = Callable[[str, bytes], None]

_CONNECT_TIMEOUT = 60


class _Answer(msgspec.Struct):
    value: Any
    # Whether chunks went through the socket, and whether more wait for `outbox.drain`.
    streamed: bool
    more: bool


def checked(answer: Any, shape: type[T]) -> T:
    try:
        value = msgspec.convert(answer, shape)
        msgspec.json.encode(value)  # Refuses text that is not Unicode.
    except (msgspec.ValidationError, UnicodeError, RecursionError) as error:
        raise _broken(f"a malformed answer ({error})") from error
    return value


def _broken(what: str) -> KernelError:
    return KernelError(f"The kernel sent {what}. Pause the session to get a new kernel.")


def read_frames(source: BinaryIO, longest: int) -> Iterator[tuple[str, bytes]]:
    """Verified chunks up to the end of `source`. Raises `ValueError` at one that is not sound."""
    while header := source.read(FRAME.size):
        if len(header) < FRAME.size:
            raise ValueError("a chunk that is cut short")
        name, length = FRAME.unpack(header)
        if not 0 < length <= longest:
            raise ValueError(f"a chunk of {length:,} bytes")
        if not is_named(data := source.read(length), name.hex()):
            raise ValueError("a chunk that fails its checksum")
        yield name.hex(), data


def _take(source: BinaryIO, on_chunk: OnChunk) -> None:
    try:
        for name, data in read_frames(source, CHUNK_SIZE):
            on_chunk(name, data)
    except (ValueError, ConnectionError) as error:
        raise _broken(str(error)) from error


async def in_thread(function: Callable[..., T], *arguments: Any) -> T:
    """Like `asyncio.to_thread`, but a cancelled caller waits, so that no write outlives it."""
    running = asyncio.get_running_loop().run_in_executor(None, function, *arguments)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        await asyncio.gather(running, return_exceptions=True)
        raise


class _Listener:
    """Takes one connection from the kernel, and reads its chunks in a thread."""

    def __init__(self, path: Path, on_chunk: OnChunk, cleanup: ExitStack) -> None:
        self._on_chunk, self._cleanup = on_chunk, cleanup
        self._loop = asyncio.get_running_loop()
        self._socket = cleanup.enter_context(socket.socket(socket.AF_UNIX))
        with durable.storing(path.parent):
            self._socket.bind(str(path))
        cleanup.callback(path.unlink, missing_ok=True)
        self._socket.listen(1)
        self._socket.setblocking(False)
        self._connection: socket.socket | None = None
        self.connected = asyncio.Event()
        self.reading: asyncio.Future[None] | None = None
        self._loop.add_reader(self._socket, self._accept)

    async def close(self) -> BaseException | None:
        """Stop reading, and return what went wrong with it."""
        self._loop.remove_reader(self._socket)
        if not (self._connection and self.reading):
            return None
        self._hang_up(self._connection)
        await asyncio.wait([self.reading])
        return self.reading.exception()

    def _accept(self) -> None:
        self._connection = self._cleanup.enter_context(self._socket.accept()[0])
        self._connection.setblocking(True)
        self._loop.remove_reader(self._socket)
        self.reading = self._loop.run_in_executor(None, self._read, self._connection)
        self.connected.set()

    def _read(self, connection: socket.socket) -> None:
        try:
            with connection.makefile("rb") as source:
                _take(source, self._on_chunk)
        finally:
            self._hang_up(connection)

    @staticmethod
    def _hang_up(connection: socket.socket) -> None:
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)


async def receive(
    kernel: Kernel, method: str, params: dict[str, Any], on_chunk: OnChunk
) -> tuple[Any, Callable[[], None]]:
    """Call a function that sends chunks, and pass them in order to `on_chunk`, in a thread.

    Returns its result, and a function for the caller's own thread that passes on the last few.
    """
    if kernel.sockets is None:
        answer, buffers = await _call(kernel, method, params | {"socket": None})
    else:
        answer, buffers = await _call_listening(kernel, kernel.sockets, method, params, on_chunk)

    def take_buffers() -> None:
        _take(io.BytesIO(b"".join(buffers)), on_chunk)

    value = answer.value
    while answer.more:
        await in_thread(take_buffers)
        answer, buffers = await _call(kernel, "state.outbox.drain", {})
    return value, take_buffers


async def _call(
    kernel: Kernel, method: str, params: dict[str, Any]
) -> tuple[_Answer, list[memoryview]]:
    answer, buffers = await kernel.call(method, params)
    try:
        return msgspec.convert(answer, _Answer), buffers
    except msgspec.ValidationError as error:
        raise _broken(f"a malformed answer ({error})") from error


async def _call_listening(
    kernel: Kernel, sockets: Path, method: str, params: dict[str, Any], on_chunk: OnChunk
) -> tuple[_Answer, list[memoryview]]:
    name = secrets.token_hex(4)
    with ExitStack() as cleanup:
        listener = _Listener(sockets / name, on_chunk, cleanup)
        try:
            answer, buffers = await _call(kernel, method, params | {"socket": name})
            if answer.streamed:
                await _finish(listener)
        except BaseException as error:
            cause = await listener.close()
            # A kernel fails when the host stops reading, and the host's reason is the real one.
            if isinstance(error, KernelError) and cause and not isinstance(cause, KernelError):
                raise cause from None
            raise
        await listener.close()
    return answer, buffers


async def _finish(listener: _Listener) -> None:
    try:
        async with asyncio.timeout(_CONNECT_TIMEOUT):
            await listener.connected.wait()
            assert listener.reading
            await asyncio.shield(listener.reading)
    except TimeoutError:
        raise _broken("no end to its data") from None


async def spool(kernel: Kernel, parts: Iterable[Data]) -> str:
    """Send bytes to a file in a kernel that has no inbox, and return the file's name there."""
    name = secrets.token_hex(8)
    source = iter(parts)

    def next_message() -> bytes:
        message = bytearray()
        while len(message) < MESSAGE_SIZE and (piece := next(source, None)) is not None:
            message += piece
        return bytes(message)

    while True:
        message = await in_thread(next_message)
        await kernel.call("state.inbox.append", {"name": name}, [message])
        if len(message) < MESSAGE_SIZE:
            return name


async def call_with(kernel: Kernel, method: str, params: dict[str, Any], document: bytes) -> Any:
    """Call a function with JSON of any size, which it reads with `inbox.document`."""
    start = None
    if kernel.inbox is None and len(document) > MESSAGE_SIZE:
        start = await spool(kernel, pieces(memoryview(document)[:-MESSAGE_SIZE]))
        document = document[-MESSAGE_SIZE:]
    return (await kernel.call(method, params | {"start": start}, [document]))[0]


@asynccontextmanager
async def lending(inbox: Path, files: Iterable[Path]) -> AsyncIterator[dict[Path, str]]:
    """Let a local kernel read files for a while, under the names that this yields."""
    names = {file: secrets.token_hex(8) for file in files}

    def lend() -> None:
        with durable.storing(inbox):
            for file, name in names.items():
                link_or_copy(file, inbox / name)

    def take_back() -> None:
        for name in names.values():
            (inbox / name).unlink(missing_ok=True)

    try:
        await in_thread(lend)
        yield names
    finally:
        await in_thread(take_back)


@asynccontextmanager
async def delivering(kernel: Kernel, source: Path) -> AsyncIterator[str]:
    """Yield the name under which the kernel's `inbox` module finds a copy of `source`."""
    if kernel.inbox:
        async with lending(kernel.inbox, [source.resolve()]) as names:
            yield next(iter(names.values()))
    else:
        with source.open("rb") as file:
            name = await spool(kernel, iter(lambda: file.read(CHUNK_SIZE), b""))
        yield name
