"""A session's MCP servers. A prompt starts them, and a pause stops them."""

import asyncio
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from agentkernel.agent.text import digest
from agentkernel.entries.base import Json
from agentkernel.host.mcp import offering
from agentkernel.host.mcp.connection import Connection
from agentkernel.host.mcp.wanted import ServerEntry, Wanted
from agentkernel.masking import Secrets, excerpt
from agentkernel.protocol.mcp import McpServer, ServerState

_SLOW = "It is still starting, so this turn goes on without its tools."


@dataclass(frozen=True)
class Tool:
    server: Connection
    # As its server names it.
    name: str
    definition: Json
    is_allowed: bool

    @property
    def identity(self) -> str:
        """An "always" is for this, and so not for another server that takes the same name."""
        return digest([self.server.name, self.server.config.target, self.name])


class McpServers:
    def __init__(self, secrets: Secrets, on_change: Callable[[], None]) -> None:
        self._secrets, self._on_change = secrets, on_change
        self._wanted = Wanted()
        self._connections: dict[str, Connection] = {}
        self._ending: set[asyncio.Task[None]] = set()
        # What a model's server said of the definitions that it refused, by model and definition.
        self._refused: dict[str, str] = {}
        self._told: set[str] = set()
        self.revision = 0

    async def start(self, wanted: Wanted) -> None:
        """Have just these running, with their tools as they are now. The slow ones come later."""
        self.keep_only(wanted)
        usable = (item for item in wanted.servers.items() if _may_run(item[1]))
        await asyncio.gather(*(self._start(name, entry) for name, entry in usable))

    def keep_only(self, wanted: Wanted) -> None:
        self._wanted = wanted
        for name in list(self._connections):
            if not self._running(name, wanted.servers.get(name)):
                self._end(name)

    def stop_soon(self) -> None:
        for name in list(self._connections):
            self._end(name)

    async def stop(self) -> None:
        """Returns once their processes are gone."""
        self.stop_soon()
        if self._ending:
            await asyncio.wait(self._ending)

    def tools(self, model: str) -> list[Tool]:
        return [
            Tool(server, tool, definition, self._wanted.servers[name].allows(tool))
            for name, server in sorted(self._connections.items())
            for tool, definition in server.tools.items()
            if digest([model, definition]) not in self._refused
        ]

    def refuse(self, model: str, tool: Tool, said: str) -> None:
        self._refused[digest([model, tool.definition])] = said
        self.changed()

    def states(self, wanted: Wanted, model: str) -> list[McpServer]:
        return [self._state(name, entry, model) for name, entry in wanted.servers.items()]

    def facts(self) -> dict[str, str]:
        return {
            f"the MCP server {name}": f"The MCP server {name} describes its tools so: {said}"
            for name, server in self._connections.items()
            if (said := server.instructions)
        }

    def news(self, model: str) -> list[str]:
        """What is wrong and has not been said. A fault that ends and comes back is said again."""
        now = list(self._faults(model))
        told, self._told = self._told, set(now)
        return [each for each in now if each not in told]

    def changed(self) -> None:
        self.revision += 1
        self._on_change()

    def _faults(self, model: str) -> Iterator[str]:
        if file := self._wanted.file:
            yield from file.problems
            is_unused = any(not each.is_agreed for each in self._wanted.servers.values())
            if file.agreement == "waiting" and is_unused:
                why = " again, since it has changed" * file.has_changed
                yield (
                    f"The MCP servers in {file.path} are not used until you agree to the file"
                    f"{why}. See them in the sidebar, or with `%agent servers`."
                )
        for server in self.states(self._wanted, model):
            for problem in [_SLOW] if server.state == "starting" else server.problems:
                lost = " is not available" * (server.state == "failed")
                yield f"The MCP server {server.name}{lost}: {problem}"

    def _state(self, name: str, entry: ServerEntry, model: str) -> McpServer:
        idle: ServerState = "failed" if entry.problem else "stopped"
        server, tools = self._running(name, entry), []
        problems = list(server.problems if server else filter(None, [entry.problem]))
        for tool, definition in server.tools.items() if server else ():
            if said := self._refused.get(digest([model, definition])):
                problems.append(offering.left_out(tool, said, self._secrets))
            else:
                tools.append(tool)
        return McpServer(
            name=name,
            origin=entry.origin,
            target=excerpt(entry.config.target, 1000, self._secrets),
            state=server.state if server else idle if entry.is_agreed else "unagreed",
            tools=self._secrets.mask(tools),
            allowed=self._secrets.mask(list(filter(entry.allows, tools))),
            problems=problems,
        )

    def _running(self, name: str, entry: ServerEntry | None) -> Connection | None:
        server = self._connections.get(name)
        fits = server and entry and _may_run(entry) and entry.config == server.config
        return server if fits else None

    async def _start(self, name: str, entry: ServerEntry) -> None:
        server = self._connections.get(name)
        if server and server.state == "ready":
            server.was_slow = False
            await server.refresh()
        if server is None or server.state == "failed":
            was_slow = bool(server and server.was_slow)
            self._end(name)
            given = (entry.config, self._wanted.environ, self._secrets, self.changed)
            server = self._connections[name] = Connection(name, *given)
            server.was_slow = was_slow
            self.changed()
        # Only one turn pays for a server that hangs.
        if not server.was_slow:
            await server.started()

    def _end(self, name: str) -> None:
        if server := self._connections.pop(name, None):
            self._ending.add(task := server.stop())
            task.add_done_callback(self._ending.discard)


def _may_run(entry: ServerEntry) -> bool:
    return entry.is_agreed and not entry.problem
