"""Cut bytes where they were cut before, even if they have moved, as after a new first row."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ..chunks import Data, name_of

HEAD = 32
# How many of a guide's next pieces are looked for, once the very next is not there.
_AHEAD = 4


class Piece(NamedTuple):
    length: int
    name: str
    # Its first bytes, by which it is looked for.
    head: bytes


Layout = list[Piece]
# From an offset and a length to those bytes. No offset lies before the piece that is being cut.
Read = Callable[[int, int], Data]
# A layout, and the index of the piece that is expected next.
_Guide = tuple[Layout, int]


def cut(
    read: Read, size: int, earlier: Sequence[Layout], usual: int, unit: int = 1
) -> Iterator[tuple[int, int, Piece | None]]:
    """Each piece's offset and length, and the `earlier` piece that it was found to be.

    New ones end at multiples of `usual` where they can, which lets a restore map them.
    """
    at, misses, guides = 0, 0, [(layout, 0) for layout in earlier]
    while at < size:
        guides = [(layout, index) for layout, index in guides if index < len(layout)]
        places = [(at, guide) for guide in guides]
        found = _first_match(read, size, usual, iter(places))
        # Data that is all new must not cost a search for each piece.
        if not found and guides and misses & (misses - 1) == 0:
            found = _first_match(read, size, usual, _further_on(read, at, guides, usual, unit))
        end = found[0] if found else min(at + usual - at % usual, size)
        for start in range(at, end, usual):
            yield start, min(usual, end - start), None
        if not found:
            at, misses, guides = end, misses + 1, [(each, index + 1) for each, index in guides]
            continue
        layout, index = found[1]
        yield end, (piece := layout[index]).length, piece
        others = [(each, i + 1) for each, i in guides if each is not layout and each[i] == piece]
        at, misses, guides = end + piece.length, 0, [(layout, index + 1), *others]


def _first_match(
    read: Read, size: int, usual: int, places: Iterator[tuple[int, _Guide]]
) -> tuple[int, _Guide] | None:
    for at, (layout, index) in places:
        length, name, head = layout[index]
        # A short last piece would put all that is added after it out of step.
        is_outgrown = index == len(layout) - 1 and length < usual and at + length < size
        fits = at + length <= size and not is_outgrown
        if fits and read(at, len(head)) == head and name_of(read(at, length)) == name:
            return at, (layout, index)
    return None


def _further_on(
    read: Read, at: int, guides: list[_Guide], usual: int, unit: int
) -> Iterator[tuple[int, _Guide]]:
    for layout, index in guides:
        if index + 1 < len(layout):
            yield at + layout[index].length, (layout, index + 1)
    window = bytes(read(at, 2 * usual + HEAD))
    for layout, first in guides:
        for index in range(first, min(first + _AHEAD, len(layout))):
            head = layout[index].head
            # Zeros and the like would be found anywhere.
            is_telling = len(head) == HEAD and head[: HEAD // 2] != head[HEAD // 2 :]
            if is_telling and (gap := window.find(head)) >= 0 and gap % unit == 0:
                yield at + gap, (layout, index)


class Layouts:
    """Those of one pass, to guide the next."""

    _MOST_ALIKE, _MOST_NEAR = 8, 3

    def __init__(self) -> None:
        self._alike: dict[tuple[int, bytes], list[Layout]] = {}
        self._by_position: dict[int, list[tuple[int, Layout]]] = {}

    def add(self, layout: Layout, size: int, position: int) -> None:
        """`position` counts the buffers of its variable."""
        self._alike.setdefault((size, layout[0].head), []).append(layout)
        self._by_position.setdefault(position, []).append((size, layout))

    def guides(self, size: int, head: bytes, position: int) -> list[Layout]:
        alike = self._alike.get((size, head), [])[-self._MOST_ALIKE :]
        near = [
            each for each in self._by_position.get(position, ()) if size / 2 < each[0] < size * 2
        ]
        near.sort(key=lambda each: abs(each[0] - size))
        others = (layout for _, layout in near[: self._MOST_NEAR])
        return list({id(layout): layout for layout in (*alike, *others)}.values())
