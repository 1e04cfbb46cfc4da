"""The host's calls to a kernel that it has started only to compare two versions of a variable."""

import importlib.util
from typing import Any

from .. import runtime

_held: list[Any] = []


def hold(name: str) -> None:
    """Set a version aside, before the next is restored. The new one comes first."""
    _held.append(runtime.current().namespace.pop(name))


def compare(key: list[str]) -> dict[str, Any]:
    if not importlib.util.find_spec("numpy"):
        return {"refusal": "That takes numpy. Install it in the notebook's environment."}
    from .comparing import compared

    return compared(_held[1], _held[0], key)
