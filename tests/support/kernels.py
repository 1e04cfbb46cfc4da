"""Real kernels for tests. A folder gets `project/`, with the store inside it."""

import asyncio
import os
import sys
import zipfile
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


async def eventually(condition, seconds=30):
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.02)


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def make_wheel(folder, name="tinytool", version="1.0"):
    """A wheel with one module, and a console script of the same name that prints its prefix."""
    info = f"{name}-{version}.dist-info"
    files = {
        f"{name}.py": f"import sys\nVERSION = {version!r}\ndef main(): print(sys.prefix)\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
        f"{info}/RECORD": "",
    }
    wheel = folder / f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return wheel
