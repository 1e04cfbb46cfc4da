"""An exploration from top to bottom. The caller holds the parent's lock."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial

import msgspec

from agentkernel import events, wording
from agentkernel.entries import Entry
from agentkernel.entries.exploring import ExplorationEnded, ExplorationStarted, Tried
from agentkernel.entries.session import StepFinished, TurnEnded
from agentkernel.errors import NotFoundError
from agentkernel.explorations import Approach, Exploration
from agentkernel.host.exploring import forking
from agentkernel.host.exploring.approach import Attempt
from agentkernel.host.exploring.relays import Clients
from agentkernel.host.exploring.room import Room
from agentkernel.host.registry.host import Host
from agentkernel.host.session import lifecycle
from agentkernel.host.session.live import LiveSession
from agentkernel.host.session.operation import Operation
from agentkernel.protocol.commands import Explore

_FRAME_SECONDS = 0.2
_FORKED = "The session was forked here. The next prompt gives you your own approach."


async def explore(
    host: Host, session: LiveSession, operation: Operation, command: Explore
) -> Exploration:
    await lifecycle.save_files(session, operation)
    return await _explore(host, session, operation, command, (), lambda text: None)


async def explore_for_model(
    host: Host,
    session: LiveSession,
    operation: Operation,
    command: Explore,
    call_id: str,
    show: Callable[[str], None],
) -> Exploration:
    forking.check(command)
    closing = StepFinished(call_id=call_id, text=_FORKED), TurnEnded(status="ok")
    return await _explore(host, session, operation, command, closing, show)


async def _explore(
    host: Host,
    session: LiveSession,
    operation: Operation,
    command: Explore,
    closing: Sequence[Entry],
    show: Callable[[str], None],
) -> Exploration:
    forks = await forking.make_forks(host, session, command, closing)
    tried = [
        Tried(name, session.secrets.mask(prompt), folder.name)
        for (name, prompt), folder in zip(command.approaches.items(), forks.values(), strict=True)
    ]
    await session.journal.append(ExplorationStarted(approaches=tried, cell=command.cell))
    team = operation.team = _Team(session, operation, list(forks), show)
    try:
        await team.run(host)
        approaches = team.exploration.approaches
        results = await asyncio.to_thread(session.journal.put_blob, msgspec.json.encode(approaches))
        ended = ExplorationEnded(
            results=results,
            cost=sum(each.cost or 0 for each in approaches),
            whole=not operation.stop.is_set() and any(each.status == "ok" for each in approaches),
        )
        await session.journal.append(ended)
    finally:
        operation.team = None
    return team.exploration


class _Team:
    def __init__(
        self,
        session: LiveSession,
        operation: Operation,
        forks: list[str],
        show: Callable[[str], None],
    ) -> None:
        self._session, self._operation, self._show = session, operation, show
        span = session.history.explorations[-1]
        views = [
            Approach(name=each.name, prompt=each.prompt, session=each.session, fork=fork)
            for each, fork in zip(span.start.approaches, forks, strict=True)
        ]
        self.exploration = Exploration(
            number=span.number, turn=span.turn, approaches=views, started=span.time
        )
        self._room, clients = Room(session), Clients(session, operation)
        # The approaches whose news is still to be sent.
        self._unsent = {view.name: view for view in views}
        self._attempts = {
            view.name: Attempt(view, operation, clients, self._room, partial(self._note, view))
            for view in views
        }

    def stop(self, name: str) -> None:
        if name not in self._attempts:
            raise NotFoundError(
                f"No approach is named {name!r}. They are: {', '.join(self._attempts)}."
            )
        self._attempts[name].stop()

    async def run(self, host: Host) -> None:
        self._session.announce()
        self._send()
        await self._room.clear(len(self._attempts), may_pause=self._operation.turn is None)
        helpers = (self._room.watch(), self._keep_sending(), self._relay_stop())
        tasks = [asyncio.create_task(each) for each in helpers]
        try:
            await asyncio.gather(
                *(each.run(host, self._session) for each in self._attempts.values())
            )
        finally:
            for task in tasks:
                task.cancel()
            self._send()

    def _note(self, view: Approach) -> None:
        self._unsent[view.name] = view

    def _send(self) -> None:
        unsent, self._unsent = self._unsent, {}
        for view in unsent.values():
            now = msgspec.structs.replace(view)
            update = events.ApproachUpdate(exploration=self.exploration.number, approach=now)
            self._session.emit(update, self._operation)
        if unsent:
            approaches = self.exploration.approaches
            self._show(wording.table((each.name, each.state, each.activity) for each in approaches))

    async def _keep_sending(self) -> None:
        while True:
            await asyncio.sleep(_FRAME_SECONDS)
            self._send()

    async def _relay_stop(self) -> None:
        await self._operation.stop.wait()
        for attempt in self._attempts.values():
            attempt.stop()
