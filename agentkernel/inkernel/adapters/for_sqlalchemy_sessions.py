"""SQLAlchemy's sessions and connections, each opened again on its saved engine.

A session's own pickle comes back with its instances detached, and commits none of their changes.
"""

import importlib
from typing import Any

from ..state import rebuild
from ..state.reducers import UnsaveableError

_OPTIONS = (
    *("bind", "autoflush", "expire_on_commit", "autobegin", "twophase", "info"),
    *("enable_baked_queries", "join_transaction_mode", "execution_options"),
)


def reduce_session(_: Any, session: Any) -> Any:
    if _has_written(session):
        raise UnsaveableError("it has flushed changes that are not committed", live=True)
    plain = importlib.import_module("sqlalchemy.orm").Session()
    names = (name for name in _OPTIONS if hasattr(session, name))
    options = {name: getattr(session, name) for name in names}
    options["binds"] = vars(session).get("_Session__binds") or getattr(session, "binds", None)
    options["query_cls"] = session._query_cls
    usual = vars(plain).keys() | dir(plain)
    own = {name: value for name, value in vars(session).items() if name not in usual}
    instances = [*session.identity_map.values(), *session.new]
    recipe = type(session), options, session.in_transaction(), instances, list(session.deleted)
    arguments = "sqlalchemy_sessions", "session", *recipe
    return rebuild.reopened, arguments, own or None, None, None, rebuild.set_dict


def _has_written(session: Any) -> bool:
    if not (transaction := session.get_transaction()):
        return False
    drivers = (each[0].connection.driver_connection for each in transaction._connections.values())
    is_writing = any(getattr(driver, "in_transaction", False) for driver in drivers)
    return is_writing or session.in_nested_transaction()


def reduce_connection(_: Any, connection: Any) -> Any:
    """One to a file is its attributes. In memory, it has to share its engine's one database."""
    pool = type(connection.engine.pool).__name__
    if connection.closed or pool not in ("SingletonThreadPool", "StaticPool"):
        return NotImplemented
    options = dict(connection.get_execution_options())
    recipe = connection.engine, options, connection.in_transaction()
    return rebuild.reopened, ("sqlalchemy_sessions", "connection", *recipe)


def reopen(what: str, *arguments: Any) -> Any:
    makers: dict[str, Any] = {"session": _session, "connection": _connection}
    return makers[what](*arguments)


def _session(
    kind: Any, options: dict[str, Any], has_begun: bool, instances: list[Any], deleted: list[Any]
) -> Any:
    session = kind.__new__(kind)
    importlib.import_module("sqlalchemy.orm").Session.__init__(session, **options)
    if has_begun:
        session.begin()
    # `add` and `delete` would cascade, to instances that were left out on purpose.
    state_of = importlib.import_module("sqlalchemy").inspect
    for instance in instances:
        session._save_or_update_impl(state_of(instance))
    for instance in deleted:
        session._delete_impl(state_of(instance), instance, head=False)
    return session


def _connection(engine: Any, options: dict[str, Any], has_begun: bool) -> Any:
    connection = engine.connect().execution_options(**options)
    if has_begun:
        connection.begin()
    return connection
