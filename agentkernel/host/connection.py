"""The host's end of a connection: requests in, commands run, responses out."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from agentkernel.entries.session import Failure
from agentkernel.errors import AgentKernelError, InvalidInputError, LimitExceededError
from agentkernel.host.commands import attachment
from agentkernel.host.commands.call import Call
from agentkernel.host.commands.dispatch import dispatch
from agentkernel.host.registry.host import Host
from agentkernel.host.session.live import LiveSession
from agentkernel.host.session.peer import Peer
from agentkernel.protocol import commands, private_port, version
from agentkernel.protocol.messages import (
    AnyCommand,
    FromClient,
    FromHost,
    Request,
    Response,
    decode,
)
from agentkernel.protocol.outbox import Outbox
from agentkernel.protocol.results import SessionInfo
from agentkernel.store.catalog import Catalog

log = logging.getLogger(__name__)
# Far below Python's own limit, so that what was written to the log can be read from it.
NESTING_LIMIT = 200


class Connection:
    def __init__(
        self, host: Host, send: Callable[[FromHost], None], root: Path | None = None
    ) -> None:
        self.host = host
        self.peer = Peer(send, root)
        self.session: LiveSession | None = None
        self._opening = asyncio.Lock()
        # For each request that is being served, the signal that its sender has withdrawn it.
        self._serving: dict[int, asyncio.Event] = {}

    def receive(self, data: bytes | str) -> None:
        try:
            message = decode(data, FromClient)
        except InvalidInputError as error:
            self._respond(-1, error=Failure(error.code, str(error)))
            return
        if isinstance(message, Response):
            self.peer.answered(message)
        else:
            withdrawn = self._serving[message.id] = asyncio.Event()
            self.host.spawn(self._serve(message, withdrawn))

    def close(self) -> None:
        """The client is gone. A turn that it started goes on."""
        self.peer.leave()
        self.host.profiles.forget(self.peer)
        if self.session:
            self.host.detach(self.peer, self.session)

    async def _serve(self, request: Request, withdrawn: asyncio.Event) -> None:
        self.peer.protocol = request.protocol
        try:
            result = await self._perform(_command_of(request), request.id, withdrawn)
            self._respond(request.id, result)
        except AgentKernelError as error:
            self._respond(request.id, error=Failure(error.code, str(error)))
        except Exception as error:
            log.exception("A command failed")
            failure = Failure(AgentKernelError.code, f"agentkernel failed: {error!r}")
            self._respond(request.id, error=failure)
        finally:
            self._serving.pop(request.id, None)

    def _respond(self, request: int, result: Any = None, error: Failure | None = None) -> None:
        self.peer.send(Response(request, result, error, version.CURRENT))

    async def _perform(
        self, command: commands.Command[Any], request: int, withdrawn: asyncio.Event
    ) -> Any:
        if isinstance(command, commands.Withdraw):
            return self._serving.get(command.request, asyncio.Event()).set()
        if isinstance(command, commands.Open):
            async with self._opening:
                if self.session is None:
                    return await self._open(command)
        if self.session is not None:
            call = Call(self.host, self.session, self.peer, request, withdrawn)
            return await dispatch(call, command)
        match command:
            case commands.ListSessions():
                settings = self.host.profiles.settings_with(command.settings)
                catalog = Catalog.of(command.notebook, settings.storage_dir)
                return await self.host.listing(catalog, settings)
            case commands.Locate():
                return await self.host.profiles.notebook_of(command.kernel)
            case commands.ReportKernel() if not self.peer.gone:
                self.host.expect_prompts(self.host.profiles.of_client(command.context))
                return await self.host.profiles.report(self.peer, command.kernel, command.context)
        raise InvalidInputError("Open a session first.")

    async def _open(self, command: commands.Open) -> SessionInfo:
        profile = self.host.profiles.of_client(command.context)
        catalog = Catalog.of(command.notebook, profile.settings.storage_dir)
        session = await self.host.attach(self.peer, catalog, command.name, profile, command.create)
        self.session = session
        call = Call(self.host, session, self.peer)
        await attachment.configure(call, commands.Configure(command.context))
        session.opened_with(profile)
        if self.peer.gone:
            self.close()
        return session.info()


async def serve(host: Host, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """A client that has come in by the private port."""
    outbox = Outbox(partial(private_port.send, writer), writer.transport.abort)
    connection = Connection(host, outbox.send)
    try:
        async for message in private_port.read(reader):
            connection.receive(message)
    finally:
        outbox.close()
        connection.close()


async def open_port(host: Host) -> None:
    """Let the user's other processes reach the sessions of a host that is no server."""
    listener, address = private_port.listen()

    async def admit(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer):
            if await private_port.admit(address, reader, writer):
                await serve(host, reader, writer)

    host.port = address
    host.spawn((await asyncio.start_server(admit, sock=listener)).serve_forever())


def _command_of(request: Request) -> commands.Command[Any]:
    if request.protocol < version.OLDEST:
        raise version.upgrade_client("no longer serves it")
    try:
        command: commands.Command[Any] = decode(request.command, AnyCommand)
    except InvalidInputError as error:
        if request.protocol > version.CURRENT:
            raise version.upgrade_server(f"cannot read its request ({error})") from None
        raise
    _check_nesting(msgspec.structs.astuple(command))
    return command


def _check_nesting(fields: Sequence[object]) -> None:
    level: list[Any] = [fields]
    for _ in range(NESTING_LIMIT):
        lists = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for each in lists for item in each if isinstance(item, dict | list)]
        if not level:
            return
    raise LimitExceededError(f"A message may be nested {NESTING_LIMIT} levels deep at most.")
