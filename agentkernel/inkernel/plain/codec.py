"""What the format knows of one type."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Codec:
    """`make(*take(value))` equals `value`. `make` must be harmless whatever data it is given."""

    take: Callable[[Any], Iterable[Any]]
    make: Callable[..., Any]
    # Whether it also serves the subclasses that the same library defines.
    family: bool = False
    # In place of `take`, for parts that depend on the content alone, not on its layout.
    canonical: Callable[[Any], Iterable[Any]] | None = None


@dataclass(frozen=True)
class Raw:
    """Bytes that are stored beside the tree. `make` gets them as one writable buffer."""

    parts: Iterable[Any]
    size: int

    @staticmethod
    def of(data: Any) -> "Raw":
        return Raw([data], memoryview(data).nbytes)


class NotPlainError(Exception):
    """Its argument is the name of the type that the format has no place for."""


def type_name(kind: type) -> str:
    package = str(kind.__module__).partition(".")[0]
    return kind.__name__ if package in ("builtins", "__main__") else f"{package}.{kind.__name__}"
