import pytest

from agentkernel.kernel import disk
from agentkernel.kernel.local.limits import Limits
from agentkernel.settings import Settings
from tests.support.kernels import (
    eventually,
    make_launch,
    printed,
    run,
    started_kernel,
    work_folder,
    write_files,
)

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(
    "code",
    [
        "hog = b'x' * 400_000_000",
        "!python -c \"import time; hog = b'x' * 400_000_000; time.sleep(30)\"",
    ],
)
async def test_the_memory_limit_covers_the_kernel_and_its_children(tmp_path, code):
    async with started_kernel(make_launch(tmp_path, memory_limit="300MB")) as kernel:
        execution = await run(kernel, code)
        assert (execution.status, kernel.alive) == ("limit", False)
        assert "limit of 300 MB" in execution.text


async def test_memory_that_forks_share_counts_once(tmp_path):
    code = """
import multiprocessing, time
shared = b"x" * 150_000_000
with multiprocessing.get_context("fork").Pool(3) as pool:
    pool.map(time.sleep, [0.4] * 3)
"""
    async with started_kernel(make_launch(tmp_path, memory_limit="400MB")) as kernel:
        await printed(kernel, code)


async def test_past_the_disk_limit_only_steps_that_grow_are_stopped(tmp_path):
    grow = """
import time
with open("big", "ab", buffering=0) as file:
    while True:
        file.write(bytes(10**6)); time.sleep(0.01)
"""
    async with started_kernel(make_launch(tmp_path, disk_limit="5MB")) as kernel:
        execution = await run(kernel, grow)
        assert (execution.status, kernel.alive) == ("limit", True)
        assert "disk limit of 5 MB" in execution.text
        assert await printed(kernel, "!ls") == "big"
        assert (await run(kernel, "open('more', 'wb').write(bytes(10**6))")).status == "limit"
        await printed(kernel, "!rm big")
        await printed(kernel, "open('fits', 'wb').write(bytes(10**6))")


async def test_the_project_does_not_count_and_a_full_session_can_be_cleaned(tmp_path):
    launch = make_launch(tmp_path, disk_limit="1MB")
    write_files(launch.project, {"data.csv": "x" * 2_000_000})
    write_files(work_folder(launch), {"workspace/a": "x" * 2_000_000, "home/b": "x" * 2_000_000})
    async with started_kernel(launch) as kernel:
        await printed(kernel, "!rm a")
        await printed(kernel, "!rm ~/b; head -c 500000 data.csv > part.csv")


async def test_a_background_writer_is_stopped_too(tmp_path):
    writer = "while true; do head -c 1000000 /dev/zero >> big; sleep 0.05; done"
    async with started_kernel(make_launch(tmp_path, disk_limit="10MB")) as kernel:
        await printed(kernel, f"import subprocess; subprocess.Popen({writer!r}, shell=True)")
        await eventually(lambda: not kernel.alive)
        assert "disk limit" in kernel.death


async def test_a_quick_step_does_not_wait_for_a_long_walk_unless_the_disk_fills(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(disk, "_QUICK_SECONDS", 0)
    monkeypatch.setattr(disk, "_REST", 0)
    limits = Limits(Settings(disk_limit=10**15), 0, [tmp_path], print)
    await limits.before_step()
    (tmp_path / "file").write_bytes(b"x" * 1000)
    assert await limits._disk_size() == 0
    limits.settings = Settings(disk_limit=1)
    limits._disk._free += 10**12
    assert await limits._disk_size() == 1000
