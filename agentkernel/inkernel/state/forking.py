"""Pickle and load values in a forked copy of the kernel, where a crash does no harm.

The copy lacks the kernel's threads and descriptors, and may not touch files or the network. So
whatever needs those, or takes long, is given up: only a clear failure counts against a value.
"""

import dataclasses
import errno
import faulthandler
import io
import json
import logging
import os
import select
import signal
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, NoReturn

from .. import runtime
from ..describe import describe_error
from . import rebuild
from .chunks import Data
from .collector import Collector
from .pickling import Pickler, Shared
from .reasons import reason_for
from .reducers.base import is_data
from .source import Source
from .unpickling import Unpickler

_SECONDS_EACH = 1.0
_MOST_OBJECTS = 100_000
_MOST_BYTES = 16 * 10**6
_POLL_MILLISECONDS = 50
# Tells the copy's own end from that of code which calls `os._exit`.
_OWN_EXIT = 113
_CRASHES = {"SIGSEGV": "a segmentation fault", "SIGBUS": "a bus error", "SIGABRT": "an abort"}
_FORBIDDEN = (
    *("os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.link", "os.symlink", "os.truncate"),
    *("os.chmod", "os.chown", "os.utime", "os.system", "os.exec", "os.fork", "os.kill", "shutil."),
    *("os.posix_spawn", "subprocess.", "socket.", "sqlite3.connect", "tempfile.", "webbrowser."),
)


@dataclasses.dataclass
class Outcome:
    # Where it stopped, if it did not get to "done".
    stage: Literal["pickling", "loading", "done", "given up"]
    failure: str = ""
    # By `id`: the classes in its pickle, once that is whole.
    kinds: set[int] = dataclasses.field(default_factory=set)
    hung_for: float = 0


def try_in_a_copy(shared: Shared, values: dict[str, Any]) -> dict[str, Outcome]:
    outcomes: dict[str, Outcome] = {}
    with shared.watchdog.paused(), suppress(OSError):
        while sys.platform == "linux" and (rest := [n for n in values if n not in outcomes]):
            outcomes |= _fork(shared, {name: values[name] for name in rest})
    return {name: outcomes.get(name) or Outcome("given up") for name in values}


def _fork(shared: Shared, values: dict[str, Any]) -> dict[str, Outcome]:
    """The outcomes up to that of the value which ended the copy, if one did."""
    reading, writing = os.pipe()
    with open(reading, "rb", 0) as reports:
        try:
            with warnings.catch_warnings(action="ignore"):  # About forking with threads.
                if not (child := os.fork()):
                    _be_the_copy(shared, values, writing)
        finally:
            os.close(writing)
        outcomes = {next(iter(values)): Outcome("given up")}
        try:
            is_stuck = _listen(shared, child, reports, outcomes)
        finally:
            status = end_copy(child)
    last = outcomes[next(reversed(outcomes))]
    if last.stage in ("pickling", "loading") and not (last.failure or last.hung_for):
        if is_stuck or status in (-signal.SIGKILL, _OWN_EXIT):
            last.stage = "given up"
        else:
            crash = _CRASHES.get(signal.Signals(-status).name) if status < 0 else None
            last.failure = f"would end the kernel with {crash or 'an exit'}"
            last.failure = f"loading it {last.failure}" if last.stage == "loading" else last.failure
    return outcomes


def _listen(shared: Shared, child: int, reports: io.FileIO, outcomes: dict[str, Outcome]) -> bool:
    """Fill `outcomes` until the copy has ended or is stuck. Returns whether it is stuck."""
    poll, pending, since, locked = select.poll(), b"", time.monotonic(), 0
    poll.register(reports)
    while True:
        if poll.poll(_POLL_MILLISECONDS):
            if not (data := reports.read(65536)):
                return False
            *lines, pending = (pending + data).split(b"\n")
            for name, stage, failure, kinds in map(json.loads, lines):
                outcomes[name] = Outcome(stage, failure, set(kinds))
            since, locked = time.monotonic(), 0
            continue
        last, silence = outcomes[next(reversed(outcomes))], time.monotonic() - since
        locked = locked + 1 if _waits_for_a_thread(child) else 0
        if locked > 2 or (last.stage != "pickling" and silence > 2 * _SECONDS_EACH):
            return True
        # It would have given up long ago, if a signal could reach it.
        if silence > max(shared.watchdog.patience, 2 * _SECONDS_EACH):
            last.hung_for = shared.watchdog.patience
            return True


def _waits_for_a_thread(child: int) -> bool:
    """Then the copy is stuck where the kernel would not be. What cannot be told counts as that."""
    with suppress(OSError), open(f"/proc/{child}/stat") as stat:
        if stat.read().rpartition(")")[2].split()[0] != "S":
            return False
        with open(f"/proc/{child}/wchan") as file:
            return (place := file.read()) == "0" or "futex" in place
    return True


