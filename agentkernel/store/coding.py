"""The ways in which a pack may hold a chunk. Their numbers are stored, and never change."""

import sys
from collections.abc import Sequence

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# As it is: NEW has never been tried, and PLAIN would not shrink.
NEW, PLAIN = 0, 1
# A Zstandard frame: of the chunk; of its every eighth byte, lane by lane; or after other chunks.
PACKED, LANES, DELTA = 2, 3, 4
MOST_BASES = 8
_NAME_BYTES, _LANES = 16, 8
# A delta begins with the number of its bases, and their names.
LONGEST_HEAD = 1 + MOST_BASES * _NAME_BYTES
_WORTH_IT, _GOOD_ENOUGH = 0.9, 0.1
_LEVEL, _LEVEL_OF_LANES = 5, 3
# Every place in the bases is looked at, as the single numbers that a filter keeps of them need.
_SEARCHING: dict[int, int] = {
    zstd.CompressionParameter.strategy: zstd.Strategy.lazy2,
    zstd.CompressionParameter.hash_log: 21,
    zstd.CompressionParameter.search_log: 3,
    zstd.CompressionParameter.min_match: 7,
}


def smallest(data: bytes, bases: dict[str, bytes]) -> tuple[int, bytes]:
    """A coding, and what it makes of `data`."""
    found = {PLAIN: data}
    if bases:
        head = bytes([len(bases)]) + b"".join(map(bytes.fromhex, bases))
        prefix = _prefix([*bases.values()])
        found[DELTA] = head + zstd.compress(data, options=_SEARCHING, zstd_dict=prefix)
    if min(map(len, found.values())) > _GOOD_ENOUGH * len(data):
        found[PACKED] = zstd.compress(data, _LEVEL)
        lanes = b"".join(data[lane::_LANES] for lane in range(_LANES))
        found[LANES] = zstd.compress(lanes, _LEVEL_OF_LANES)
    best = min(found, key=lambda coding: len(found[coding]))
    if len(found[best]) >= _WORTH_IT * len(data):
        return PLAIN, data
    # The original is about to be deleted.
    again = decoded(best, found[best], len(data), [*bases.values()] if best == DELTA else [])
    return (best, found[best]) if again == data else (PLAIN, data)


def bases_in(head: bytes) -> list[str]:
    count = min(head[0], MOST_BASES) if head else 0
    return [head[1 + at * _NAME_BYTES :][:_NAME_BYTES].hex() for at in range(count)]


def decoded(coding: int, stored: bytes, size: int, bases: Sequence[bytes]) -> bytes:
    """What is damaged gives other bytes than the chunk's, and raises nothing."""
    frame = stored[1 + len(bases) * _NAME_BYTES :] if coding == DELTA else stored
    try:
        data = zstd.ZstdDecompressor(_prefix(bases) if bases else None).decompress(frame, size)
    except (zstd.ZstdError, ValueError):
        return b""
    if coding != LANES:
        return data
    whole, at = bytearray(len(data)), 0
    for lane in range(_LANES):
        count = len(range(lane, len(data), _LANES))
        whole[lane::_LANES], at = data[at : at + count], at + count
    return bytes(whole)


def _prefix(bases: Sequence[bytes]) -> "tuple[zstd.ZstdDict, int]":
    return zstd.ZstdDict(b"".join(bases), is_raw=True).as_prefix
