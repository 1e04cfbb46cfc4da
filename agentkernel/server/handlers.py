"""The plain routes. Each is authenticated and authorized, and leaves the work to the host.

Where a body is read as a command, that command's fields are public.
"""

import asyncio
from contextlib import suppress
from importlib import resources
from typing import Any, Literal
from urllib.parse import quote

import msgspec
from jupyter_server.auth.decorator import authorized
from tornado import web
from tornado.iostream import StreamClosedError

from agentkernel.protocol import commands
from agentkernel.server.base import JsonHandler, may_execute
from agentkernel.turns import Turn

VIEWS: dict[str, type[commands.Command[Any]]] = {
    "timeline": commands.Timeline,
    "contents": commands.GetContents,
    "review": commands.GetReview,
}
ACTIONS: dict[str, type[commands.Command[Any]]] = {
    "interrupt": commands.Interrupt,
    "steer": commands.Steer,
    "undo": commands.Undo,
    "redo": commands.Redo,
    "checkout": commands.Checkout,
    "pause": commands.Pause,
    "restore": commands.Restore,
    "ask-again": commands.AskAgain,
}
DECISIONS: dict[str, type[commands.Command[Any]]] = {
    "accept": commands.Accept,
    "reject": commands.Reject,
    "revert": commands.Revert,
}


class NewSession(msgspec.Struct, forbid_unknown_fields=True):
    notebook: str
    name: str = "default"


class Approval(msgspec.Struct, forbid_unknown_fields=True):
    decision: Literal["allow", "always", "deny"]
    reason: str = ""


