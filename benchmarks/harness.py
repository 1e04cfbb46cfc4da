"""What the benchmarks share: a stock kernel as the peer, timing, and the table of results."""

import os
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jupyter_client.manager import start_new_kernel

# Linux keeps a process's peak memory, and starts it anew on this write.
RESET_PEAK = "open('/proc/self/clear_refs', 'w').write('5')"
MEMORY = "int(open('/proc/self/status').read().split('{}:')[1].split()[0]) * 1024"
_DUMP = """
import os, {0}
_hidden = get_ipython().user_ns_hidden
_all = {{{{k: v for k, v in list(globals().items()) if k[0] != '_' and k not in _hidden}}}}
with open({{path!r}}, 'wb') as _file:
    {0}.dump(_all, _file, protocol=5); _file.flush(); os.fsync(_file.fileno())
del _all
"""
# Cells that write all variables to `path`, durably. The first is the faster.
DUMPS = {library: _DUMP.format(library) for library in ("cloudpickle", "dill")}


def stored(folder: Path) -> int:
    """Bytes in the store, where a file with several links counts once."""
    stats = (path.lstat() for path in folder.rglob("*") if "work" not in path.parts)
    return sum({stat.st_ino: stat.st_size for stat in stats}.values())


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def medians(rounds: int, *measures: Callable[[], float]) -> list[float]:
    """Take turns, so that a change in the machine's load falls on every side alike."""
    samples = [[measure() for measure in measures] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


@contextmanager
def stock_kernel() -> Iterator[Callable[[str], None]]:
    """Yields the function that runs a cell, and waits for its reply and its outputs."""
    manager, client = start_new_kernel(stderr=subprocess.DEVNULL)

    def run(code: str) -> None:
        reply = client.execute_interactive(code, output_hook=lambda message: None)["content"]
        if reply["status"] != "ok":
            raise RuntimeError(f"{reply['ename']}: {reply['evalue']}")

    try:
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


@contextmanager
def slow_model(seconds: float) -> Iterator[str]:
    """Yields the address of `benchmarks.model`."""
    command = [sys.executable, "-m", "benchmarks.model", str(seconds)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as model:
        assert model.stdout
        yield model.stdout.readline().strip()


def stock_start(code: str = "x = 1") -> float:
    """Seconds from nothing to a stock kernel's first result."""
    started = time.perf_counter()
    with stock_kernel() as run:
        run(code)
        return time.perf_counter() - started


def first_line(program: str, *arguments: object) -> tuple[str, float]:
    started = time.perf_counter()
    command = [sys.executable, "-c", program, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        line, seconds = process.stdout.readline(), time.perf_counter() - started
    if process.returncode or not line:
        raise RuntimeError("The measured program failed.")
    return line, seconds


def execute(session: Any, code: str) -> Any:
    turn = session.execute(code)
    if turn.status != "ok":
        raise RuntimeError(turn.error)
    return turn


def heading(title: str) -> None:
    machine = f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
    print(f"\n{title} ({machine})\n\n| | Ours | Peer | Ratio | Target | |\n|{' --- |' * 6}")


def report(what: str, ours: float, peer: float, unit: str, at_most: float) -> None:
    """One row. A target of "15 times faster" is `at_most=1 / 15`."""
    scale = {"ms": 1e3, "kB": 1e-3, "MB": 1e-6}[unit]
    verdict = "met" if ours / peer <= at_most else "**missed**"
    figures = [
        f"{value * scale:,.{1 if value * scale < 100 else 0}f} {unit}" for value in (ours, peer)
    ]
    cells = [what, *figures, f"{ours / peer:.3g}", f"{at_most:.3g}", verdict]
    print("| " + " | ".join(cells) + " |", flush=True)
