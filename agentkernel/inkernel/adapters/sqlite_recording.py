"""sqlite3's connections do not tell how they were set up, so these subclasses note it."""

import functools
import itertools
import sqlite3
import sys
from collections import deque
from collections.abc import Callable
from typing import Any

BaseConnection = sqlite3.Connection
BaseCursor = sqlite3.Cursor

_ARGUMENTS = (
    *("database", "timeout", "detect_types", "isolation_level", "check_same_thread"),
    *("factory", "cached_statements", "uri"),
)
# Each has the number of leading arguments that tell one call's subject from another's.
_SETUP = {"create_function": 2, "create_aggregate": 2, "create_window_function": 2}
_SETUP |= {"create_collation": 1, "setlimit": 1, "setconfig": 1, "load_extension": 1}
_SETUP |= {"enable_load_extension": 0, "set_authorizer": 0, "set_progress_handler": 0}
_SETUP |= {"set_trace_callback": 0}


class Cursor(BaseCursor):
    __module__ = "sqlite3"
    # Rows that a save took out to look at, and the counts of a cursor that was restored.
    __slots__ = ("_counts", "_rows")
    _rows: deque[Any]
    _counts: tuple[int, int | None]


class HoldingCursor(Cursor):
    """What a cursor is until its next statement, once rows have been taken out of it."""

    __module__, __qualname__, __slots__ = "sqlite3", "Cursor", ()

    def __next__(self) -> Any:
        if not self._rows:
            return super().__next__()
        make: Any = self.row_factory
        return make(self, self._rows.popleft()) if make else self._rows.popleft()

    def fetchone(self) -> Any:
        return next(self, None)

    def fetchmany(self, size: int | None = None) -> list[Any]:
        return list(itertools.islice(self, self.arraysize if size is None else size))

    def fetchall(self) -> list[Any]:
        return list(self)

    @property
    def rowcount(self) -> int:
        return self._counts[0]

    @property
    def lastrowid(self) -> int | None:
        return self._counts[1]


class Connection(BaseConnection):
    __module__ = "sqlite3"
    __slots__ = ("_arguments", "_setup", "_was_named")

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._arguments = dict(zip(_ARGUMENTS, args, strict=False)) | options
        # Whether the user has heard that the open transaction cannot be rolled back.
        self._was_named = False
        self._setup: dict[Any, tuple[str, tuple[Any, ...], dict[str, Any]]] = {}

    def cursor(self, factory: Any = Cursor) -> Any:
        return super().cursor(factory)

    def execute(self, sql: str, parameters: Any = (), /) -> Any:
        return super().cursor(Cursor).execute(sql, parameters)

    def executemany(self, sql: str, parameters: Any, /) -> Any:
        return super().cursor(Cursor).executemany(sql, parameters)

    def executescript(self, script: str, /) -> Any:
        return super().cursor(Cursor).executescript(script)


def _noting(name: str, subject: int) -> Callable[..., Any]:
    @functools.wraps(method := getattr(BaseConnection, name))
    def call_and_note(self: Connection, *args: Any, **options: Any) -> Any:
        result = method(self, *args, **options)
        self._setup[name, args[:subject], options.get("name")] = name, args, options
        return result

    return call_and_note


def _letting_go(name: str) -> Callable[..., Any]:
    def let_go_and_call(self: Any, *args: Any) -> Any:
        self._rows.clear()
        self.__class__ = Cursor
        return getattr(self, name)(*args)

    return let_go_and_call


def install() -> None:
    for name, subject in _SETUP.items():
        if hasattr(BaseConnection, name):
            setattr(Connection, name, _noting(name, subject))
    for name in ("execute", "executemany", "executescript", "close"):
        setattr(HoldingCursor, name, _letting_go(name))
    HoldingCursor.__name__ = "Cursor"

    @functools.wraps(original := sqlite3.connect)
    def connect(*args: Any, **options: Any) -> Any:
        has_factory = len(args) > _ARGUMENTS.index("factory")
        return original(*args, **(options if has_factory else {"factory": Connection} | options))

    connect.__module__ = "sqlite3"
    for module in (sqlite3, sys.modules["sqlite3.dbapi2"]):
        vars(module).update(connect=connect, Connection=Connection, Cursor=Cursor)
