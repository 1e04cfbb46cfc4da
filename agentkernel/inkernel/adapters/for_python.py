"""The interpreter and the standard library."""

import gc
import os
import signal
import sys
import time
from typing import Any

from ..outside.origins import wraps_users
from ..state.reducers.handles import CSV_DIALECT
from . import Adapter, Values
from .kinds import functions, table

_DECIMAL = ("prec", "rounding", "Emin", "Emax", "capitals", "clamp")
_SIGNALS = [each for each in signal.Signals if each.name[3:] in ("ALRM", "TERM", "USR1", "USR2")]


def _umask(_: Any) -> int:
    os.umask(mask := os.umask(0o077))
    return mask


def _set_filters(warnings: Any, filters: list[Any]) -> None:
    warnings.resetwarnings()
    warnings.filters.extend(filters)


def _read_decimal() -> Values:
    context = sys.modules["decimal"].getcontext()
    traps = tuple(kind.__name__ for kind, is_on in context.traps.items() if is_on)
    return {name: getattr(context, name) for name in _DECIMAL} | {"traps": traps}


def _write_decimal(values: Values) -> None:
    context = sys.modules["decimal"].getcontext()
    for name, value in values.items():
        if name == "traps":
            value = {kind: kind.__name__ in values[name] for kind in context.traps}
        setattr(context, name, value)


def _read_dialects() -> Values:
    csv = sys.modules["csv"]
    return {
        dialect: tuple((n, getattr(csv.get_dialect(dialect), n)) for n in CSV_DIALECT)
        for dialect in csv.list_dialects()
    }


def _write_dialects(values: Values) -> None:
    for name, options in values.items():
        if options is None:
            sys.modules["csv"].unregister_dialect(name)
        else:
            sys.modules["csv"].register_dialect(name, **dict(options))


def _read_handlers() -> Values:
    handlers = {each.name: sys.modules["_signal"].getsignal(each) for each in _SIGNALS}
    return {name: each for name, each in handlers.items() if callable(each) and wraps_users(each)}


def _write_handlers(values: Values) -> None:
    for name, handler in values.items():
        signal.signal(signal.Signals[name], handler or signal.SIG_DFL)


def _read_reducers() -> Values:
    reducers = sys.modules["copyreg"].dispatch_table
    return {kind: reduce for kind, reduce in reducers.items() if _is_from_a_cell(reduce)}


def _is_from_a_cell(function: Any) -> bool:
    return getattr(function, "__module__", None) == "__main__"


ADAPTERS = [
    functions(
        "interpreter settings",
        "sys",
        recursion=(lambda _: sys.getrecursionlimit(), lambda _, n: sys.setrecursionlimit(n)),
        digits=(lambda _: sys.get_int_max_str_digits(), lambda _, n: sys.set_int_max_str_digits(n)),
        switch=(lambda _: sys.getswitchinterval(), lambda _, n: sys.setswitchinterval(n)),
        collecting=(lambda _: gc.isenabled(), lambda _, on: gc.enable() if on else gc.disable()),
        thresholds=(lambda _: gc.get_threshold(), lambda _, each: gc.set_threshold(*each)),
        arguments=(lambda _: list(sys.argv), lambda _, v: sys.argv.__setitem__(slice(None), v)),
        umask=(_umask, lambda _, mask: os.umask(mask)),
        # The zone itself is in the environment, which is restored first.
        zone=(lambda _: time.tzname, lambda _, __: time.tzset()),
    ),
    Adapter("signal handlers", "sys", _read_handlers, _write_handlers),
    functions("warnings settings", "warnings", filters=(lambda m: list(m.filters), _set_filters)),
    Adapter("decimal context", "decimal", _read_decimal, _write_decimal, rewinds=True),
    functions(
        "locale",
        "locale",
        all=(lambda m: m.setlocale(m.LC_ALL), lambda m, name: m.setlocale(m.LC_ALL, name)),
    ),
    functions(
        "csv settings",
        "csv",
        limit=(lambda m: m.field_size_limit(), lambda m, size: m.field_size_limit(size)),
    ),
    Adapter("csv dialects", "csv", _read_dialects, _write_dialects),
    functions(
        "socket settings",
        "socket",
        timeout=(lambda m: m.getdefaulttimeout(), lambda m, s: m.setdefaulttimeout(s)),
    ),
    functions(
        "calendar settings",
        "calendar",
        first=(lambda m: int(m.firstweekday()), lambda m, day: m.setfirstweekday(day)),
    ),
    table("pickle reducers", "copyreg", "dispatch_table")._replace(read=_read_reducers),
    functions(
        "multiprocessing settings",
        "multiprocessing.context",
        start=(
            lambda m: m._default_context.get_start_method(allow_none=True),
            lambda m, method: m._default_context.set_start_method(method, force=True),
        ),
    ),
    Adapter(
        "nested event loop",
        "nest_asyncio",
        lambda: {"applied": hasattr(sys.modules["asyncio"], "_nest_patched")},
        lambda _: sys.modules["nest_asyncio"].apply(),
    ),
]
