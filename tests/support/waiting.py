"""Waiting for what another thread or process does."""

import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


def in_background(function, *arguments, **options):
    executor = ThreadPoolExecutor(1)
    future = executor.submit(function, *arguments, **options)
    executor.shutdown(wait=False)
    return future


def script(code, *arguments, **options):
    """Start a Python program, with its output in a pipe."""
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)


def output_of(code, *arguments, **options):
    with script(code, *arguments, **options) as program:
        printed = program.communicate(timeout=150)[0]
    assert program.returncode == 0
    return printed.strip()
