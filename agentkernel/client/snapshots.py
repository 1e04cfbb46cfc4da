"""Choosing the parts of a snapshot."""

from collections.abc import Iterable
from typing import Any

from agentkernel.errors import InvalidInputError

PARTS = ("messages", "state", "compaction", "pending", "system")


def select(
    snapshot: dict[str, Any], preset: str | None, include: Iterable[str], exclude: Iterable[str]
) -> dict[str, Any]:
    if preset not in (None, "session"):
        raise InvalidInputError(f'There is no preset {preset!r}. Use "session", or include=[…].')
    included, excluded = _parts(include), _parts(exclude)
    wanted = (included if included and preset is None else set(PARTS)) - excluded
    return {name: part for name, part in snapshot.items() if name in wanted or name not in PARTS}


def _parts(names: Iterable[str]) -> set[str]:
    parts = {names} if isinstance(names, str) else set(names)
    if unknown := sorted(parts - set(PARTS)):
        raise InvalidInputError(f"A snapshot has no {unknown[0]!r}. It has: {', '.join(PARTS)}.")
    return parts
