"""One turn: ask the model, run its calls, and ask again until it is done."""

import asyncio
import copy
from collections.abc import Sequence
from typing import Unpack

from agentkernel.agent.audit import Audit
from agentkernel.agent.compaction import make_room
from agentkernel.agent.context.budget import LEAST_ROOM
from agentkernel.agent.context.images import images_in
from agentkernel.agent.context.view import View, calls_in
from agentkernel.agent.conversation import Conversation
from agentkernel.agent.interface import Check, Outcome, Surroundings, Toolbox
from agentkernel.agent.reply import Stopped
from agentkernel.agent.steering import Steering
from agentkernel.agent.tools import is_invalid
from agentkernel.entries.blocks import Block, Reasoning, ToolUse
from agentkernel.entries.conversation import CUT_OFF, FINISHED, WINDOW_FULL, Reply, last_answer
from agentkernel.entries.session import Failure, News, TurnStatus
from agentkernel.events import Notice
from agentkernel.models.interface import ModelFailure
from agentkernel.threads import FEW, in_thread_if

_MAX_CONTINUATIONS = 3
_MAX_INVALID = 2
_MAX_REPAIRS = 5
_MAX_MISFITS = 2
_MISFIT = "Your answer cannot be used. Reply again with nothing but the JSON, and mend this: "
_GO_ON = (
    "Your reply was cut off at the length limit, and a call that you were writing was not run. "
    "Go on from there, in smaller pieces."
)
_SAY_SOMETHING = "Your reply was empty. Go on with the user's request, or say what came of it."


async def run_turn(
    prompt: str,
    attached: Sequence[Block] = (),
    steering: Steering | None = None,
    check: Check | None = None,
    **given: Unpack[Surroundings],
) -> Outcome:
    """Never raises for a failure of the model."""
    if not prompt.strip():
        return Outcome("error", Failure("INVALID_INPUT", "The prompt is empty. Say what you want."))
    conversation = Conversation(given, prompt, attached, steering)
    try:
        await conversation.measure()
        return await _converse(conversation, given["tools"], given["stop"], check)
    except Stopped:
        return Outcome("interrupted")
    except ModelFailure as failure:
        status: TurnStatus = "refused" if failure.code == "REFUSED" else "error"
        return Outcome(status, Failure(failure.code, failure.message))


async def _converse(
    conversation: Conversation, tools: Toolbox, stop: asyncio.Event, check: Check | None
) -> Outcome:
    settings, asker = conversation.settings, conversation.asker
    audit, setbacks = Audit(conversation.emit), _Setbacks()
    steps, new_turn, misfits = 0, True, 0
    while not stop.is_set():
        spent = asker.purse.spent
        priced = conversation.abilities.is_priced or spent > 0
        if priced and settings.max_cost is not None and spent >= settings.max_cost:
            cause = f"The turn cost ${spent:.2f}, and max_cost is ${settings.max_cost:g}."
            return _limit("COST_LIMIT", f"{cause} Ask to go on, or raise max_cost.")
        await conversation.send(new_turn=new_turn)
        reply = await _next_reply(conversation, audit)
        if new_turn and settings.max_cost is not None and reply.cost is None:
            text = f"The price of {reply.model} is unknown, so max_cost has no effect."
            conversation.emit(Notice(text=text))
        new_turn = False
        if reply.stop == "refusal":
            why = f" ({said.rstrip('.')})" if (said := asker.draft.explanation) else ""
            fix = "Undo this turn and reword it, or try another model."
            return Outcome("refused", Failure("REFUSED", f"The model declined{why}. {fix}"))

        calls = calls_in(reply.content)
        for call in calls:
            if stop.is_set():
                raise Stopped
            if steps == settings.max_steps:
                cause = f"The turn stopped after {steps} steps."
                return _limit("STEP_LIMIT", f"{cause} Ask to go on, or raise max_steps.")
            steps += 1
            await tools.run(ToolUse(call.id, call.name, copy.deepcopy(call.input)))

        only_thought = asker.draft.only_thought
        if not calls and reply.stop in FINISHED and not only_thought:
            if check and (fault := await check(last_answer(conversation.journal.entries()))):
                if (misfits := misfits + 1) > _MAX_MISFITS:
                    message = f"The model's answer did not fit output_type in {misfits} tries: "
                    return Outcome("error", Failure("INVALID_OUTPUT", message + fault))
                await conversation.journal.append(News(text=_MISFIT + fault, shown=False))
            elif conversation.steering.close_if_empty():
                return Outcome("ok")
            continue
        if outcome := setbacks.count(reply, only_thought):
            return outcome
        if reply.stop in CUT_OFF or not calls:
            text = _SAY_SOMETHING if reply.stop in FINISHED else _GO_ON
            await conversation.journal.append(News(text=text, shown=False))
        if reply.stop == WINDOW_FULL:
            await _lower_limit(conversation, await conversation.view())
    raise Stopped


