"""What differs between two turns or two sessions: all of it in brief, or one table in full."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import dataclass
from difflib import get_close_matches

import msgspec

from agentkernel.checkpoints.channel import checked
from agentkernel.checkpoints.comparison import Comparison
from agentkernel.checkpoints.results import Diff
from agentkernel.errors import InvalidInputError, KernelError, NotFoundError
from agentkernel.host.commands.call import Call
from agentkernel.host.session import travel
from agentkernel.host.session.history import TurnSpan
from agentkernel.host.session.live import LiveSession
from agentkernel.host.session.operation import COMPARISON
from agentkernel.host.session.scratch import check_trust, scratch_kernel
from agentkernel.protocol import commands


@dataclass(frozen=True)
class _Side:
    session: LiveSession
    place: int
    label: str
    turn: int

    @property
    def checkpoint(self) -> str | None:
        travel.check_reachable(self.session.history, self.place)
        return self.session.history.checkpoint_at(self.place)


async def diff(call: Call, command: commands.Compare) -> Diff:
    async with AsyncExitStack() as visits:
        new = await _side(call, visits, command.new)
        old = await _old_side(call, visits, command.old, command.new)
        old = old or _before(new, new.session.history.turns.get(new.turn))
        checkpoints = old.session.kernel.checkpoints.beside(new.session.kernel.checkpoints)
        ends, secrets = (old.checkpoint, new.checkpoint), call.secrets

        def with_lines() -> Diff:
            from agentkernel.review.showing import between_turns

            found = checkpoints.diff(*ends)
            paths = sorted(path for _, path, _ in found.files.signed())
            lines = between_turns(checkpoints.changes, paths, *ends)
            return msgspec.structs.replace(found, lines=secrets.mask(lines))

        return await asyncio.to_thread(with_lines)


async def compare(call: Call, command: commands.CompareValues) -> Comparison:
    async with AsyncExitStack() as visits:
        new = await _side(call, visits, command.new)
        await _check_has(new, command.name)
        old = await _old_side(call, visits, command.old, command.new)
        old = old or await asyncio.to_thread(_before_last_change, new, command.name)
        await _check_has(old, command.name)
        answer = await _in_a_kernel(call, command, old, new)
    if isinstance(answer, dict) and isinstance(refusal := answer.get("refusal"), str):
        raise InvalidInputError(call.secrets.mask(f"Cannot compare {command.name}. {refusal}"))
    found = checked(call.secrets.mask(answer), Comparison)
    return msgspec.structs.replace(found, name=command.name, old=old.label, new=new.label)


async def _in_a_kernel(call: Call, command: commands.CompareValues, *sides: _Side) -> object:
    """A session is held only while its data loads, which gc must not overlap."""
    launch, name = call.session.launch_for(call.profile), command.name
    for side in sides:
        side.session.check_free(COMPARISON)
    async with scratch_kernel(call.session, call.host.kernels.pool, launch) as (kernel, _):
        for side in reversed(sides):
            await check_trust(side.session, kernel, launch)
            async with side.session.operate(COMPARISON, call.starter()) as operation:
                loading = side.session.kernel.checkpoints.load_alone(
                    kernel, side.checkpoint, name, packages=side is sides[-1]
                )
                if why := await operation.unless_stopped(loading):
                    raise KernelError(f"{name} of {side.label} cannot be loaded: {why}.")
            await kernel.call("tables.holding.hold", {"name": name})
        comparing = kernel.call("tables.holding.compare", {"key": command.key})
        answer, _ = await operation.unless_stopped(comparing)
    call.host.kernels.warm(launch)
    return answer


async def _side(call: Call, visits: AsyncExitStack, given: int | str | None) -> _Side:
    session = call.session
    if isinstance(given, str):
        if given != session.name:
            visiting = call.host.visiting(session.catalog, given, call.profile)
            session = await visits.enter_async_context(visiting)
        return _Side(session, session.history.head, f"the session {given}", session.history.turn)
    history = session.history
    turn = history.turn if given is None else given
    place = history.after(0) if turn == 0 else history.span(turn).last or history.head
    return _Side(session, place, _named(turn), turn)


async def _old_side(
    call: Call, visits: AsyncExitStack, old: int | str | None, new: int | str | None
) -> _Side | None:
    """Another session is compared with this one, unless `old` says otherwise."""
    is_other = isinstance(new, str) and new != call.session.name
    return await _side(call, visits, old) if old is not None or is_other else None


def _before(side: _Side, span: TurnSpan | None) -> _Side:
    return _Side(side.session, span.base, _named(span.parent), span.parent) if span else side


def _before_last_change(side: _Side, name: str) -> _Side:
    history, checkpoints = side.session.history, side.session.kernel.checkpoints
    now, old = side.checkpoint, side
    while span := history.turns.get(old.turn):
        old = _before(old, span)
        if not checkpoints.is_same_in(name, old.checkpoint, now):
            break
    if name not in checkpoints.variables(old.checkpoint):
        raise NotFoundError(
            f"{name} has not changed since it was made, after {old.label}. To compare it with "
            "another session's, name that."
        )
    return old


async def _check_has(side: _Side, name: str) -> None:
    known = await asyncio.to_thread(side.session.kernel.checkpoints.variables, side.checkpoint)
    if name not in known:
        near = "".join(f" Did you mean {each}?" for each in get_close_matches(name, known, 1))
        raise NotFoundError(f"There is no variable {name!r} at {side.label}.{near}")


def _named(turn: int) -> str:
    return f"turn {turn}" if turn else "the start"
