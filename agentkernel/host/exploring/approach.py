"""One approach, from the queue to its result."""

import asyncio
import logging
import re
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from agentkernel import events, wording
from agentkernel.agent.interface import Outcome
from agentkernel.checkpoints.channel import checked
from agentkernel.errors import AgentKernelError, KernelError
from agentkernel.explorations import Approach, Scalar
from agentkernel.host.exploring.relays import Clients
from agentkernel.host.exploring.room import Room
from agentkernel.host.registry.host import Host
from agentkernel.host.session import lifecycle
from agentkernel.host.session.live import LiveSession
from agentkernel.host.session.operation import PATIENT_FILING, Operation, Starter
from agentkernel.host.turn.active import ActiveTurn
from agentkernel.host.turn.frame import take_turn
from agentkernel.host.turn.running import Run
from agentkernel.markup.layout import is_figure, lay_out
from agentkernel.masking import shorten
from agentkernel.models.interface import Model
from agentkernel.protocol import commands
from agentkernel.protocol.messages import Broadcast, FromHost
from agentkernel.turns import Prose, Step, Turn

log = logging.getLogger(__name__)
_ASSIGNED = re.compile(r"(?:^|;) *+([\w, ]++)=(?!=)", re.MULTILINE)
_MOST_FIGURES = 4
_MOST_SCALARS = 200
_LONGEST_ANSWER = 20_000
_AGAIN = (
    "This approach was stopped and taken back, as all of them together passed memory_limit. It "
    "has now begun anew. What its steps did outside the session may happen twice."
)


class Attempt:
    def __init__(
        self,
        view: Approach,
        parent: Operation,
        clients: Clients,
        room: Room,
        changed: Callable[[], None],
    ) -> None:
        self.view = view
        self._parent, self._clients, self._room, self._changed = parent, clients, room, changed
        self._stop = asyncio.Event()
        self._is_stopped = self._is_evicted = False
        self._fork: LiveSession | None = None
        self._began = 0.0

    def stop(self) -> None:
        self._is_stopped = True
        self._stop.set()

    async def run(self, host: Host, parent: LiveSession) -> None:
        """Whatever goes wrong is this approach's result, and no more."""
        view = self.view
        try:
            async with host.visiting(
                parent.catalog, view.fork or view.name, self._parent.profile
            ) as self._fork:
                turn = await self._take(host, self._fork, None)
                while self._is_evicted and turn.status == "interrupted" and not self._is_stopped:
                    self._stop, self._is_evicted = asyncio.Event(), False
                    turn = await self._take(host, self._fork, turn.number or None)
            self._take_in(turn)
        except Exception as error:
            if not isinstance(error, AgentKernelError):
                log.exception("An approach failed")
            view.status, view.error = "error", parent.secrets.mask(str(error))
        view.activity, view.seconds = "", time.monotonic() - self._began if self._began else 0.0
        self._changed()

    async def _take(self, host: Host, fork: LiveSession, instead_of: int | None) -> Turn:
        stand_ins, profile = self._clients.stand_ins(fork, self._hear), self._parent.profile
        approver = partial(self._clients.refusal, self.view.name)
        starter = Starter(
            stand_ins[0], profile, None, self._stop, self._parent.starter.purse, approver=approver
        )
        command = commands.Run(self.view.prompt, instead_of=instead_of)
        self.view.status, spent = "queued", fork.history.cost
        for peer in reversed(stand_ins):
            fork.peers.add(peer)
        try:
            return await take_turn(fork, starter, _Turn(self, command, host.spawn(profile.model())))
        finally:
            self.view.cost = (self.view.cost or 0) + fork.history.cost - spent
            for peer in stand_ins:
                fork.peers.discard(peer)
            await self._make_way(fork)

    async def admit(self, turn: ActiveTurn) -> None:
        def evict() -> None:
            self._is_evicted = True
            self._stop.set()

        await turn.operation.unless_stopped(self._room.enter(turn.session, evict))
        self.view.status, self._began = "running", time.monotonic()
        self._changed()

    async def _make_way(self, fork: LiveSession) -> None:
        """A kernel that holds what a pause would lose stays, for the user to open."""
        try:
            with suppress(AgentKernelError):
                async with fork.operate(PATIENT_FILING):
                    kernel = fork.kernel
                    if self._is_evicted or not (
                        kernel.running and await kernel.holds_something_live()
                    ):
                        await lifecycle.pause(fork)
        finally:
            self._room.leave(fork)

    def _hear(self, message: FromHost) -> None:
        turn, view = self._fork and self._fork.running, self.view
        if not (turn and isinstance(message, Broadcast) and view.status == "running"):
            return
        if isinstance(message.event, events.Finish):
            return
        said = [part.text for part in turn.parts if isinstance(part, Prose) and part.kind == "text"]
        working = [step for step in turn.steps if step.status in ("writing", "running")]
        view.activity = (wording.step_title(working[0]) if working else "") or turn.activity
        view.answer, view.steps = shorten("".join(said[-1:]), _LONGEST_ANSWER), len(turn.steps)
        view.seconds = time.monotonic() - self._began
        self._changed()

    def _take_in(self, turn: Turn) -> None:
        view = self.view
        view.status, view.error, view.effects = turn.status, turn.error, turn.effects
        view.answer, view.steps = shorten(turn.answer, _LONGEST_ANSWER), len(turn.steps)
        view.cost = None if turn.cost is None else view.cost
        steps = {at: part for at, part in enumerate(turn.parts) if isinstance(part, Step)}
        shown = (steps[each.part].outputs[each.output] for each in lay_out(turn).results)
        view.figures = list(filter(is_figure, shown))[-_MOST_FIGURES:]


class _Turn(Run):
    def __init__(
        self, attempt: Attempt, command: commands.Run, model: "asyncio.Task[Model]"
    ) -> None:
        super().__init__(command, model)
        self._attempt = attempt

    async def prepare(self, turn: ActiveTurn) -> list[str]:
        await self._attempt.admit(turn)
        return await super().prepare(turn) + [_AGAIN] * (self._command.instead_of is not None)

    async def act(self, turn: ActiveTurn) -> Outcome:
        session, before = turn.session, turn.session.history.checkpoint
        await session.inform(
            "You are one of several approaches that run at once, each in a fork of the session. "
            "Leave your key results in variables that hold one number, under the names that the "
            "prompt gives or else the usual ones, so that they can be compared."
        )
        outcome = await super().act(turn)
        await turn.checkpoint()
        self._attempt.view.scalars = await _scalars(session, before, turn.view)
        return outcome


async def _scalars(session: LiveSession, before: str | None, turn: Turn) -> dict[str, Scalar]:
    """What it changed or assigned: a baseline may well get the score that the session had."""
    kernel = session.kernel
    diff = await asyncio.to_thread(kernel.checkpoints.diff, before, session.history.checkpoint)
    ran = "\n".join(
        step.code for step in turn.steps if (step.tool, step.status) == ("python", "ok")
    )
    assigned = re.findall(r"\w+", " ".join(_ASSIGNED.findall(ran)))
    names = [*dict.fromkeys([*diff.variables.added, *diff.variables.changed, *assigned])]
    if kernel.running and names:
        with suppress(KernelError):
            answer, _ = await kernel.current.call("viewing.scalars", {"names": names})
            found = checked(answer, dict[str, Scalar])
            return session.secrets.mask(dict(list(found.items())[:_MOST_SCALARS]))
    return {}
