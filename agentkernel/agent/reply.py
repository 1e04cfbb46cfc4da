"""Getting one reply out of a model: streaming, retrying, stopping, and counting the cost."""

import asyncio
import random
import secrets
from collections.abc import Awaitable, Collection
from contextlib import aclosing
from typing import TypeVar

from msgspec.structs import replace

from agentkernel.agent.draft import Draft
from agentkernel.agent.interface import Journal, Purse
from agentkernel.agent.tools import is_invalid
from agentkernel.entries.blocks import Block, Text, Thinking, ToolUse
from agentkernel.entries.conversation import Reply, StopReason, Usage
from agentkernel.events import BlockEnd, BlockStart, Emit, Notice, ReasoningDelta, TextDelta
from agentkernel.models.interface import Model, ModelFailure, Request, broken_reply
from agentkernel.stopping import until_stopped

RETRY_WAITS = (0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0)

T = TypeVar("T")


class Stopped(ModelFailure):
    def __init__(self) -> None:
        super().__init__("INTERRUPTED", "Interrupted.")


class Asker:
    """Makes every request of a turn or a compaction, and logs each one as soon as it ends."""

    def __init__(
        self, model: Model, journal: Journal, emit: Emit, stop: asyncio.Event, purse: Purse
    ) -> None:
        self.model, self.purse = model, purse
        # The last attempt, for what its reply does not hold.
        self.draft = Draft("", emit)
        self._retried_invalid_call = False
        self._journal = journal
        self._emit = emit
        self._stop = stop

    async def unless_stopped(self, work: Awaitable[T]) -> T:
        task = asyncio.ensure_future(work)
        if self._stop.is_set():
            task.cancel()  # Before it begins, so that no request is made.
        await until_stopped(self._stop, task)
        if task.cancelled():
            raise Stopped
        return task.result()

    async def ask(self, request: Request, taken_ids: Collection[str] = (), *, shown: bool) -> Reply:
        """Try until there is a reply, or a failure that another try would not cure.

        A reply that is not `shown` stays out of the conversation: only its cost is logged.
        """
        retries = 0
        while True:
            try:
                return await self._attempt(request, taken_ids, shown)
            except ModelFailure as failure:
                most = failure.retries
                if failure.remedy != "retry" or retries >= most:
                    raise
                wait = failure.wait or RETRY_WAITS[retries] * random.uniform(0.75, 1)
                retries += 1
                cause = failure.message.rpartition(". ")[0]
                self._emit(Notice(text=f"{cause}. Retry {retries} of {most} in {wait:.1f} s."))
            await self.unless_stopped(asyncio.sleep(wait))

    async def _attempt(self, request: Request, taken_ids: Collection[str], shown: bool) -> Reply:
        emit = self._emit if shown else lambda event: None
        is_priced = (await self.unless_stopped(self.model.abilities())).is_priced
        draft = self.draft = Draft(_start_reply(emit), emit, taken_ids)
        content: list[Block] = []
        stop: StopReason = "discarded"
        try:
            await self.unless_stopped(self._stream(request, draft))
            content, stop = self._checked(*draft.finish())
        except Stopped:
            content, stop = draft.prose(), "interrupted"
            raise
        finally:
            discarded = stop == "discarded" or draft.holds_more_than(content)
            emit(BlockEnd(block=draft.block, discarded=discarded))
            if discarded and content:
                _show_again(content, emit)
            name, usage = self.model.name, draft.usage
            cost = self.model.cost(draft.counted) if draft.counted else 0.0 if is_priced else None
            reply = Reply(content=content, model=name, usage=usage, cost=cost, stop=stop)
            await self._log(reply, shown)
        return reply

    def _checked(self, content: list[Block], stop: StopReason) -> tuple[list[Block], StopReason]:
        """An invalid call may be chance, so it gets one retry. From then on the model is told."""
        invalid = any(isinstance(block, ToolUse) and is_invalid(block.input) for block in content)
        if invalid and not self._retried_invalid_call:
            self._retried_invalid_call = True
            raise broken_reply("held a tool call that is not a JSON object")
        return content, stop

    async def _stream(self, request: Request, draft: Draft) -> None:
        async with aclosing(self.model.stream(request)) as deltas:
            async for delta in deltas:
                draft.feed(delta)

    async def _log(self, reply: Reply, shown: bool) -> None:
        self.purse.spent += reply.cost or 0
        if shown and reply.stop != "discarded":
            # The start of its first call, or the end of its turn, carries it to the disk.
            await self._journal.append(reply, sync=False)
        elif reply.usage != Usage():
            await self._journal.append(replace(reply, content=[], stop="discarded"))


def block_id(kind: str) -> str:
    return f"{kind}-{secrets.token_hex(6)}"


def _start_reply(emit: Emit) -> str:
    block = block_id("reply")
    emit(BlockStart(block=block, kind="reply", label="Thinking"))
    return block


def _show_again(content: list[Block], emit: Emit) -> None:
    """A block is taken back only as a whole, so the prose that stays is sent anew."""
    block = _start_reply(emit)
    for part in content:
        match part:
            case Text(text) | Thinking(text, spoken=True) if text:
                emit(TextDelta(block=block, text=text))
            case Thinking(text) if text:
                emit(ReasoningDelta(block=block, text=text))
    emit(BlockEnd(block=block))
