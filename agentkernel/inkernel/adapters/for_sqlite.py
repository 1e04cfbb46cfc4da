"""SQLite's connections and cursors. A file is opened again, and what is in memory is copied."""

import functools
import os
import pickle
import sqlite3
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any
from urllib.parse import quote

from ..describe import in_bytes
from ..state import rebuild
from ..state.reducers import UnsaveableError
from . import Adapter, notes
from .kinds import table
from .sqlite_copying import copy_into, opened_image, quoted
from .sqlite_recording import BaseConnection, BaseCursor, Connection, Cursor, HoldingCursor, install

_PRAGMAS = (
    *("foreign_keys", "recursive_triggers", "ignore_check_constraints", "cache_size"),
    *("legacy_alter_table", "synchronous", "journal_mode", "query_only"),
)
_ATTRIBUTES = ("isolation_level", "row_factory", "text_factory")
_MOST_UNREAD_ROWS = 10_000
_HOOKS = ("set_trace_callback", "set_authorizer")
_NO_ROLLBACK = (
    "An SQLite database in memory has all its rows back, but a rollback will no longer take back "
    "those that were not committed."
)

_Ask = Callable[[str], list[Any]]


def reduce_connection(pickler: Any, connection: Any) -> Any:
    if not isinstance(connection, Connection):
        raise UnsaveableError("a Connection object cannot be saved", live=True)
    attributes = getattr(connection, "__dict__", None) or None
    if _is_closed(connection):
        recipe = None
    else:
        try:
            with _asking(connection) as ask:
                recipe = _recipe(connection, ask, pickler.shared.limit)
        except sqlite3.Error as error:
            raise UnsaveableError(f"its database could not be read: {error}", True) from error
        # The pickle that ends a restore must equal no later one, or the stored one would stay.
        recipe["was named"] = connection._was_named and not pickler.shared.watchdog.loading
        recipe["attributes"] = {name: getattr(connection, name) for name in _ATTRIBUTES}
    arguments = "sqlite", "connection", type(connection), recipe
    return rebuild.reopened, arguments, attributes, None, None, rebuild.set_dict


def reduce_cursor(_: Any, cursor: Any) -> Any:
    if type(cursor) not in (Cursor, HoldingCursor):
        raise UnsaveableError(f"a {type(cursor).__name__} object cannot be saved", live=True)
    make, cursor.row_factory = cursor.row_factory, None
    try:
        held = cursor._rows if type(cursor) is HoldingCursor else deque()
        # The only way to see what is unread is to read it. The cursor then serves it from `held`.
        held += BaseCursor.fetchmany(cursor, max(_MOST_UNREAD_ROWS + 1 - len(held), 1))
    except sqlite3.ProgrammingError:  # It or its connection is closed.
        return rebuild.reopened, ("sqlite", "cursor", None, None)
    finally:
        cursor.row_factory = make
    counts = cursor.rowcount, cursor.lastrowid
    if held:
        cursor._rows, cursor._counts, cursor.__class__ = held, counts, HoldingCursor
    if len(held) > _MOST_UNREAD_ROWS:
        raise UnsaveableError(f"it has over {_MOST_UNREAD_ROWS:,} unread rows", live=True)
    columns = [column[0] for column in cursor.description or ()]
    state = columns, list(held), counts, cursor.arraysize, make
    return rebuild.reopened, ("sqlite", "cursor", cursor.connection, state)


def reduce_row(_: Any, row: Any) -> Any:
    return rebuild.reopened, ("sqlite", "row", row.keys(), tuple(row))


def reopen(what: str, *arguments: Any) -> Any:
    makers: dict[str, Any] = {"connection": _connection, "cursor": _cursor, "row": _row}
    return makers[what](*arguments)


def _is_closed(connection: Connection) -> bool:
    try:
        return connection.total_changes < 0
    except sqlite3.ProgrammingError:
        return True


@contextmanager
def _asking(connection: Connection) -> Iterator[_Ask]:
    """Query with none of the user's callbacks, and without waiting for another's lock."""
    hooks = [call for call in connection._setup.values() if call[0] in _HOOKS]
    with closing(BaseConnection.cursor(connection)) as cursor:
        text_factory, connection.text_factory, cursor.row_factory = (
            connection.text_factory,
            str,
            None,
        )
        for name, _, _ in hooks:
            getattr(BaseConnection, name)(connection, None)
        ((patience,),) = cursor.execute("PRAGMA busy_timeout").fetchall()
        cursor.execute("PRAGMA busy_timeout = 0")
        try:
            yield lambda sql: cursor.execute(sql).fetchall()
        finally:
            cursor.execute(f"PRAGMA busy_timeout = {patience}")
            connection.text_factory = text_factory
            for name, args, options in hooks:
                getattr(BaseConnection, name)(connection, *args, **options)


