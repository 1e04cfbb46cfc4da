"""The addresses of a list's items, read without touching the items.

While the items are kept alive, the same addresses mean the very same objects.
"""

import ctypes
import functools
import operator
import struct
import sys
from typing import Any

WIDTH = struct.calcsize("P")
# In CPython a list ends with the pointer to its items, and the room that it has for them.
_ITEMS_AT = list.__basicsize__ - 2 * WIDTH


def addresses(items: list[Any], start: int = 0, stop: int = sys.maxsize) -> bytes:
    pointer: Any = ctypes.POINTER(ctypes.c_char).from_address(id(items) + _ITEMS_AT)
    # No bytecode runs between taking the length and reading, so no thread can shrink the list.
    ends = map(operator.mul, map(min, map(len, [items]), [stop]), [WIDTH])
    read: bytes = next(map(pointer.__getitem__, map(slice, [start * WIDTH], ends)))
    return read


@functools.cache
def are_readable() -> bool:
    if sys.implementation.name != "cpython" or "t" in getattr(sys, "abiflags", ""):
        return False
    probe = [object(), object()]
    return addresses(probe) == struct.pack("2P", *map(id, probe))
