"""Commands that only read a session's history. They work in mid-turn too."""

import asyncio
from contextlib import suppress

import msgspec

from agentkernel.entries.base import Json
from agentkernel.errors import InvalidInputError, IsolationUnavailableError, NotFoundError
from agentkernel.host.commands.call import Call
from agentkernel.host.notebooks.transcript import imported_blob
from agentkernel.host.session.approvals import approval_mode
from agentkernel.host.session.live import LiveSession
from agentkernel.host.session.views import timeline, turn_view
from agentkernel.kernel.isolation import modes
from agentkernel.project.naming import stamp_of
from agentkernel.protocol import commands, results
from agentkernel.turns import Turn


async def describe(call: Call, command: commands.Describe) -> results.Position:
    return call.session.position()


async def survey(call: Call, command: commands.Survey) -> results.Overview:
    with suppress(InvalidInputError):  # A turn is refused for it. The status can still be read.
        await call.refresh_settings()
    session, profile = call.session, call.profile
    settings, pending = profile.settings, session.approvals.pending
    try:
        enforced = (await asyncio.to_thread(modes.describe, settings)).summary
        approval = approval_mode(settings)
    except IsolationUnavailableError as error:
        enforced, approval = str(error), settings.approval or "auto"
    if session.kernel.running:  # It may have been started with another client's settings.
        enforced = session.kernel.current.isolation.summary
    problem = await asyncio.to_thread(profile.model_problem)
    wanted = await session.wanted_servers(profile)
    return results.Overview(
        position=session.position(),
        turns=len(session.history.branch.turns),
        cost=session.history.cost,
        model=settings.model,
        has_model=problem is None,
        provider=settings.provider,
        model_problem=problem,
        interpreter="" if settings.gateway_url else profile.context.interpreter,
        effort=settings.effort,
        key_source=call.host.profiles.choices.key_source(profile),
        mcp_servers=session.mcp.states(wanted, settings.model),
        mcp_file=wanted.file,
        isolation=enforced,
        approval=approval,
        pending=pending.to_dict() if pending else None,
        has_kernel_settings=call.host.profiles.reported(session.catalog.notebook) is not None,
    )


async def watch(call: Call, command: commands.Watch) -> results.Watched:
    session = call.session
    call.host.kernels.warm(session.launch)
    call.host.expect_prompts(call.profile)
    while True:
        numbers = _finished(session)
        turns = await _views(session, numbers[-command.limit :])
        if numbers == _finished(session):
            break
    # Nothing is awaited from here until the answer is sent, so no event is missed or repeated.
    call.peer.watching = True
    return results.Watched(
        position=session.position(),
        turns=turns,
        more=len(numbers) > len(turns),
        running=session.running,
    )


async def turns(call: Call, command: commands.Turns) -> list[Turn]:
    before = command.before
    numbers = [each for each in _finished(call.session) if before is None or each < before]
    return await _views(call.session, numbers[-(command.limit or 0) :])


async def one_turn(call: Call, command: commands.GetTurn) -> Turn:
    return await asyncio.to_thread(turn_view, call.session.journal, command.number)


async def imported_cells(call: Call, command: commands.ImportedCells) -> list[Json]:
    history = call.session.history
    if (blob := imported_blob(history, history.span(command.number))) is None:
        return []
    stored = await asyncio.to_thread(call.session.journal.get_blob, blob)
    return msgspec.json.decode(stored, type=list[Json])


async def tree(call: Call, command: commands.Timeline) -> list[results.Node]:
    return timeline(call.session.history, command.limit)


async def recall(call: Call, command: commands.Recall) -> results.Recollection:
    history, cell = call.session.history, command.cell
    on_branch, top = set(history.standing(history.branch.turns)), call.session.project
    recorded = [
        results.Recorded(
            number=span.start.number,
            passed=span.start.cell.values,
            fetched=span.end.fetched,
            forced=span.start.cell.forced,
            on_branch=span.start.number in on_branch,
            outdated=[p for p, stamp in span.end.read.items() if stamp_of(top / p) != tuple(stamp)],
        )
        for span in reversed(history.cells.get(cell.id, []))
        if span.start.cell and span.start.cell.text == cell.text
        if span.end and span.end.status == "ok"
    ]
    said, turn = history.commands.get((cell.id, cell.text, cell.forced), (None, 0))
    ended_well = (span for span in history.turns.values() if span.end and span.end.status == "ok")
    cells = [(each.id, each.text) for span in ended_well if (each := span.start.cell)]
    cells += [(name, text) for name, text, _ in history.commands]
    explored = {
        (each.start.cell.id, each.start.cell.text): each.number
        for each in history.explorations
        if each.start.cell and each.end and each.end.whole
        if each.start.cell.forced or not cell.forced
    }
    cells += explored
    alike = (name for name, text in cells if text == cell.text)
    return results.Recollection(
        turns=recorded,
        said=said,
        said_at=turn,
        cells=list(dict.fromkeys(alike)),
        exploration=explored.get((cell.id, cell.text)),
    )


async def delivered(call: Call, command: commands.Delivered) -> str:
    end = call.session.history.span(command.turn).end
    if end is None or command.name not in end.delivered:
        raise NotFoundError(
            f"Turn {command.turn} left no variable {command.name!r} to deliver. "
            "`%agent vars` lists the agent's variables, and `%agent pull` copies one."
        )
    blobs = call.session.journal.blobs
    return str(await asyncio.to_thread(blobs.verified, end.delivered[command.name]))


def _finished(session: LiveSession) -> list[int]:
    running = session.running.number if session.running else None
    return [number for number in session.history.branch.turns if number != running]


async def _views(session: LiveSession, numbers: list[int]) -> list[Turn]:
    return await asyncio.to_thread(lambda: [turn_view(session.journal, each) for each in numbers])
