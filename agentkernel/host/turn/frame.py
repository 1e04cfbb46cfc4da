"""Every turn, from top to bottom. What differs between kinds of turn is in a `Body`."""

import asyncio
import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable

from agentkernel import events
from agentkernel.agent.interface import Outcome
from agentkernel.entries.session import Cell, Failure, TurnEnded, TurnKind, TurnStarted
from agentkernel.errors import AgentKernelError, OperationInterruptedError
from agentkernel.host.session import lifecycle, waiting
from agentkernel.host.session.live import LiveSession
from agentkernel.host.session.operation import TURN, Kind, Operation, Starter
from agentkernel.host.session.views import turn_view
from agentkernel.host.turn import following
from agentkernel.host.turn.active import ActiveTurn
from agentkernel.threads import in_thread_if
from agentkernel.turns import Turn

log = logging.getLogger(__name__)


class Body(ABC):
    kind: TurnKind
    prompt: str
    rules: Kind = TURN
    cell: Cell | None = None
    # The names of the values that come with it.
    inputs: tuple[str, ...] = ()
    # The blobs of attachments that are in no workspace.
    attached: tuple[str, ...] = ()
    # The session that it takes over, and the earlier turns whose work that replaces.
    kept = ""
    replaces: tuple[int, ...] = ()

    async def prepare(self, turn: ActiveTurn) -> list[str]:
        """What must succeed before the turn is logged. Returns notices."""
        return []

    @abstractmethod
    async def act(self, turn: ActiveTurn) -> Outcome: ...


async def take_turn(session: LiveSession, starter: Starter, body: Body) -> Turn:
    """What fails before the turn is logged is raised. What fails after it is the turn's error."""
    session.check_free(body.rules)
    prompt = session.secrets.mask(body.prompt)
    view = Turn(number=session.history.next_turn, kind=body.kind, prompt=prompt)
    view.started, view.kept = time.time(), body.kept
    if ahead := session.operations.long:
        view.activity = f"Waiting for {ahead.kind.name}"
    operation = Operation(body.rules, starter, view)
    turn = ActiveTurn(session, operation, view)
    session.emit(events.Start(turn=view), operation)
    try:
        async with session.holding(operation), turn.saves_settled():
            view.activity = ""
            if session.history.expired:
                await lifecycle.revive(session)
            notices = await _prepare(turn, body)
            await _log_start(turn, body, notices)
            outcome = Outcome("interrupted")
            if not operation.stop.is_set():
                outcome = await _attempt(body.act(turn)) or Outcome("ok")
            await _end_steering(turn)
            outcome = await _save(turn) or outcome
            await _log_end(turn, outcome)
            view = await in_thread_if(view.steps, turn_view, session.journal, view.number, view)
    except OperationInterruptedError:
        # It never had the lock, so the log has no place for it.
        view.number, view.status, view.activity = 0, "interrupted", ""
    except AgentKernelError as error:
        view.status, view.error, view.error_code = "error", str(error), error.code
        raise
    finally:
        if view.error:
            session.emit(events.Error(code=view.error_code or "", message=view.error), operation)
        session.emit(events.Finish(turn=view), operation)
        session.announce()
    return view


async def _prepare(turn: ActiveTurn, body: Body) -> list[str]:
    try:
        return await body.prepare(turn)
    except OperationInterruptedError:
        return []


async def _log_start(turn: ActiveTurn, body: Body, notices: list[str]) -> None:
    session, view = turn.session, turn.view
    started = TurnStarted(
        number=view.number,
        kind=view.kind,
        prompt=view.prompt,
        cell=body.cell,
        inputs=list(body.inputs),
        attachments=view.attachments,
        attached=list(body.attached),
        kept=body.kept,
        replaces=list(body.replaces),
    )
    # Nothing acts before the next durable entry, which carries this one to the disk.
    await session.journal.append(started, sync=False)
    await turn.notice(*session.owed, *notices)
    session.clear_owed()


async def _attempt(work: Awaitable[Outcome | None]) -> Outcome | None:
    try:
        return await work
    except AgentKernelError as error:
        return Outcome("error", Failure(error.code, str(error)))
    except Exception as error:
        log.exception("A turn failed")
        message = f"agentkernel failed in this turn ({error!r}). The session is intact."
        return Outcome("error", Failure(AgentKernelError.code, message))


async def _end_steering(turn: ActiveTurn) -> None:
    steering = turn.operation.steering
    steering.is_open = False
    late = "The turn ended before this message was sent: "
    await turn.notice(*(late + text for text in steering.waiting))


async def _save(turn: ActiveTurn) -> Outcome | None:
    """A failure to save is how the turn ends, whatever its body gave."""
    failed = await _attempt(turn.checkpoint())
    if failed and failed.error:
        await turn.session.journal.append(turn.session.for_model(failed.error.message))
    return failed


async def _log_end(turn: ActiveTurn, outcome: Outcome) -> None:
    session, history = turn.session, turn.session.history
    before = history.checkpoint_at(history.span(turn.view.number).base)

    def compare() -> tuple[str, str, int]:
        diff = session.kernel.checkpoints.diff(before, history.checkpoint)
        return diff.summary, diff.effects, waiting.count_since(session, before) if diff.files else 0

    changes, effects, to_review = (
        await asyncio.to_thread(compare) if before != history.checkpoint else ("", "", 0)
    )
    span, error = history.span(turn.view.number), outcome.error
    read = await asyncio.to_thread(following.files_read, session, span) if span.start.cell else {}
    ended = TurnEnded(
        status=outcome.status,
        error=error and Failure(error.code, session.secrets.mask(error.message)),
        changes=session.secrets.mask(changes),
        effects=session.secrets.mask(effects),
        fetched=turn.fetched,
        delivered=turn.delivered,
        received=turn.received,
        to_review=to_review,
        read=session.secrets.mask(read),
    )
    await session.journal.append(ended)