def end_copy(child: int) -> int:
    """A process that is ending by itself keeps its own status."""
    with suppress(ChildProcessError, ProcessLookupError):
        os.kill(child, signal.SIGKILL)
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return -signal.SIGKILL


class _GivenUp(BaseException):
    pass


class _TrialPickler(Pickler):
    """Arrays and frames cross as they are: they are known to load, and some need threads to."""

    def __init__(self, shared: Shared, name: str) -> None:
        super().__init__(shared, {name})
        self.passed: list[Any] = []
        self._is_passed: dict[type, bool] = {}
        self._countdown = _MOST_OBJECTS

    def persistent_id(self, value: Any) -> Any:
        self._countdown -= 1
        if not self._countdown:
            raise _GivenUp
        if (is_passed := self._is_passed.get(kind := type(value))) is None:
            package = str(kind.__module__).partition(".")[0]
            is_own = package in ("numpy", "pandas", "polars", "torch") and is_data(kind)
            is_passed = self._is_passed[kind] = is_own or package == "pyarrow"
        if is_passed:
            self.passed.append(value)
            return len(self.passed) - 1
        if kind in (list, dict, set):
            return self.stand_in_for(value)
        return None


class _TrialUnpickler(Unpickler):
    passed: list[Any]

    def persistent_load(self, key: Any) -> Any:
        return self.passed[key] if type(key) is int else super().persistent_load(key)


@dataclasses.dataclass
class _LiveScope:
    namespace: dict[str, Any]
    begun: dict[str, Any] = dataclasses.field(default_factory=dict)

    def value_of(self, name: str) -> Any:
        return self.namespace[name]


def _be_the_copy(shared: Shared, values: dict[str, Any], pipe: int) -> NoReturn:
    try:
        refusals = isolate_copy({pipe})
        for name, value in values.items():
            for stage, failure, kinds in _attempt(shared, name, value, refusals):
                report = json.dumps([name, stage, failure, kinds])
                os.write(pipe, f"{report}\n".encode())
    finally:
        os._exit(_OWN_EXIT)


def _attempt(
    shared: Shared, name: str, value: Any, refusals: list[str]
) -> Iterator[tuple[str, str, list[int]]]:
    chunks: dict[str, memoryview] = {}

    def keep(chunk: str, data: Data) -> None:
        chunks[chunk] = memoryview(bytes(data))

    collector = Collector(set(), keep)
    own = dataclasses.replace(shared, collector=collector, limit=_MOST_BYTES, on_first=None)
    own.placeholders.disregard()
    pickler, kinds = _TrialPickler(own, name), None
    refusals.clear()
    yield "pickling", "", []
    try:
        try:
            signal.setitimer(signal.ITIMER_REAL, _SECONDS_EACH)
            pickled = pickler.pickled(value)
            yield "loading", "", (kinds := list(map(id, pickler.kinds)))
            rebuild.scope.set(_LiveScope(shared.namespace))
            unpickler = _TrialUnpickler(Source({}, chunks), shared.watchdog)
            unpickler.passed = pickler.passed
            unpickler.value_of(pickled)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    except BaseException as error:
        # A failure to pickle is left for the kernel itself to meet.
        if kinds is None or refusals or _comes_of_the_copy(error):
            yield "given up", "", []
        else:
            yield "loading", f"loading it fails with {reason_for(error)}", kinds
    else:
        yield "done", "", kinds


def _comes_of_the_copy(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.EBADF, errno.ENOTSOCK, errno.EFBIG)
    is_about_forking = isinstance(error, RuntimeError) and "fork" in describe_error(error)
    return is_about_forking or isinstance(error, _GivenUp | KeyboardInterrupt | MemoryError)


def isolate_copy(kept: set[int]) -> list[str]:
    """Returns the list in which each refusal is noted, as the code that meets it may hide it."""
    import resource

    refusals: list[str] = []

    def refuse(what: str) -> None:
        refusals.append(what)
        raise _GivenUp

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        writes = event == "open" and arguments[2] & (os.O_ACCMODE | os.O_CREAT | os.O_TRUNC)
        if (writes and arguments[0] != os.devnull) or event.startswith(_FORBIDDEN):
            refuse(event)

    faulthandler.disable()
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - {*kept, nothing}:
        os.dup2(nothing, descriptor)
    for limit in (resource.RLIMIT_CORE, resource.RLIMIT_FSIZE):
        resource.setrlimit(limit, (0, 0))
    # ipykernel would pass on what a forked process prints or displays.
    runtime.shell().kernel.session.send = lambda *_, **__: None
    for stream in (sys.stdout, sys.stderr):
        with suppress(TypeError):
            vars(stream)["write"] = len
    logging.disable()
    warnings.simplefilter("ignore")
    sys.dont_write_bytecode = True
    signal.signal(signal.SIGALRM, lambda *_: refuse("time"))
    sys.addaudithook(audit)
    return refusals
