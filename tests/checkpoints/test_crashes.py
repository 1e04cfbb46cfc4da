import pytest

from agentkernel.checkpoints.crashes import LoadCrashedError

pytestmark = pytest.mark.anyio

FATAL = (
    "import ctypes, os, signal\n"
    "class Fatal:\n def __reduce__(self): return ctypes.string_at, (0,)\n"
)


async def persist(session, target):
    """Go there in as many kernels as it takes. Returns the result, and how many of them ended."""
    for crashes in range(10):
        try:
            return await session.go(target), crashes
        except LoadCrashedError:
            await session.stop()
            await session.start()
    raise AssertionError("The restore never got through.")


async def test_a_variable_that_crashes_the_load_costs_only_itself(session):
    first = await session.turn("bad = 'harmless'")
    second = await session.turn(
        f"{FATAL}shared = [1]; a = [shared, 'x' * 999]; bad = [shared, Fatal()]; z = 2"
    )
    await session.restart()
    restored, crashes = await persist(session, second)
    assert list(restored.lost) == ["bad"] and crashes == 2
    assert "segmentation fault" in restored.lost["bad"]
    assert await session.run("a[0], shared, z, 'bad' in dir()") == "([1], [1], 2, False)"

    await session.turn("z = 3")
    assert "bad" in session.checkpoints.variables(session.at)
    assert list((await session.go(second)).lost) == ["bad"]
    assert (await session.go(first)).lost == {}
    assert await session.run("bad") == "'harmless'"


async def test_the_blame_goes_to_the_class_or_the_package_that_crashes(session):
    crash = "import ctypes, os\nif os.path.exists('broken'): ctypes.string_at(0)"
    await session.turn(
        f"{FATAL}os.mkdir('pkg'); open('pkg/__init__.py', 'w').close()\n"
        f"open('pkg/part.py', 'w').write({crash!r}); import pkg.part; open('broken', 'w').close()\n"
        "class holder: inside = Fatal()\n"
        "a = holder(); fine = 1"
    )
    await session.restart()
    restored, _ = await persist(session, session.at)
    assert restored.lost.keys() == {"holder", "a"}
    assert restored.lost["a"] == "it needs holder, which could not be restored"
    assert restored.notes[0].startswith("The modules of pkg were not imported")
    assert await session.run("fine, pkg.__name__") == "(1, 'pkg')"


async def test_a_crash_that_does_not_repeat_costs_nothing(session):
    once = "import os\nif not os.path.exists('done'): open('done', 'w').close(); os._exit(1)"
    await session.turn(f"class Once:\n def __reduce__(self): return exec, ({once!r},)\nx = Once()")
    await session.restart()
    restored, crashes = await persist(session, session.at)
    assert (restored.lost, crashes) == ({}, 1)


async def test_a_load_that_hangs_beyond_reach_costs_only_itself(session):
    hang = "import signal, time; signal.signal(signal.SIGALRM, signal.SIG_IGN); time.sleep(600)"
    await session.turn(
        f"class Hangs:\n def __reduce__(self): return exec, ({hang!r},)\nstuck = Hangs(); fine = 1"
    )
    start = session.start

    async def start_impatient():
        await start()
        await session.run(
            "import _agentkernel.state.watchdog as w; w.PATIENCE = w.EXTRA_TO_LOAD = 0.5"
        )

    session.start = start_impatient
    await session.restart()
    restored, _ = await persist(session, session.at)
    assert list(restored.lost) == ["stuck"]
    assert await session.run("fine") == "1"
