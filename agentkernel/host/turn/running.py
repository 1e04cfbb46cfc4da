"""The turns that run in the kernel: a prompt, the user's own code, or values to push."""

import asyncio
from collections.abc import Awaitable

from agentkernel.agent.interface import Outcome
from agentkernel.entries.blocks import ToolUse
from agentkernel.entries.session import Failure, TurnStatus
from agentkernel.errors import InvalidInputError, LimitExceededError, OperationInterruptedError
from agentkernel.host.session import travel
from agentkernel.host.session.peer import UnansweredError
from agentkernel.host.turn import attaching, expecting, following
from agentkernel.host.turn.active import ActiveTurn
from agentkernel.host.turn.briefing import briefing
from agentkernel.host.turn.frame import Body
from agentkernel.host.turn.hooks import Hooks
from agentkernel.host.turn.steps import as_result, run_cell, step
from agentkernel.host.turn.tools.mcp import start_servers
from agentkernel.host.turn.tools.toolbox import TurnTools
from agentkernel.masking import shorten
from agentkernel.models.interface import Model, ModelFailure
from agentkernel.protocol import commands

PROMPT_LIMIT = 2_000_000
_NEWS_LIMIT = 1500
_ENDINGS: dict[str, tuple[TurnStatus, str]] = {
    "error": ("error", "CODE_ERROR"),
    "timeout": ("error", "STEP_TIMEOUT"),
    "limit": ("error", "RESOURCE_LIMIT"),
    "died": ("error", "KERNEL_DIED"),
}


def check_prompt(prompt: str, *, may_be_empty: bool = False) -> None:
    if not (may_be_empty or prompt.strip()):
        raise InvalidInputError("The prompt is empty. Write what you want the agent to do.")
    if len(prompt) > PROMPT_LIMIT:
        raise LimitExceededError(
            f"The prompt has {len(prompt):,} characters, and the limit is "
            f"{PROMPT_LIMIT:,}. Put the text in a file, and name the file."
        )


class Run(Body):
    def __init__(self, command: commands.Run, model: Awaitable[Model] | None) -> None:
        """A prompt comes with its `model`, which opens while the kernel starts."""
        self.kind, self.prompt, self.cell = command.kind, command.prompt, command.cell
        self.inputs = tuple(command.inputs)
        self._command, self._model = command, model

    async def prepare(self, turn: ActiveTurn) -> list[str]:
        session, command, notices = turn.session, self._command, []
        if command.instead_of is not None:
            span = session.history.span(command.instead_of)
            notices = await travel.move(session, turn.operation, span.base, "checkout")
            turn.view.attachments = list(span.start.attachments)
            self.attached = tuple(span.start.attached)
        elif spans := next(filter(None, map(session.history.cells.get, command.retry)), None):
            notices = await travel.move(session, turn.operation, spans[-1].base, "checkout")
        if self._model and not turn.operation.settings.has_kernel:
            if command.attachments:
                blobs = await asyncio.to_thread(attaching.keep, session, command.attachments)
                self.attached = (*blobs, *self.attached)
                turn.view.attachments[:0] = [file.name for file in command.attachments]
            return notices
        notices += await following.settle(session) + await turn.resume()
        if command.attachments and not turn.operation.stop.is_set():
            turn.view.attachments += await attaching.store(session, command.attachments)
        return notices + following.notices(session)

    async def act(self, turn: ActiveTurn) -> Outcome:
        inputs, outputs = self._command.inputs, self._command.outputs
        for name, file in inputs.items():
            await turn.receive(name, turn.session.transfer_file(file))
        if inputs:
            await turn.session.inform(f"The user copied into your kernel: {', '.join(inputs)}.")
        outcome = Outcome("ok")
        if self._model:
            if outputs:
                names = ", ".join(outputs)
                await turn.session.inform(
                    f"When you finish, the user takes these variables: {names}."
                )
            if turn.operation.settings.has_kernel:
                for text in await following.news(turn.session):
                    await turn.session.inform(text)
            outcome = await _converse(turn, self._model, self._command.output)
        elif self.kind == "execute":
            outcome = await execute(turn, self.prompt)
        for name in outputs if outcome.status == "ok" else ():
            await turn.deliver(name)
        return outcome


async def _converse(
    turn: ActiveTurn, model: Awaitable[Model], output: commands.Expected | None
) -> Outcome:
    from agentkernel.agent.loop import run_turn

    session, operation, hooks = turn.session, turn.operation, Hooks(turn)
    try:
        await hooks.before_turn()
        await start_servers(turn)
        attached, start = [], session.history.span(turn.view.number).start
        if start.attachments:
            await session.inform(f"The user attached these files: {', '.join(start.attachments)}.")
            attached = await asyncio.to_thread(attaching.shown, session, start)
        outcome = await run_turn(
            turn.view.prompt,
            attached,
            operation.steering,
            await expecting.check_of(turn, output) if output else None,
            model=await operation.unless_stopped(asyncio.shield(model)),
            journal=session.journal,
            tools=TurnTools(turn, hooks),
            briefing=await briefing(session, turn),
            settings=operation.settings,
            emit=session.emit,
            stop=operation.stop,
            purse=operation.starter.purse,
        )
    except OperationInterruptedError:
        outcome = Outcome("interrupted")
    except UnansweredError as error:
        failure = Failure("HOOK_FAILED", f"A hook for BeforeTurnEvent failed. {error}")
        outcome = Outcome("interrupted") if operation.stop.is_set() else Outcome("error", failure)
    except ModelFailure as error:
        outcome = Outcome("error", Failure(error.code, str(error)))
    await hooks.after_turn(outcome)
    return outcome


async def execute(turn: ActiveTurn, code: str, call_id: str = "execute") -> Outcome:
    """Run the user's own code as a step, and have the model hear of it."""
    call = ToolUse(f"{call_id}-{turn.view.number}", "python", {"code": code})
    async with step(turn, call) as finish:
        execution = await run_cell(turn, call.id, code)
        await finish(as_result(execution))
    secrets, text = turn.session.secrets, execution.text
    printed = f"\nIt gave:\n{shorten(text, _NEWS_LIMIT, secrets)}" if text.strip() else ""
    ran = shorten(code, _NEWS_LIMIT, secrets)
    await turn.session.inform(f"The user ran this in your kernel:\n{ran}{printed}")
    if execution.status in ("ok", "interrupted"):
        return Outcome(execution.status)
    status, error_code = _ENDINGS[execution.status]
    return Outcome(status, Failure(error_code, execution.reason or text))