class _Setbacks:
    """Counts the replies in a row that got nowhere, since each is paid for."""

    def __init__(self) -> None:
        self._empty = self._cut_off = self._invalid = 0

    def count(self, reply: Reply, only_thought: bool) -> Outcome | None:
        calls = calls_in(reply.content)
        if calls and not all(is_invalid(call.input) for call in calls):
            self._empty = self._cut_off = self._invalid = 0
        elif calls:
            self._invalid += 1
        elif reply.stop in FINISHED:
            self._empty += 1
        elif reply.stop == "max_tokens" and only_thought:
            # Thinking that led to nothing is not sent back, so a retry would begin it again.
            cause = "The model used a whole reply's length on thinking."
            return _limit("OUTPUT_LIMIT", f"{cause} Lower effort, or raise max_output.")
        else:
            self._cut_off += 1
        if self._empty > 1:
            message = "The model gave an empty reply twice. Ask again, or try another model."
            return Outcome("error", Failure("EMPTY_REPLY", message))
        if self._invalid > _MAX_INVALID:
            message = "The model's tool calls keep not being valid JSON. Try another model."
            return Outcome("error", Failure("MODEL_ERROR", message))
        if self._cut_off > _MAX_CONTINUATIONS:
            cause = "The model's replies keep being cut off at its length limit."
            return _limit("OUTPUT_LIMIT", f"{cause} Ask for less at once, or raise max_output.")
        return None


async def _next_reply(conversation: Conversation, audit: Audit) -> Reply:
    """Ask, changing the view where the limit or the server demands it."""
    repairs, too_long = 0, False
    while True:
        view = await conversation.settle()
        try:
            size = await _size(conversation, view)
            if too_long or size > conversation.budget.full:
                await make_room(conversation, view)
                view = await conversation.view()
                size = await _size(conversation, view)
            taken_ids = [call.id for call in calls_in(view.blocks)]
            request = await conversation.request(view)
            reply = await conversation.asker.ask(request, taken_ids, shown=True)
            audit.check(reply.usage, conversation.abilities, sent=size, repeated=view.cached)
            return reply
        except ModelFailure as failure:
            if failure.remedy == "drop-tools" and await conversation.give_up_tools(failure.message):
                await conversation.measure()
                continue
            repairs, too_long = repairs + 1, failure.remedy == "shorten"
            if repairs > _MAX_REPAIRS or not await _repair(conversation, view, failure):
                raise


async def _repair(conversation: Conversation, view: View, failure: ModelFailure) -> bool:
    """Change what the server refused, if the view has it."""
    has_thinking = any(isinstance(block, Reasoning) for block in view.blocks)
    if failure.remedy == "drop-thinking" and has_thinking:
        await conversation.rebase("thinking")
    elif failure.remedy == "drop-images" and images_in(view.messages):
        conversation.emit(Notice(text=f"{failure.message} Going on without the images."))
        await conversation.measure(conversation.budget.limit)
        await conversation.rebase("images", images=0)
    elif failure.remedy == "shorten":
        await _lower_limit(conversation, view)
    else:
        return False
    return True


async def _lower_limit(conversation: Conversation, view: View) -> None:
    """For the rest of the turn, stay well under a size that proved too much."""
    size, budget = await _size(conversation, view), conversation.budget
    room = max((size - budget.fixed) * 2 // 3, LEAST_ROOM)
    await conversation.measure(min(budget.fixed + room, budget.limit))


async def _size(conversation: Conversation, view: View) -> int:
    return await in_thread_if(len(view.messages) > FEW, view.tokens, conversation.overhead)


def _limit(code: str, message: str) -> Outcome:
    return Outcome("limit", Failure(code, message))
