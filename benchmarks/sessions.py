"""Starting, resuming and long histories, with isolation on: `python -m benchmarks.sessions`."""

import itertools
import tempfile
import time
from pathlib import Path

from agentkernel import Session
from benchmarks.harness import (
    execute,
    first_line,
    heading,
    medians,
    report,
    stock_kernel,
    stock_start,
    timed,
)

OURS = """
import sys
from agentkernel import Session
assert Session.open(sys.argv[1], sys.argv[2]).execute("x = 1").status == "ok"
print(flush=True)
"""
STOCK = """
from subprocess import DEVNULL
from jupyter_client.manager import start_new_kernel
manager, client = start_new_kernel(stderr=DEVNULL)
client.execute_interactive("x = 1")
print(flush=True)
manager.shutdown_kernel(now=True)
"""
# The first open loads the code, so that the second measures only the session.
OPEN = """
import sys, time, tracemalloc
from agentkernel import Session
Session.open(sys.argv[1], "empty").close()
if sys.argv[3] == "memory":
    tracemalloc.start()
started = time.perf_counter()
session = Session.open(sys.argv[1], sys.argv[2])
print(tracemalloc.get_traced_memory()[1] or time.perf_counter() - started)
"""
# Time for the host to have its next spare kernel ready, as it has between a person's actions.
SETTLE_SECONDS = 2


def starting(notebook: Path) -> None:
    names = (f"new-{number}" for number in itertools.count())

    def first_result(name: str) -> float:
        time.sleep(SETTLE_SECONDS)
        started = time.perf_counter()
        with Session.open(notebook, name) as session:
            execute(session, "x = 1")
            seconds = time.perf_counter() - started
        time.sleep(SETTLE_SECONDS)
        return seconds

    with Session.open(notebook, "small") as session:
        execute(session, "import json; data = list(range(1000)); open('f', 'w').write('text')")
    new, resumed, stock = medians(
        7, lambda: first_result(next(names)), lambda: first_result("small"), stock_start
    )
    report("A new session's first result, to a stock start", new, stock, "ms", 0.25)
    report("Resuming a small session, to a stock start", resumed, stock, "ms", 0.3)
    new, resumed, stock = medians(
        7,
        lambda: first_line(OURS, notebook, next(names))[1],
        lambda: first_line(OURS, notebook, "small")[1],
        lambda: first_line(STOCK)[1],
    )
    report("A new session from a fresh process, to a stock one", new, stock, "ms", 1.3)
    report("Resuming from a fresh process, to a stock one", resumed, stock, "ms", 1.3)


def turns(notebook: Path) -> None:
    values = itertools.count()

    def turn(session: Session) -> float:
        # Each turn sets another value, so that each has a checkpoint to write.
        return timed(lambda: execute(session, f"x = {next(values)}"))

    with (
        Session.open(notebook, "fresh", warm_spare=False) as fresh,
        Session.open(notebook, "files", warm_spare=False) as files,
        Session.open(notebook, "long", warm_spare=False) as long,
        stock_kernel() as peer,
    ):
        execute(files, "import os\nfor i in range(100): os.mkdir(f'd{i}')")
        execute(files, "for i in range(10_000): open(f'd{i % 100}/{i}', 'w').write(str(i))")
        for number in range(1, 10_001):
            turn(long)
            if number == 1000:
                long.fork("short").close()
            if number == 2000:
                new, raw, late, crowded = medians(
                    100,
                    lambda: turn(fresh),
                    lambda: timed(lambda: peer("x = 1")),
                    lambda: turn(long),
                    lambda: turn(files),
                )
    report("A durable `execute`, to a raw round trip", new, raw, "ms", 5)
    report("The same after 2,000 turns, to a new session", late, new, "ms", 1.5)
    report("The same with 10,000 files, to a new session", crowded, new, "ms", 4)
    for measure, unit in (("time", "ms"), ("memory", "MB")):
        opens = [
            lambda name=name, measure=measure: float(first_line(OPEN, notebook, name, measure)[0])
            for name in ("long", "short")
        ]
        report(f"Opening 10,000 turns, to 1,000: {measure}", *medians(5, *opens), unit, 12)


def main() -> None:
    heading("Sessions")
    with tempfile.TemporaryDirectory() as folder:
        starting(Path(folder, "start.ipynb"))
        turns(Path(folder, "turns.ipynb"))


if __name__ == "__main__":
    main()
