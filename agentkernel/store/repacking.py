"""Give back the space of chunks that nothing needs, without ever changing a pack in place."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress

from agentkernel.store import durable
from agentkernel.store.packfile import Place
from agentkernel.store.packs import MissingChunkError, Packs

_TOLERATED_WASTE = 0.2
_SMALL_PACK = 1024 * 1024
_TOLERATED_SMALL_PACKS = 16

_Chunks = list[tuple[str, Place]]


def sweep(packs: Packs, copies: Mapping[str, int]) -> None:
    """Keep that many copies of each named chunk. The caller holds `packs.lock`."""
    contents = {pack: chunks for pack, chunks in packs.contents().items() if chunks}
    _check_surplus(packs, copies)
    kept = {
        place
        for name, count in copies.items()
        for place in [place for place in packs.places(name) if not packs.is_damaged(place)][:count]
    }
    live = {pack: [c for c in chunks if c[1] in kept] for pack, chunks in contents.items()}
    # These go first: on a full disk, they make the room that rewriting needs.
    for pack in [pack for pack in live if not live[pack]]:
        packs.remove(pack)
        del live[pack]
    leftovers = list(packs.folder.glob(".*.tmp"))
    with durable.storing(packs.folder):
        for leftover in leftovers if not packs.writers else ():
            leftover.unlink(missing_ok=True)

    small = [pack for pack in live if _size(contents[pack]) < _SMALL_PACK]
    wasteful = {pack for pack in live if _is_wasteful(packs, pack, contents[pack], live[pack])}
    merged = small if len(small) > _TOLERATED_SMALL_PACKS else [p for p in small if p in wasteful]
    for batch in [merged, *([pack] for pack in sorted(wasteful.difference(small)))]:
        _copy(packs, Counter(name for pack in batch for name, _ in live[pack]))
        for pack in batch:
            packs.remove(pack)
    add_spares(packs, copies)


def add_spares(packs: Packs, copies: Mapping[str, int]) -> None:
    short = {name: count - len(packs.places(name)) for name, count in copies.items()}
    _copy(packs, {name: count for name, count in short.items() if 0 < count < copies[name]})


def _check_surplus(packs: Packs, copies: Mapping[str, int]) -> None:
    """A spare copy may go only when the one that stays is known to be intact."""
    packs.check(name for name, count in copies.items() if len(packs.places(name)) > count)


def _size(chunks: _Chunks) -> int:
    return sum(place.length for _, place in chunks)


def _is_wasteful(packs: Packs, pack: str, chunks: _Chunks, live: _Chunks) -> bool:
    if any(packs.is_damaged(place) for _, place in chunks):
        return True
    # Rewriting a pack that a fork also holds would add to the disk's use.
    shared = (packs.folder / pack).stat().st_nlink > 1
    return not shared and _size(live) < _size(chunks) * (1 - _TOLERATED_WASTE)


def _copy(packs: Packs, counts: Mapping[str, int]) -> None:
    with packs.writing() as writer:
        for name, count in counts.items():
            with suppress(MissingChunkError):
                data = packs.read(name)
                for _ in range(count):
                    writer.add(name, data)
        packs.commit(writer)
