"""Running an export's cells in a fresh kernel, to see whether they give what the session saw."""

import asyncio
from collections import ChainMap, deque
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from agentkernel.checkpoints import transfer
from agentkernel.errors import (
    InvalidInputError,
    KernelError,
    OperationInterruptedError,
    StoreDamagedError,
    TrustRequiredError,
)
from agentkernel.host.notebooks.inputs import Pickles
from agentkernel.host.notebooks.transcript import Transcript, Upload, publishable
from agentkernel.host.session.live import LiveSession
from agentkernel.host.session.operation import Operation
from agentkernel.host.session.scratch import check_trust, scratch_kernel
from agentkernel.host.session.waiting import named
from agentkernel.inkernel import values
from agentkernel.ipynb.cells import Cell
from agentkernel.ipynb.comparing import difference, difference_at_start
from agentkernel.kernel.interface import Kernel
from agentkernel.kernel.pool import KernelPool
from agentkernel.masking import excerpt
from agentkernel.store import durable

T = TypeVar("T")
INTERRUPTED = "The export was interrupted, and nothing was written."


@dataclass
class Proof:
    """Cells go by their index in the transcript."""

    same: list[int] = field(default_factory=list)
    different: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Prover:
    """Its operation holds the session, whose own kernel and folders are not touched."""

    session: LiveSession
    operation: Operation
    pool: KernelPool

    async def prove(self, transcript: Transcript) -> Proof:
        return await self._unless_stopped(self._trial(transcript))

    async def pickle_values(
        self, transcript: Transcript, folder: Path
    ) -> tuple[Pickles, list[str]]:
        """The values that were passed in as plain pickles in `folder`, and why any is not."""
        wanted = [(cell.turn, name) for cell in transcript.cells for name in cell.supplied]
        wanted = [(turn, name) for turn, name in dict.fromkeys(wanted) if turn]
        try:
            return await self._unless_stopped(self._pickle(wanted, folder)) if wanted else ({}, [])
        except TrustRequiredError as error:  # The rest of the export runs nothing.
            return {}, [f"The values that were passed in are left out. {error}"]

    async def _unless_stopped(self, work: Awaitable[T]) -> T:
        try:
            return await self.operation.unless_stopped(work)
        except OperationInterruptedError:
            raise KernelError(INTERRUPTED) from None

    @asynccontextmanager
    async def _fresh_kernel(
        self, *, runs_imported_code: bool
    ) -> AsyncIterator[tuple[Kernel, Path]]:
        """Yields the kernel, and a place for one file at a time."""
        session, launch = self.session, self.session.launch
        async with scratch_kernel(session, self.pool, launch) as (kernel, file):
            await check_trust(session, kernel, launch, runs_imported_code=runs_imported_code)
            yield kernel, file

    async def _trial(self, transcript: Transcript) -> Proof:
        async with self._fresh_kernel(runs_imported_code=transcript.has_imported_code) as made:
            return await _run(self.session, *made, transcript)

    async def _pickle(
        self, wanted: list[tuple[int, str]], folder: Path
    ) -> tuple[Pickles, list[str]]:
        """No code of the agent's has run in this kernel, so the pickles are the user's own."""
        pickles, notes = Pickles(), []
        async with self._fresh_kernel(runs_imported_code=False) as (kernel, file):
            for turn, name in wanted:
                target = folder / str(len(pickles))
                why = await _supply(self.session, kernel, turn, name, "value")
                if why := why or await _pickle_value(self.session, kernel, file, target):
                    notes.append(f"The export has no value for {name}. {why}")
                else:
                    pickles[turn, name] = target
        return pickles, notes


async def _pickle_value(
    session: LiveSession, kernel: Kernel, file: Path, target: Path
) -> str | None:
    code = "import cloudpickle; value = cloudpickle.dumps(value)"
    limit = session.profile.settings.step_timeout
    if (await kernel.execute(code, timeout=limit, on_outputs=lambda *_: None)).status != "ok":
        return "It cannot be pickled without agentkernel."
    await transfer.pull(kernel, "value", file)
    with durable.storing(target):
        await asyncio.to_thread(lambda: target.write_bytes(values.load(file, trust=False)))
    return None


async def _run(session: LiveSession, kernel: Kernel, file: Path, transcript: Transcript) -> Proof:
    proof, uploads = Proof(), deque(transcript.uploads)
    proof.notes += await _take_back_accepts(session, kernel)
    for index, cell in enumerate(transcript.cells):
        while uploads and uploads[0].is_before(cell) and kernel.alive:
            await asyncio.to_thread(_stage, session, upload := uploads.popleft(), file)
            await session.kernel.checkpoints.write_file(kernel, upload.path, file)
        for name in cell.supplied if kernel.alive else ():
            if why := await _supply(session, kernel, cell.turn, name, name):
                proof.notes.append(f"The run had no value for {name}. {why}")
        if cell.kind != "code" or cell.supplied or cell.unpacks:
            continue
        if why := await _rerun(session, kernel, cell):
            proof.different[index] = why
        else:
            proof.same.append(index)
    return proof


async def _take_back_accepts(session: LiveSession, kernel: Kernel) -> list[str]:
    """Give the run the project as the session found it, or its edits would be made twice."""
    history, checkpoints = session.history, session.kernel.checkpoints
    accepts = [each for each in history.accepts if each.receipt in history.checkpoints]
    if not (paths := {path for each in accepts for path in each.paths}):
        return []

    def earliest() -> str:
        receipts = [checkpoints.changes.of(each.receipt) for each in accepts]
        return checkpoints.changes.revise(None, ChainMap(*receipts))

    await checkpoints.move_files(kernel, None, await asyncio.to_thread(earliest))
    return [f"The run began with the project as it was before you accepted {named(paths)}."]


def _stage(session: LiveSession, upload: Upload, target: Path) -> None:
    with target.open("wb") as file:
        file.writelines(session.kernel.checkpoints.read_file(upload.checkpoint, upload.path))


async def _supply(
    session: LiveSession, kernel: Kernel, turn: int, name: str, bound_to: str
) -> str | None:
    span = session.history.turns.get(turn)
    blob = span.end.received.get(name, "") if span and span.end else ""
    try:
        stored = await asyncio.to_thread(session.journal.blobs.verified, blob)
        await transfer.push(kernel, bound_to, stored)
    except StoreDamagedError:
        return "The session does not hold the one that was passed in."
    except (InvalidInputError, KernelError) as error:
        return publishable(session, str(error))
    return None


async def _rerun(session: LiveSession, kernel: Kernel, cell: Cell) -> str | None:
    if not kernel.alive:
        return "It was not run, because the kernel had died."
    limit = session.profile.settings.step_timeout
    execution = await kernel.execute(cell.source, timeout=limit, on_outputs=lambda *_: None)
    outputs = await asyncio.to_thread(publishable, session, execution.outputs)
    errors = [output for output in outputs if output["output_type"] == "error"]
    if execution.status == "error" and errors:
        return f"It raised {errors[-1]['ename']}: {excerpt(errors[-1]['evalue'], 300)}"
    if execution.status != "ok":
        return f"It did not finish. {execution.reason}"
    if cell.partial:  # Only this run tells which of the failed step's outputs are this part's.
        then, cell.outputs = cell.outputs, outputs
        return difference_at_start(cell.source, then, outputs)
    return await asyncio.to_thread(difference, cell.source, cell.outputs, outputs)