class Pulled(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    trust: bool = False
    overwrite: bool = False


class SessionsHandler(JsonHandler):
    @web.authenticated
    @authorized
    async def get(self) -> None:
        of_others = self.get_query_argument("orphans", "false") == "true"
        listing = self.service.orphans if of_others else self.service.listing
        self.reply(await listing(self.get_query_argument("notebook", "", strip=False)))

    @web.authenticated
    @authorized
    async def post(self) -> None:
        wanted = self.body(NewSession)
        self.reply(await self.service.open(wanted.notebook, wanted.name, "if-missing"))


class SessionHandler(JsonHandler):
    @web.authenticated
    @authorized
    async def get(self, session_id: str) -> None:
        async with self.service.calling(session_id) as caller:
            overview = await caller.send(commands.Survey())
            self.reply(caller.info() | {"pending": overview.pending})

    @web.authenticated
    @authorized
    async def patch(self, session_id: str) -> None:
        renaming = self.body(commands.Rename)
        async with self.service.calling(session_id) as caller:
            await caller.send(renaming)
            self.reply(caller.info())

    @web.authenticated
    @authorized
    async def delete(self, session_id: str) -> None:
        async with self.service.calling(session_id) as caller:
            await caller.send(commands.Delete())
        self.set_status(204)
        self.finish()


class MessagesHandler(JsonHandler):
    @web.authenticated
    @authorized
    async def get(self, session_id: str) -> None:
        async with self.service.calling(session_id) as caller:
            messages = await caller.send(commands.Messages())
            self.reply({"status": caller.session.status, "messages": messages})


class ViewHandler(JsonHandler):
    @web.authenticated
    @authorized
    async def get(self, session_id: str, view: str) -> None:
        async with self.service.calling(session_id) as caller:
            self.reply(await caller.send(VIEWS[view]()))


class DiffHandler(JsonHandler):
    @web.authenticated
    @authorized
    async def get(self, session_id: str) -> None:
        comparing = commands.Compare(self.side("old"), self.side("new"))
        async with self.service.calling(session_id) as caller:
            self.reply(await caller.send(comparing))

    def side(self, name: str) -> int | str | None:
        return self.get_query_argument(f"{name}_session", None) or self.turn_argument(name)


class CompareHandler(JsonHandler):
    @web.authenticated
    @may_execute
    async def post(self, session_id: str) -> None:
        comparing = self.body(commands.CompareValues)
        async with self.service.calling(session_id) as caller:
            self.reply(await caller.send(comparing))


class ActionHandler(JsonHandler):
    @web.authenticated
    @may_execute
    async def post(self, session_id: str, action: str) -> None:
        command = self._command(action)
        async with self.service.calling(session_id) as caller:
            position = await caller.send(command)
            self.reply(caller.info() | {"notices": position.notices if position else []})

    def _command(self, action: str) -> commands.Command[Any]:
        """Only two read a body. Callers of the others may send anything."""
        if action in ("checkout", "steer"):
            return self.body(ACTIONS[action])
        if action == "interrupt":
            which = (self.get_query_argument(name, None) for name in ("operation", "approach"))
            return commands.Interrupt(*which)
        return ACTIONS[action]()


class DecisionHandler(JsonHandler):
    @web.authenticated
    @may_execute
    async def post(self, session_id: str, decision: str) -> None:
        command = self.body(DECISIONS[decision]) if self.request.body else DECISIONS[decision]()
        async with self.service.calling(session_id) as caller:
            done = await caller.send(command)
            self.reply(done.to_dict() if isinstance(done, Turn) else {"paths": done})


class ForkHandler(JsonHandler):
    @web.authenticated
    @may_execute
    async def post(self, session_id: str) -> None:
        forking = self.body(commands.Fork)
        async with self.service.calling(session_id) as caller:
            fork = await caller.send(forking)
            self.reply(await asyncio.to_thread(self.service.published, fork, caller.notebook))


class NewExploration(msgspec.Struct, forbid_unknown_fields=True):
    approaches: dict[str, str]
    approves: bool = False


class ExplorationsHandler(JsonHandler):
    @web.authenticated
    @authorized
    async def get(self, session_id: str) -> None:
        async with self.service.calling(session_id) as caller:
            self.reply(await caller.send(commands.Explorations()))

    @web.authenticated
    @may_execute
    async def post(self, session_id: str) -> None:
        wanted = self.body(NewExploration)
        exploring = commands.Explore(wanted.approaches, approves=wanted.approves)
        async with self.service.calling(session_id) as caller:
            self.reply(await caller.send(exploring))


class KeepHandler(JsonHandler):
    @web.authenticated
    @may_execute
    async def post(self, session_id: str) -> None:
        keeping = self.body(commands.Keep)
        async with self.service.calling(session_id) as caller:
            self.reply((await caller.send(keeping)).to_dict())


class ExportHandler(JsonHandler):
    @web.authenticated
    @may_execute
    async def post(self, session_id: str) -> None:
        exporting = self.body(commands.Export)
        async with self.service.calling(session_id) as caller:
            report = await caller.send(exporting)
        report.path = self.service.from_root(report.path)
        report.state_path = report.state_path and self.service.from_root(report.state_path)
        self.reply(report)


class VerifyHandler(JsonHandler):
    @web.authenticated
    @authorized
    async def get(self, session_id: str) -> None:
        async with self.service.calling(session_id) as caller:
            self.reply({"problems": await caller.send(commands.Verify())})


class CollectHandler(JsonHandler):
    @web.authenticated
    @may_execute
    async def post(self, session_id: str) -> None:
        async with self.service.calling(session_id) as caller:
            self.reply({"freed": await caller.send(commands.Collect())})


class ApprovalHandler(JsonHandler):
    @web.authenticated
    @may_execute
    async def post(self, session_id: str, call_id: str) -> None:
        answer = self.body(Approval)
        async with self.service.calling(session_id) as caller:
            await caller.send(commands.Approve(call_id, answer.decision, answer.reason))
            self.reply(caller.info())


class ServersHandler(JsonHandler):
    @web.authenticated
    @authorized
    async def get(self, session_id: str) -> None:
        await self._describe(session_id)

    @web.authenticated
    @may_execute
    async def post(self, session_id: str) -> None:
        await self._describe(session_id, self.body(commands.AgreeToServers))

    async def _describe(self, session_id: str, *first: commands.AgreeToServers) -> None:
        async with self.service.calling(session_id) as caller:
            for answer in first:
                await caller.send(answer)
            overview = await caller.send(commands.Survey())
            self.reply({"servers": overview.mcp_servers, "file": overview.mcp_file})


class KernelHandler(JsonHandler):
    @web.authenticated
    @may_execute
    async def post(self, session_id: str) -> None:
        async with self.service.calling(session_id) as caller:
            await self.service.stand_in(caller)
            self.reply(caller.info())


class PullHandler(JsonHandler):
    @web.authenticated
    @may_execute
    async def post(self, session_id: str) -> None:
        wanted = self.body(Pulled)
        async with self.service.calling(session_id) as caller:
            await self.service.pull(caller, **msgspec.structs.asdict(wanted))
            self.reply(caller.info())


class FileHandler(JsonHandler):
    @web.authenticated
    @authorized
    async def get(self, session_id: str) -> None:
        async with self.service.calling(session_id) as caller:
            path, size, chunks = await caller.open_file(
                self.get_query_argument("path", strip=False)
            )
            name = quote(path.rpartition("/")[2], safe="", errors="replace")
            self.set_header("Content-Type", "application/octet-stream")
            self.set_header("Content-Disposition", f"attachment; filename*=UTF-8''{name}")
            self.set_header("Content-Length", size)
            with suppress(StreamClosedError):
                while (chunk := await asyncio.to_thread(next, chunks, None)) is not None:
                    self.write(chunk)
                    await self.flush()
                self.finish(set_content_type="application/octet-stream")


class OpenApiHandler(JsonHandler):
    @web.authenticated
    @authorized
    def get(self) -> None:
        description = resources.files(__package__).joinpath("openapi.yaml").read_bytes()
        self.finish(description, set_content_type="application/yaml")
