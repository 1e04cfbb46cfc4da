"""Four approaches against one, and the note after each step: `python -m benchmarks.explore`."""

import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from unittest import mock

import psutil

from agentkernel import Session
from agentkernel.host.turn.watching import Tables
from benchmarks.harness import execute, heading, medians, report, slow_model, stored, timed

DATA = """
import numpy as np, pandas as pd
random = np.random.default_rng(0)
frame = pd.DataFrame({name: random.random(12_500_000) for name in "abcde"})
array = random.random(62_500_000)
"""
READ = "Run: score = float(array.sum() + frame.sum().sum())"


def proportional_memory(model: set[int]) -> int:
    total, this = 0, psutil.Process()
    for process in (this, *this.children(recursive=True)):
        with suppress(psutil.Error):
            total += 0 if process.pid in model else process.memory_full_info().pss
    return total


def explore(session: Session, count: int, sizes: list[int]) -> float:
    forks: dict[str, Session] = {}
    approaches = {f"way-{number}": READ for number in range(count)}
    seconds = timed(lambda: forks.update(session.explore(approaches)))
    assert all(each.scalars for each in session.explorations()[-1].approaches)
    sizes.append(stored(Path(session.describe().notebook).parent))
    for fork in forks.values():
        fork.delete()
    return seconds


def peak(session: Session, count: int, model: set[int]) -> int:
    """Apart from the timing, since reading PSS takes much of a core."""
    exploring, most = threading.Thread(target=explore, args=(session, count, [])), 0
    exploring.start()
    while exploring.is_alive():
        most = max(most, proportional_memory(model))
        exploring.join(0.1)
    return most


def main() -> None:
    heading("1 GB, and a model that takes 2 s a reply")
    with tempfile.TemporaryDirectory() as name, slow_model(2) as url:
        folder, model = Path(name), {each.pid for each in psutil.Process().children()}
        with Session.open(folder / "a.ipynb", base_url=url) as session:
            execute(session, DATA)
            session.run(READ)
            execute(session, "del score")
            before, sizes = stored(folder), list[int]()
            one, four = medians(
                3, lambda: explore(session, 1, []), lambda: explore(session, 4, sizes)
            )
            report("Four approaches, to one: time", four, one, "ms", 1.5)
            report(
                "The disk that they add, to the session's", sizes[0] - before, before, "MB", 0.01
            )
            report(
                "Their peak memory (PSS)",
                peak(session, 4, model),
                peak(session, 1, model),
                "MB",
                1.3,
            )
    with (
        tempfile.TemporaryDirectory() as name,
        slow_model(0) as url,
        Session.open(Path(name, "a.ipynb"), base_url=url) as session,
    ):
        execute(session, DATA)
        step = "Run: frame.iloc[:1000, 0] += 1; array[:1000] += 1"

        def untold() -> float:
            with mock.patch.object(Tables, "tell_after", mock.AsyncMock()):
                return timed(lambda: session.run(step))

        told, plain = medians(15, lambda: timed(lambda: session.run(step)), untold)
        report(
            "A turn with the note on its data, to one without; no wait for the model",
            told,
            plain,
            "ms",
            1.1,
        )


if __name__ == "__main__":
    main()
