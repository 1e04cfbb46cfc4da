"""State outside variables is saved as variables are, under names that no variable can have.

So it may refer to a cell's functions and share objects with variables, and each entry fails alone.
An entry's value is a tuple of its kind, its place and its content. Checkpoints store these:

| Kind | Place | Content |
| --- | --- | --- |
| "attribute" | A module's name, then attributes, or items as 1-tuples | The value there |
| "attributes" | The same | Plain values, by the names of that object's attributes |
| "deleted" | The same | None |
| "registered" | The same, of an ABC or a `singledispatch` | The arguments of each `register` |
| "settings" | An adapter's name and its module | What its `write` takes |
| "adapter" | The same | Its `read` and `write` |
| "order" | A variable's name | Its set, the items in order, and the size of its table |
| "result" | `("_",)` | Its value, and whether that is a cell's result and not assigned |
"""

import importlib
import sys
import types
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

from ..state.reducers.base import SCALARS, UnsaveableError

Place = tuple[Any, ...]


class Entry(NamedTuple):
    kind: str
    place: Place
    content: Any
    # An import makes it anew, so that it is no loss if it cannot be saved.
    dispensable: bool = False


@dataclass(frozen=True)
class Loss:
    """Stands for what cannot be saved. `mark` tells it from the next loss of the same name."""

    reason: str
    mark: object = None
    running: bool = False

    def __reduce__(self) -> NoReturn:
        raise UnsaveableError(self.reason, live=self.running)


Entries = dict[str, Entry | Loss]


def is_constant(value: Any) -> bool:
    """Whether a value can neither change nor fail to be saved."""
    return type(value) in SCALARS or (type(value) is tuple and all(map(is_constant, value)))


def name_of(place: Place) -> str:
    steps = (f"[{step[0]!r}]" if type(step) is tuple else f".{step}" for step in place[1:])
    return str(place[0]) + "".join(steps)


def walk(start: Any, steps: Place) -> Any:
    for step in steps:
        start = start[step[0]] if type(step) is tuple else getattr(start, step)
    return start


def find(place: Place) -> Any:
    return walk(sys.modules.get(place[0]) or importlib.import_module(place[0]), place[1:])


def put(place: Place, value: Any) -> None:
    owner, step = find(place[:-1]), place[-1]
    if type(step) is tuple:
        owner[step[0]] = value
    else:
        setattr(owner, step, value)


def delete(place: Place) -> None:
    if place[-1] in vars(owner := find(place[:-1])):
        delattr(owner, place[-1])


def is_module(value: Any) -> bool:
    return issubclass(type(value), types.ModuleType)


def is_class(value: Any) -> bool:
    return issubclass(type(value), type)
