"""Checkpoints beside a full dump, by the public API: `python -m benchmarks.checkpoints`."""

import argparse
import itertools
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from agentkernel import Session
from agentkernel.testing import Call, Request, ScriptedModel, python
from benchmarks.harness import (
    DUMPS,
    MEMORY,
    RESET_PEAK,
    execute,
    heading,
    medians,
    report,
    stock_kernel,
    stock_start,
    stored,
    timed,
)

# Three fifths in two arrays, and two fifths in a frame with numbers, text and categories.
BUILD = """
import numpy as np, pandas as pd
rng = np.random.default_rng({seed})
a = rng.random({size} * 2 // 5 // 8)
b = rng.random(({size} // 5 // 4 // 100, 100), dtype="float32")
rows = {size} * 2 // 5 // 65
df = pd.DataFrame({{f"x{{i}}": rng.random(rows) for i in range(6)}})
df["kind"] = pd.Categorical.from_codes(rng.integers(0, 3, rows), ["a", "b", "c"])
df["id"] = pd.Series(rng.integers(10**7, 10**8, rows)).astype("str")
"""
CHANGE = "a[{round} * {size} // 800 :][: {size} // 800] += 1"
SMALL_OBJECTS = "records = [{'id': i, 'name': f'n{i}', 'score': i / 2} for i in range(10**6)]"
MODEL_SECONDS = 2.0
ROUNDS = 5


def first_checkpoint(folder: Path, size: int, peer: Callable[[str], None]) -> None:
    seeds, extra = itertools.count(1), []

    def ours() -> float:
        with Session.open(folder / "first.ipynb", warm_spare=False) as session:
            execute(session, "pass")
            code = BUILD.format(size=size, seed=next(seeds))
            code += f"{RESET_PEAK}\nprint({MEMORY.format('VmRSS')})"
            exec(RESET_PEAK)
            host_before, started = eval(MEMORY.format("VmRSS")), time.perf_counter()
            turn = execute(session, code)
            seconds = time.perf_counter() - started - turn.steps[0].seconds
            peaks = int(execute(session, MEMORY.format("VmHWM")).text) + eval(
                MEMORY.format("VmHWM")
            )
            extra.append(peaks - host_before - int(turn.text))
            session.delete()
            return float(seconds)

    def raw() -> float:
        path = folder / "raw"
        write = f"with open({str(path)!r}, 'wb', 0) as f: f.write(_raw); os.fsync(f.fileno())"
        seconds = timed(lambda: peer(write))
        path.unlink()
        return seconds

    peer(f"import os; _raw = os.urandom({size})")
    saving, writing = medians(ROUNDS, ours, raw)
    peer("del _raw, f")
    report("The first checkpoint, to a raw write and fsync", saving, writing, "ms", 1.3)
    report("Extra memory while saving, to the data", max(extra), size, "MB", 0.15)


def later_turns(folder: Path, size: int, peer: Callable[[str], None], url: str) -> None:
    dump, rounds = folder / "session.pkl", itertools.count()
    load = f"import pickle; globals().update(pickle.load(open({str(dump)!r}, 'rb')))"

    def full_dump(library: str = "cloudpickle") -> float:
        dump.unlink(missing_ok=True)
        return timed(lambda: peer(DUMPS[library].format(path=str(dump))))

    def beside_dumps(what: str, ours: Callable[[], float], at_most: float) -> None:
        second = f"dill takes {full_dump('dill'):.2f} s"
        report(f"{what}, to a dump; {second}", *medians(ROUNDS, ours, full_dump), "ms", at_most)

    peer(BUILD.format(size=size, seed=0))
    with Session.open(folder / "later.ipynb", base_url=url, warm_spare=False) as session:
        execute(session, BUILD.format(size=size, seed=0))

        def change() -> float:
            return timed(lambda: execute(session, CHANGE.format(size=size, round=next(rounds))))

        def undo() -> float:
            change()
            return timed(session.undo)

        def resume() -> float:
            session.pause()
            return timed(lambda: execute(session, "float(a[0]) + len(df)"))

        def model_turn() -> float:
            started = time.perf_counter()
            turn = session.run(CHANGE.format(size=size, round=next(rounds)))
            return time.perf_counter() - started - 2 * MODEL_SECONDS - turn.steps[0].seconds

        store = folder / ".agentkernel"
        before = stored(store)
        beside_dumps("A turn that changes a contiguous 1%", change, 1 / 15)
        added = (stored(store) - before) / ROUNDS
        report("The bytes that it adds, to a dump's", added, dump.stat().st_size, "MB", 1 / 50)
        undoing, loading = medians(ROUNDS, undo, lambda: timed(lambda: peer(load)))
        report("Undo of it, verified, to loading the dump", undoing, loading, "ms", 0.5)
        resuming, starting = medians(ROUNDS, resume, lambda: stock_start(load))
        report("Resume, to a stock start and loading the dump", resuming, starting, "ms", 0.8)
        before = stored(store)
        session.fork("fork").close()
        report("A fork's data, to its parent's", stored(store) - before, before, "MB", 0.01)
        session.run("pass")  # Imports the SDK.
        report(
            "All that a turn adds to the model's time", *medians(ROUNDS, model_turn), 0.1, "ms", 1
        )
        execute(session, SMALL_OBJECTS)
        peer(SMALL_OBJECTS)
        beside_dumps("The 1% turn with a million small objects", change, 0.5)


def slow_model(request: Request) -> Call | str:
    time.sleep(MODEL_SECONDS)
    return "Done." if request.step else python(request.prompt)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("megabytes", nargs="*", type=int, default=[100, 1000])
    for megabytes in parser.parse_args().megabytes:
        heading(f"Checkpoints of {megabytes:,} MB")
        with (
            tempfile.TemporaryDirectory() as folder,
            stock_kernel() as peer,
            ScriptedModel(slow_model) as model,
        ):
            first_checkpoint(Path(folder), megabytes * 10**6, peer)
            later_turns(Path(folder), megabytes * 10**6, peer, model.url)


if __name__ == "__main__":
    main()
