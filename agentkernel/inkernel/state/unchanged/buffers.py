"""What the kernel remembers of its large buffers from pass to pass, by their addresses.

It keeps no buffer alive. What it knows is true of the memory, whichever object has that now.
"""

import bisect
import itertools
from dataclasses import dataclass

from .cutting import Layout, Layouts
from .writes import Span, Writes, whole_pages

# A smaller buffer is hashed about as soon as it is asked after.
_LEAST_WATCHED = 8 * 2**20
# A buffer's address and size.
Key = tuple[int, int]


@dataclass
class Known:
    layout: Layout
    position: int
    # The memory that was written since `layout` was true. None if that may be any of it.
    written: list[Span] | None = None
    # Whether most of it had changed when it was last read. To watch it would slow the next cell.
    is_restless: bool = False

    def suspects(self, key: Key) -> list[int]:
        """The indexes of the pieces that may have changed."""
        if self.written is None:
            return list(range(len(self.layout)))
        start, size = key
        first, last = whole_pages(start, size)
        ends = list(itertools.accumulate((piece.length for piece in self.layout), initial=start))[
            1:
        ]
        found: set[int] = set()
        for low, high in (*self.written, (start, first), (last, start + size)):
            if (low := max(low, start)) < (high := min(high, start + size)):
                found.update(
                    range(bisect.bisect_right(ends, low), bisect.bisect_left(ends, high) + 1)
                )
        return sorted(found)


class Buffers:
    def __init__(self) -> None:
        self.known: dict[Key, Known] = {}
        self.layouts, self._next_layouts = Layouts(), Layouts()
        self._seen: set[Key] = set()
        self._is_asking = False

    def watch(self, key: Key, writes: Writes, *, begin: bool = True) -> bool:
        """Bring `written` up to now. True if the next call will know of all later writes."""
        if key[1] < _LEAST_WATCHED:
            return False
        # An answer is given only once, so one that an exception cut off is lost.
        for known in self.known.values() if self._is_asking else ():
            known.written = None
        self._is_asking, pages = True, whole_pages(*key)
        begin = begin and not (key in self.known and self.known[key].is_restless)
        written = writes.since_last_asked(pages, begin=begin)
        if written != []:
            self._spread(pages, written)
        self._is_asking = False
        return written is not None

    def remember(self, key: Key | None, known: Known, size: int) -> None:
        """With no `key` it only guides how others are cut."""
        self._next_layouts.add(known.layout, size, known.position)
        if key:
            self.known[key] = known
            self._seen.add(key)

    def assume(self, key: Key, known: Known) -> None:
        self.known[key] = known
        self.layouts.add(known.layout, key[1], known.position)

    def after_save(self, writes: Writes) -> None:
        """Forget what no variable has any more, and stop watching what changes all the time."""
        for key, known in list(self.known.items()):
            if key not in self._seen:
                del self.known[key]
            if key[1] >= _LEAST_WATCHED and (key not in self._seen or known.is_restless):
                writes.stop(whole_pages(*key))
        self.layouts, self._next_layouts, self._seen = self._next_layouts, Layouts(), set()

    def _spread(self, pages: Span, written: list[Span] | None) -> None:
        """Buffers may overlap, and each must hear of what was written to it."""
        for (start, size), known in self.known.items():
            if start < pages[1] and pages[0] < start + size and known.written is not None:
                known.written = None if written is None else known.written + written


BUFFERS = Buffers()
