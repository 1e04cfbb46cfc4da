"""Descriptions with their nulls: for each checkpoint, and for the model after each step."""

import math
from dataclasses import dataclass, field
from typing import Any

from ..describe import describe, session_variables
from ..state.chunks import Record
from ..state.collector import Collector
from .nulls import Locate, NullCounter, kind_of

# After a step, this many cells are read even of tables that the step does not seem to touch.
_CELLS_READ_ANYWAY = 8_000_000


@dataclass
class _Known:
    """Of a variable, as it was last counted."""

    identity: int
    description: Record
    # Its pickle, if a save counted it. Its pages then have the names of that one's chunks.
    pickled: Record | None = None
    pages: dict[int, int] = field(default_factory=dict)


_known: dict[str, _Known] = {}


def with_nulls(records: dict[str, Record], locate: Locate) -> dict[str, Record]:
    """A save's records of the variables. Call it while their buffers are as they were saved."""
    counted = {}
    for name, value in _tables().items():
        if not (record := records.get(name)):
            continue
        known, description = _known.get(name), record["description"]
        pages = known.pages if known else {}
        if known and known.pickled and known.pickled == record["value"]:
            description = known.description
        elif "nulls" not in description:  # Else it is the stored record of an unchanged value.
            counter = NullCounter(pages, locate)
            description, pages = _described(description, counter.nulls_of(value)), counter.pages
        _known[name] = _Known(id(value), description, record["value"], pages)
        counted[name] = record | {"description": description}
    return records | counted


def after_step(words: list[str]) -> dict[str, Record]:
    """Every table's description. `words` are those of the step's code.

    A large table that is neither named, new nor reshaped has the nulls of the last save.
    """
    found, room = {}, _CELLS_READ_ANYWAY
    locate = Collector(set()).locate_unread
    for name, value in sorted(_tables().items(), key=lambda each: math.prod(each[1].shape)):
        known, now = _known.get(name), describe(value)
        room -= math.prod(value.shape)
        is_as_known = (
            known and known.identity == id(value) and now.items() <= known.description.items()
        )
        if known and is_as_known and room < 0 and name not in words:
            found[name] = known.description
        else:
            counter = NullCounter(known.pages if known else {}, locate)
            found[name] = _described(now, counter.nulls_of(value))
            _known[name] = _Known(id(value), found[name], None, known.pages if known else {})
    return found


def _described(description: Record, nulls: dict[str, int] | None) -> Record:
    return description if nulls is None else description | {"nulls": nulls}


def _tables() -> dict[str, Any]:
    variables = session_variables()
    tables = {name: value for name, value in variables.items() if kind_of(value)}
    for name in _known.keys() - tables.keys():
        del _known[name]
    return tables