def _recipe(connection: Connection, ask: _Ask, limit: float) -> dict[str, Any]:
    is_open, databases = connection.in_transaction, []
    for _, name, file in ask("PRAGMA database_list"):
        file = file if os.path.isfile(file) and os.path.isabs(file) else ""
        if file and not is_open:
            # With its log folded in, the file alone is the whole database.
            with suppress(sqlite3.Error):
                ask(f"PRAGMA {quoted(name)}.wal_checkpoint(TRUNCATE)")
        pages, size = (ask(f"PRAGMA {quoted(name)}.page_{of}")[0][0] for of in ("count", "size"))
        image = None
        if pages and (is_open or not file):
            if pages * size > limit:
                raise UnsaveableError(f"its {in_bytes(pages * size)} pass checkpoint_limit", True)
            image = pickle.PickleBuffer(connection.serialize(name=name))
        if file or image or name != "temp":
            databases.append((name, file, image))
    connection._was_named &= is_open
    given = connection._arguments
    options = {key: value for key, value in given.items() if key not in ("database", "factory")}
    return {
        "database": os.fsdecode(given["database"]),
        "options": options,
        "databases": databases,
        "pragmas": {name: ask(f"PRAGMA {name}")[0][0] for name in _PRAGMAS},
        "setup": list(connection._setup.values()),
        "in transaction": is_open,
    }


def _connection(kind: type[Connection], recipe: dict[str, Any] | None) -> Connection:
    connection = kind.__new__(kind)
    if recipe is None:
        Connection.__init__(connection, ":memory:")
        BaseConnection.close(connection)
        return connection
    database, options, file = recipe["database"], recipe["options"], recipe["databases"][0][1]
    if file:
        os.stat(file)  # Connecting would make an empty one.
        is_uri = database.startswith("file:") and options.get("uri")
        database = f"file:{quote(file)}?{database.partition('?')[2]}" if is_uri else file
    Connection.__init__(connection, database, **options)
    connection._arguments["database"] = recipe["database"]
    # With `autocommit=False`, one has begun.
    if connection.in_transaction:
        connection.execute("COMMIT")
    for name, args, more in recipe["setup"]:
        if name not in _HOOKS:
            getattr(connection, name)(*args, **more)
    _fill(connection, recipe)
    for name, args, more in recipe["setup"]:
        if name in _HOOKS:
            getattr(connection, name)(*args, **more)
    rebuild.set_attributes(
        connection, {k: v for k, v in recipe["attributes"].items() if v != getattr(connection, k)}
    )
    return connection


def _fill(connection: Connection, recipe: dict[str, Any]) -> None:
    for name, file, image in recipe["databases"]:
        if name not in ("main", "temp"):
            connection.execute(f"ATTACH ? AS {quoted(name)}", [file or ":memory:"])
        if image is not None and not file:
            with opened_image(image) as source:
                if name == "main":
                    source.backup(connection)
                else:
                    connection.execute("BEGIN")
                    copy_into(connection, name, source)
                    connection.execute("COMMIT")
    pragmas = dict(recipe["pragmas"])
    only_queries = pragmas.pop("query_only")
    for name, value in pragmas.items():
        if connection.execute(f"PRAGMA {name}").fetchall()[0][0] != value:
            connection.execute(f"PRAGMA {name} = {value}").fetchall()
    if recipe["in transaction"]:
        connection.execute("BEGIN")
        for name, file, image in recipe["databases"]:
            if image is not None and file:
                with opened_image(image) as source:
                    copy_into(connection, name, source)
            elif image is not None and name == "main":
                connection._was_named = True
                notes.extend([] if recipe.get("was named") else [_NO_ROLLBACK])
    connection.execute(f"PRAGMA query_only = {only_queries}")


def _describing(cursor: Any, columns: list[str]) -> Any:
    """Give a cursor the description of a result with these columns, and no rows."""
    if columns:
        cursor.execute(f"SELECT {', '.join(f'0 AS {quoted(name)}' for name in columns)} WHERE 0")
    return cursor


def _cursor(connection: Connection | None, state: Any) -> Cursor:
    if connection is None:
        with closing(Connection(":memory:")) as unused, closing(Cursor(unused)) as closed:
            return closed
    cursor = Cursor(connection)
    columns, rows, cursor._counts, cursor.arraysize, cursor.row_factory = state
    _describing(cursor, columns)
    cursor._rows, cursor.__class__ = deque(rows), HoldingCursor
    return cursor


def _row(columns: list[str], values: tuple[Any, ...]) -> sqlite3.Row:
    return sqlite3.Row(_describing(_scratch().cursor(), columns), values)


@functools.cache
def _scratch() -> sqlite3.Connection:
    return BaseConnection(":memory:")


def _own(name: str) -> Adapter:
    return table(f"sqlite3 {name}", "sqlite3", name)


ADAPTERS = [_own("adapters")._replace(prepare=install), _own("converters")]
