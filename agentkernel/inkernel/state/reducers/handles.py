"""Files, connections, threads and processes: none is started, or opened for writing, again.

One that is closed or has ended holds nothing. It comes back so, and is not worth a warning.
"""

import gc
import io
import os
import re
import stat
import sys
import threading
from contextlib import suppress
from typing import Any

from ...outside.origins import globals_of, is_users
from .. import rebuild
from .base import SCALARS, BasePickler, Call, Reducers, UnsaveableError, filled

SOUNDS_LIVE = re.compile("Connection|Cursor|Socket|Client|Browser|Driver|mmap")
_PLAIN_FILES = (
    io.TextIOWrapper,
    io.BufferedReader,
    io.BufferedWriter,
    io.BufferedRandom,
    io.FileIO,
)
_WORTH_KEEPING = ("name", "filename", "mode", "line_num", "exitcode", "rowcount", "lastrowid")
CSV_DIALECT = (
    *("delimiter", "doublequote", "escapechar", "lineterminator", "quotechar", "quoting"),
    *("skipinitialspace", "strict"),
)


def is_closed(value: Any) -> bool:
    """Libraries say so in a few ways. What does not say is taken to be open.

    So is an object of the user's own class, whose attributes are data.
    """
    package = ""
    try:
        package = type(value).__module__.partition(".")[0]
        if package == "sqlite3":
            return bool(getattr(value, "connection", value).total_changes < 0)
        if package == "psycopg2":
            return bool(value.closed)
        if package == "h5py":
            return not value.id.valid
        if not hasattr(type(value), "close") or is_users(globals_of(value)):
            return False
        closed = any(getattr(value, name, None) is True for name in ("closed", "_closed"))
        return closed or getattr(value, "is_open", None) is False
    except Exception as error:
        return package == "sqlite3" and "closed" in str(error)


def as_closed(value: Any) -> Any:
    own = getattr(value, "__dict__", {})
    attributes = {name: content for name, content in own.items() if not name.startswith("_")}
    for name in _WORTH_KEEPING:
        with suppress(Exception):
            attributes[name] = getattr(value, name)
    plain = {name: content for name, content in attributes.items() if type(content) in SCALARS}
    return filled(rebuild.Closed, (type(value).__name__,), rebuild.set_dict, plain)


class Closing:
    """Is pickled as the stand-in for a closed object that cannot be pickled itself."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def __reduce__(self) -> Any:
        return as_closed(self._value)


def unless_closed(_: BasePickler, value: Any) -> Any:
    return as_closed(value) if is_closed(value) else NotImplemented


def _refusal(value: Any, *, live: bool = True) -> UnsaveableError:
    return UnsaveableError.of_class(type(value), live)


def _file(_: BasePickler, file: Any) -> Any:
    """Reopening a file could empty it, and a copy in memory would only pass for it."""
    for name in ("stdout", "stderr", "stdin"):
        if file is getattr(sys, name):
            return rebuild.member, ("sys", name)
    if not file.closed:
        if isinstance(file, io.BytesIO | io.StringIO):
            return NotImplemented
        if path := _path_being_read(file):
            return rebuild.file_being_read, (path, file.name, os.path.getsize(path), file.tell())
        raise UnsaveableError("an open file cannot be saved", live=True)
    if type(file) in _PLAIN_FILES and type(getattr(file, "mode", None)) is str:
        with suppress(AttributeError):
            return rebuild.closed_file, (file.name, file.mode, type(file) is io.FileIO)
    return as_closed(file)


def _path_being_read(file: Any) -> str | None:
    """Reading bytes harms nothing. Archives, workbooks and images hold such a file."""
    with suppress(OSError, TypeError, AttributeError):
        status = os.fstat(file.fileno())
        is_reader = type(file) is io.BufferedReader and stat.S_ISREG(status.st_mode)
        if is_reader and os.path.samestat(status, os.stat(os.fspath(file.name))):
            return os.fsdecode(os.path.abspath(file.name))
    return None


def _csv(_: BasePickler, value: Any) -> Any:
    """A reader holds its lines, and a writer holds its file's `write`."""
    held = (each for each in gc.get_referents(value) if each is not value.dialect)
    source = next(each for each in held if not isinstance(each, type | list))
    file = getattr(source, "__self__", source)
    if is_closed(file):
        return as_closed(value)
    if getattr(value, "line_num", 0):
        raise _refusal(value, live=False)
    options = {name: getattr(value.dialect, name) for name in CSV_DIALECT}
    return rebuild.call, (Call(rebuild.member, "csv", type(value).__name__), (file,), options)


