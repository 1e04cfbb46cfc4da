"""IPython's `_`. It is seldom read, so it is saved only where that costs little."""

import builtins
import inspect
import math
from contextlib import suppress
from typing import Any

from .. import runtime
from ..describe import session_variables
from ..state.reducers.base import SameAs, is_data, is_value, lineage
from .entries import Entries, Entry

NAME = "the last result"
_MOST_ITEMS = 10_000
_LONGEST_TEXT = 100_000


def keep(result: Any) -> None:
    """As `_`, unless a cell or `gettext` has taken that name."""
    shell = runtime.shell()
    ours = shell.user_ns_hidden.get("_")
    if shell.user_ns.get("_", ours) is ours and not hasattr(builtins, "_"):
        shell.user_ns["_"] = shell.user_ns_hidden["_"] = result


def forget() -> None:
    runtime.shell().user_ns.pop("_", None)
    runtime.shell().user_ns_hidden.pop("_", None)


def put(value: Any, is_result: bool) -> None:
    runtime.shell().user_ns["_"] = value
    if is_result:
        runtime.shell().user_ns_hidden["_"] = value


def entries() -> Entries:
    names, hidden = runtime.shell().user_ns, runtime.shell().user_ns_hidden
    if (value := names.get("_")) is None:
        return {}
    holders = (name for name, held in session_variables().items() if held is value)
    holder, is_result = min(holders, default=None), value is hidden.get("_")
    with suppress(Exception):  # A lazy frame has no shape.
        if holder or _is_small_data(value) or (not is_result and inspect.isroutine(value)):
            content = SameAs(holder) if holder else value, is_result
            return {NAME: Entry("result", ("_",), content, dispensable=True)}
    return {}


def _is_small_data(result: Any) -> bool:
    """Not a figure or a model, say, which may hold all of the data that went into it."""
    rest, count = [result], 1
    while rest:
        kind = type(value := rest.pop())
        if kind in (list, tuple, set, frozenset, dict):
            if (count := count + len(value)) <= _MOST_ITEMS:
                rest += [*value, *value.values()] if kind is dict else value
        elif is_data(kind):
            count += math.prod(value.shape)
            # An array of objects often holds a figure's axes, and a graph would be named as lost.
            has_objects = ("numpy", "ndarray") in lineage(kind) and value.dtype.hasobject
            if has_objects or getattr(value, "grad_fn", None) is not None:
                return False
        elif not (is_value(kind) or ("sympy", "Basic") in lineage(kind)):
            return False
        if count > _MOST_ITEMS or (kind in (str, bytes) and len(value) > _LONGEST_TEXT):
            return False
    return True
