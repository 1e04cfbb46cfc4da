"""The tools. Their docstrings are what the client's model reads. None accepts: the user does."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Annotated

from mcp.server.mcpserver import Context
from mcp_types import CallToolResult, TextContent
from pydantic import Field

from agentkernel import verbs
from agentkernel.client.async_session import AsyncSession
from agentkernel.client.session import Session
from agentkernel.errors import AgentKernelError
from agentkernel.events import AnyEvent, BlockStart, ToolOutputDelta
from agentkernel.masking import excerpt
from agentkernel.mcp_server import results
from agentkernel.mcp_server.holding import Sessions

Which = Annotated[str | None, Field(description="A fork's name. By default the main session.")]
Side = Annotated[int | str | None, Field(description="A turn's number, or a fork's name.")]
_PROGRESS_SECONDS = 1.0


class Tools:
    def __init__(self, sessions: Sessions) -> None:
        self._sessions = sessions
        # By session id: the turn at which the last call left it.
        self._left_at: dict[str, int] = {}

    async def python(self, code: str, context: Context, session: Which = None) -> CallToolResult:
        """Run a cell in a persistent IPython kernel, and get its output, last value and plots.

        Variables, files and packages last between calls and across restarts. !command, %pip
        install and %%writefile work. There is no stdin. Each call is a turn that can be undone.
        """
        doing = "Running"

        def note(event: AnyEvent) -> None:
            nonlocal doing
            if isinstance(event, BlockStart):
                doing = event.label
            elif isinstance(event, ToolOutputDelta) and event.outputs:
                printed = str(event.outputs[-1].get("text", "")).strip().splitlines()
                doing = excerpt(printed[-1], 200) if printed else doing

        async def run(opened: AsyncSession) -> CallToolResult:
            turn = await opened.execute(code, on_event=note)
            return await asyncio.to_thread(results.of_turn, turn)

        return await self._call(context, session, run, lambda: doing)

    async def undo(self, context: Context, count: int = 1, session: Which = None) -> CallToolResult:
        """Go back a turn, or several. Variables, files and packages all return to how they were."""
        return await self._say(context, session, lambda opened: verbs.undo(opened, count))

    async def redo(self, context: Context, session: Which = None) -> CallToolResult:
        """Reverse the last undo."""
        return await self._say(context, session, verbs.redo)

    async def checkout(self, turn: int, context: Context, session: Which = None) -> CallToolResult:
        """Go to the end of any turn, on any branch. 0 is the start."""
        return await self._say(context, session, lambda opened: verbs.checkout(opened, turn))

    async def fork(
        self, name: str, context: Context, at: int | None = None, session: Which = None
    ) -> CallToolResult:
        """Copy the whole state, now or `at` a turn, to a new session. It is cheap at any size."""

        def fork(opened: Session) -> str:
            opened.fork(name, at).close()
            return f'Forked {opened.name} as {name}. To work in it, give session="{name}".'

        return await self._say(context, session, fork)

    async def history(self, context: Context, session: Which = None) -> CallToolResult:
        """List the turns of every branch, with what each changed."""
        return await self._say(context, session, verbs.history)

    async def variables(self, context: Context, session: Which = None) -> CallToolResult:
        """List the kernel's variables, with their types and shapes."""
        return await self._say(context, session, verbs.variables)

    async def diff(
        self,
        context: Context,
        name: Annotated[str | None, Field(description="A frame, a series or an array.")] = None,
        old: Side = None,
        new: Side = None,
        key: Annotated[list[str] | None, Field(description="Columns to match rows by.")] = None,
        session: Which = None,
    ) -> CallToolResult:
        """Show what the last turn changed, or what differs from `old` to `new`.

        With `name`, compare that variable's rows, columns, types, nulls and cells.
        """

        def compare(opened: Session) -> str:
            sides = [int(s) if isinstance(s, str) and s.isdecimal() else s for s in (old, new)]
            return str(opened.compare(name, *sides, key=key or ()) if name else opened.diff(*sides))

        return await self._say(context, session, compare)

    async def review(self, context: Context, session: Which = None) -> CallToolResult:
        """Show the changes to the project's files that wait for the user. Only they can accept."""
        return await self._say(context, session, verbs.review)

    async def _say(
        self, context: Context, name: str | None, verb: Callable[[Session], str]
    ) -> CallToolResult:
        async def say(opened: AsyncSession) -> CallToolResult:
            return results.of_text(await asyncio.to_thread(verb, Session(opened)))

        return await self._call(context, name, say, lambda: "Working")

    async def _call(
        self,
        context: Context,
        name: str | None,
        work: Callable[[AsyncSession], Awaitable[CallToolResult]],
        doing: Callable[[], str],
    ) -> CallToolResult:
        reporting = asyncio.create_task(_report(context, doing))
        try:
            async with self._sessions.using(name) as session:
                expected, found = self._left_at.get(session.id), await _turn_of(session)
                self._left_at[session.id] = found
                result = await work(session)
                self._left_at[session.id] = await _turn_of(session)
        except AgentKernelError as error:
            return results.of_text(str(error), is_error=True)
        finally:
            reporting.cancel()
        if found != (expected or 0):
            moved = f" Your last finished call left it at turn {expected}." * (expected is not None)
            text = f"This call found the session at turn {found}.{moved} `history` has the turns."
            result.content.append(TextContent(text=text))
        return result


async def _turn_of(session: AsyncSession) -> int:
    return (await session.describe()).turn


async def _report(context: Context, doing: Callable[[], str]) -> None:
    """Clients give up on a call that stays silent."""
    began = time.monotonic()
    while True:
        await asyncio.sleep(_PROGRESS_SECONDS)
        await context.report_progress(round(time.monotonic() - began, 1), None, doing())