def _thread(_: BasePickler, thread: Any) -> Any:
    if thread.is_alive() or thread.ident is None:
        raise _refusal(thread, live=thread.is_alive())
    usual = vars(threading.Thread(name="blank")).keys() - {"_name", "_daemonic"}
    own = {name: content for name, content in vars(thread).items() if name not in usual}
    return filled(rebuild.ended_thread, (type(thread),), rebuild.set_dict, own)


def _child(_: BasePickler, child: Any) -> Any:
    if child.poll() is None:
        raise _refusal(child)
    return NotImplemented


def _future(_: BasePickler, future: Any) -> Any:
    if not future.done():
        raise _refusal(future)
    return NotImplemented


def _task(_: BasePickler, task: Any) -> Any:
    raise _refusal(task, live=not task.done())


def _service(_: BasePickler, value: Any) -> Any:
    if not _has_ended(value):
        raise _refusal(value)
    return as_closed(value)


def _thread_pool(pickler: BasePickler, pool: Any) -> Any:
    """With no work waiting it is as good as a new one. A thread that is at work is named itself."""
    if _has_ended(pool) or type(pool).__name__ != "ThreadPoolExecutor":
        return _service(pickler, pool)
    # From Python 3.14 the initializer is kept in a worker's context.
    context = getattr(pool, "_create_worker_context", lambda: None)()
    initializer = getattr(pool, "_initializer", None) or getattr(context, "initializer", None)
    if initializer or not pool._work_queue.empty():
        raise _refusal(pool)
    return type(pool), (pool._max_workers, pool._thread_name_prefix)


def _has_ended(value: Any) -> bool:
    if hasattr(value, "is_alive"):
        return is_closed(value) or value.exitcode is not None
    if hasattr(value, "fileno"):
        return bool(value.fileno() < 0)
    was_shut_down = getattr(value, "_shutdown", False) or getattr(value, "_shutdown_thread", False)
    return bool(was_shut_down) or getattr(value, "_state", "RUN") != "RUN"


def _lock(_: BasePickler, lock: Any) -> Any:
    if not repr(lock).startswith("<unlocked"):
        raise UnsaveableError("a lock that is held cannot be saved")
    name = "RLock" if hasattr(lock, "_is_owned") else "Lock"
    return rebuild.call, (Call(rebuild.member, "threading", name), (), {})


def _generator(_: BasePickler, generator: Any) -> Any:
    return NotImplemented if generator.gi_frame else (rebuild.spent_generator, ())


def _shell(_: BasePickler, __: Any) -> Any:
    return rebuild.call, (Call(rebuild.member, "IPython", "get_ipython"), (), {})


REDUCERS: Reducers = {
    ("_io", "_IOBase"): _file,
    ("_csv", "reader"): _csv,
    ("_csv", "writer"): _csv,
    ("_thread", "lock"): _lock,
    ("_thread", "RLock"): _lock,
    ("builtins", "generator"): _generator,
    ("threading", "Thread"): _thread,
    ("subprocess", "Popen"): _child,
    ("concurrent", "Future"): _future,
    ("_asyncio", "Task"): _task,
    ("_socket", "socket"): _service,
    ("multiprocessing", "BaseProcess"): _service,
    ("multiprocessing", "Pool"): _service,
    ("concurrent", "ThreadPoolExecutor"): _thread_pool,
    ("concurrent", "Executor"): _service,
    ("socketserver", "BaseServer"): _service,
    ("IPython", "InteractiveShell"): _shell,
}
