"""Real kernels for tests. A folder gets `project/`, with the store inside it."""

import os
import sys
from contextlib import asynccontextmanager

from agentkernel.kernel.interface import Launch
from agentkernel.kernel.pool import KernelPool
from agentkernel.settings import Settings


def make_launch(folder, *, notebook_dir=".", interpreter=sys.executable, environ=None, **settings):
    project = folder / "project"
    (project / notebook_dir).mkdir(parents=True, exist_ok=True)
    return Launch(
        interpreter=str(interpreter),
        environ={**os.environ, **(environ or {})},
        project=project,
        notebook_dir=project / notebook_dir,
        store=project / notebook_dir / ".agentkernel",
        settings=Settings().updated(settings),
    )


def work_folder(launch, session="session"):
    return launch.store / session / "work"


@asynccontextmanager
async def started_kernel(launch, session="session"):
    """A kernel that is adopted and prepared, and stopped afterwards."""
    pool = KernelPool()
    kernel = await pool.acquire(launch, work_folder(launch, session))
    try:
        await kernel.prepare(launch)
        yield kernel
    finally:
        await kernel.stop()
        await pool.close()


async def run(kernel, code, timeout=60):
    return await kernel.execute(code, timeout=timeout, on_outputs=lambda index, outputs: None)


async def printed(kernel, code):
    """The text of a cell that has to succeed."""
    execution = await run(kernel, code)
    assert execution.status == "ok", execution.text
    return execution.text
