"""Starting a turn in the kernel, and stopping what is running."""

import asyncio
import keyword
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial

from agentkernel.errors import InvalidInputError, LimitExceededError, NotFoundError
from agentkernel.host.commands.call import Call
from agentkernel.host.session.operation import TURN, Operation
from agentkernel.host.turn.frame import take_turn
from agentkernel.host.turn.running import Run, check_prompt
from agentkernel.protocol import commands
from agentkernel.protocol.attached import check_attached
from agentkernel.turns import Turn

STEER_LIMIT = 20_000
QUEUE_LIMIT = 100


async def run(call: Call, command: commands.Run) -> Turn:
    if command.attachments and not command.prompt.strip():
        command.prompt = "See the attachments."
    try:
        _check(command)
        await call.refresh_settings()
        async with _in_its_turn(call) if command.wait else nullcontext():
            starter = call.starter(approves=command.approves)
            # The SDK takes seconds to import, so that begins while the kernel starts.
            opening = partial(call.host.pacer.paced, starter.profile.model)
            model = call.host.spawn(opening()) if command.kind == "prompt" else None
            return await take_turn(call.session, starter, Run(command, model))
    finally:
        for name in command.inputs.values():
            await asyncio.to_thread(call.session.transfer_file(name).unlink, missing_ok=True)


def _in_its_turn(call: Call) -> AbstractAsyncContextManager[None]:
    operations = call.session.operations
    if operations.queued >= QUEUE_LIMIT:
        raise LimitExceededError(
            f"{QUEUE_LIMIT} prompts wait for the session {call.session.name!r}. Try again later."
        )
    return operations.next_turn(Operation(TURN, call.starter()))


async def interrupt(call: Call, command: commands.Interrupt) -> None:
    if command.approach is None:
        call.session.operations.interrupt(command.operation)
    elif (holder := call.session.operations.holder) and holder.team:
        holder.team.stop(command.approach)


async def steer(call: Call, command: commands.Steer) -> None:
    if not command.text.strip():
        raise InvalidInputError("The message is empty. Write what the agent should know.")
    if len(command.text) > STEER_LIMIT:
        raise LimitExceededError(
            f"A running turn takes {STEER_LIMIT:,} characters at once, not {len(command.text):,}. "
            "Send it as a prompt of its own."
        )
    running = call.session.operations.turn
    if not (
        running and running.turn and running.turn.kind == "prompt" and running.steering.is_open
    ):
        raise NotFoundError("No model is at work on a prompt. Send it as a prompt of its own.")
    running.steering.waiting.append(call.session.secrets.mask(command.text))


async def approve(call: Call, command: commands.Approve) -> None:
    call.session.approvals.answer(call.peer, command)


async def ask_again(call: Call, command: commands.AskAgain) -> None:
    call.session.approvals.ask_again()
    call.session.announce()


def _check(command: commands.Run) -> None:
    check_prompt(command.prompt, may_be_empty=command.kind != "prompt")
    check_attached(command.attachments)
    for name in (*command.inputs, *command.outputs):
        if not name.isidentifier() or keyword.iskeyword(name):
            raise InvalidInputError(f"{name!r} is not the name of a variable.")
