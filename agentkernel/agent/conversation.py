"""One turn's hold on the conversation: it writes each user message, and keeps the view sendable."""

import asyncio
from collections.abc import Sequence
from typing import Any

from agentkernel.agent.context import images, notes, recall
from agentkernel.agent.context.budget import LEAST_ROOM, Budget, message_tokens
from agentkernel.agent.context.pending import pending_blocks, read_pending
from agentkernel.agent.context.view import View, read_view, user
from agentkernel.agent.interface import Purse, Surroundings
from agentkernel.agent.memory import MemoryItem
from agentkernel.agent.prompt import system_prompt
from agentkernel.agent.reply import Asker
from agentkernel.agent.steering import Steering
from agentkernel.agent.text import digest, tokens
from agentkernel.entries.base import sendable
from agentkernel.entries.blocks import Block, Message, Text
from agentkernel.entries.conversation import Rebase, Sent
from agentkernel.errors import AgentKernelError
from agentkernel.events import Notice, Steered
from agentkernel.models.interface import Abilities, ModelFailure, Request
from agentkernel.threads import FEW, in_thread_if


class Conversation:
    def __init__(
        self,
        given: Surroundings,
        prompt: str = "",
        attached: Sequence[Block] = (),
        steering: Steering | None = None,
    ) -> None:
        self.journal = given["journal"]
        self.briefing = given["briefing"]
        self.settings = given["settings"]
        self.emit = given["emit"]
        purse = given.get("purse") or Purse()
        self.asker = Asker(given["model"], self.journal, self.emit, given["stop"], purse)
        self.prompt: list[Block] = [Text(notes.inert(prompt))] if prompt.strip() else []
        self.prompt[:0] = attached
        self.steering = steering or Steering()
        self._system = sendable(system_prompt(self.settings, self.briefing.instructions))
        self._toolbox = given["tools"]
        self._memory_is_broken = False
        self._just_read: list[MemoryItem] | None = None
        self._take_tools()
        # Set by `measure`, which comes before all else.
        self.abilities: Abilities

    def _take_tools(self) -> None:
        self._tools = list(self._toolbox.definitions)
        self._setup = digest([self.asker.model.identity, self._system, self._tools])
        # These are plain prose, whose tokens are longer than those of code and data.
        self.overhead = tokens(self._system, 3) + tokens(self._tools, 3) + 10 * len(self._tools)
        prompt = self.asker.model.accepted(user(self.prompt))
        self.budget = Budget(0, self.overhead + message_tokens([prompt]))

    async def give_up_tools(self, refusal: str) -> bool:
        """Whether there are now fewer. If so, `measure` again."""
        if fewer := await self._toolbox.give_up(refusal):
            self._take_tools()
        return fewer

    async def measure(self, at_most: int | None = None) -> None:
        """Learn how large a request may be. Raises if the prompt can never fit."""
        self.abilities = await self.asker.unless_stopped(self.asker.model.abilities())
        window = self.abilities.window - self.abilities.max_output
        # The usual limit saves money. It is no reason to refuse a long prompt.
        usual = max(self.abilities.economical, self.budget.fixed + self.abilities.economical // 4)
        limit = min(window, self.settings.context_limit or usual, at_most or window)
        self.budget = Budget(limit, self.budget.fixed)
        if self.budget.room >= LEAST_ROOM:
            return
        no_room = f"With all its tools, the prompt does not fit in {limit:,} tokens."
        if self.overhead > limit // 2 and await self.give_up_tools(no_room):
            await self.measure(at_most)
            return
        ours = limit == self.settings.context_limit
        fix = "raise context_limit" if ours else "use a model with a larger window"
        if self.overhead + LEAST_ROOM + 100 > limit:
            raise ModelFailure(
                "CONTEXT_OVERFLOW",
                f"A request may have {limit:,} tokens, but the instructions and tools need about "
                f"{self.overhead + LEAST_ROOM + 100:,}. Shorten them, or {fix}.",
            )
        raise ModelFailure(
            "PROMPT_TOO_LONG",
            f"The prompt has about {self.budget.fixed - self.overhead:,} tokens, and there is "
            f"room for {limit - self.overhead - LEAST_ROOM:,}. Put the long part in a file, "
            f"or {fix}.",
        )

    async def view(self) -> View:
        """The view, with only what this model would be sent of it."""
        entries = self.journal.entries()

        def read() -> View:
            view = read_view(entries)
            view.messages = list(map(self.asker.model.accepted, view.messages))
            return view

        return await in_thread_if(len(entries) > FEW, read)

    async def send(self, *, new_turn: bool) -> None:
        """Log the next user message: all that is pending, what changed, then the user's words."""
        facts = await self.briefing.facts() if self.prompt else None
        memories = self._just_read = await self.memories()
        pending = read_pending(self.journal.entries())
        sees_images = self.abilities.sees_images

        def compose() -> list[Block]:
            content = pending_blocks(
                pending, self.journal, self.budget, new_turn=new_turn, sees_images=sees_images
            )
            if facts is not None:
                told = [*read_view(self.journal.entries()).messages, user(content)]
                content += self.present(facts, memories, told)
            return content + self.prompt if new_turn else content

        content = await in_thread_if(pending.calls or len(self.journal.entries()) > FEW, compose)
        said = list(self.steering.waiting)
        if content := content + [Text(notes.inert(text)) for text in said]:
            sent = Sent(content=content, news=pending.fresh_news, steered=len(said))
            await self.journal.append(sent)
        del self.steering.waiting[: len(said)]
        for text in said:
            self.prompt.append(Text(notes.inert(text)))
            self.emit(Steered(text=text))

    def present(
        self, facts: dict[str, str], memories: list[MemoryItem], told: list[Message]
    ) -> list[Block]:
        """Notes of the facts and the memories that the messages `told` do not hold."""
        memory = recall.memory_note(memories, told, self.budget.memory)
        return memory + notes.facts_note(facts, View(told).blocks, self.budget.facts)

    async def settle(self) -> View:
        """The view, once it suits the model, the tools and the memory as they are now."""
        view, memories, self._just_read = await self.view(), self._just_read, None
        memories = await self.memories() if memories is None else memories
        is_long = len(view.messages) + len(memories) > FEW
        gone = await in_thread_if(is_long, recall.forgotten, memories, view.messages)
        keep = images.images_to_keep(view.messages, self.abilities)
        if gone or keep is not None or view.setup != self._setup:
            reason = "memory" if gone else "setup" if keep is None else "images"
            return await self.rebase(reason, forgotten=gone, images=keep)
        return view

    async def rebase(self, reason: str, **changes: Any) -> View:
        await self.journal.append(Rebase(reason=reason, setup=self._setup, **changes))
        return await self.view()

    async def request(self, view: View) -> Request:
        if not images.images_in(view.messages):
            return Request(self._system, self._tools, view.messages)
        get_blob = self.journal.get_blob
        messages, loaded = await asyncio.to_thread(images.load_images, view.messages, get_blob)
        return Request(self._system, self._tools, messages, images=loaded)

    async def memories(self) -> list[MemoryItem]:
        memory = self.briefing.memory
        try:
            return await in_thread_if(memory.is_slow_to_read, memory.items)
        except AgentKernelError as error:
            if not self._memory_is_broken:
                self.emit(Notice(text=f"Going on without memory. {error}"))
            self._memory_is_broken = True
            return []
