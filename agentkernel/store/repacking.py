"""Give back the space of chunks that nothing needs, without ever changing a pack in place."""

import itertools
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
    kept = _places_to_keep(packs, copies)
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
        _move(packs, [chunk for pack in batch for chunk in live[pack]])
        for pack in batch:
            packs.remove(pack)
    add_spares(packs, copies)


def add_spares(packs: Packs, copies: Mapping[str, int]) -> None:
    short = {name: count - len(packs.places(name)) for name, count in copies.items()}
    copy(packs, {name: count for name, count in short.items() if 0 < count < copies[name]})


def _check_surplus(packs: Packs, copies: Mapping[str, int]) -> None:
    """A spare copy may go only when the one that stays is known to be intact."""
    chunks = [chunk for of_pack in packs.contents().values() for chunk in of_pack]
    wanted = dict.fromkeys((base for _, at in chunks for base in packs.bases(at)), 1) | dict(copies)
    packs.check(name for name, count in wanted.items() if len(packs.places(name)) > count)


def _places_to_keep(packs: Packs, copies: Mapping[str, int]) -> set[Place]:
    """With the bases of those that are deltas. Two forks may each have one based on the other."""
    chosen: dict[str, list[Place]] = {}

    def choose(name: str, path: tuple[str, ...]) -> bool:
        if name not in chosen and name not in path:
            intact = (place for place in packs.places(name) if not packs.is_damaged(place))
            whole = (p for p in intact if all(choose(b, (*path, name)) for b in packs.bases(p)))
            if found := list(itertools.islice(whole, copies.get(name, 1))):
                chosen[name] = found
        return name in chosen

    for name in copies:
        choose(name, ())
    return {place for places in chosen.values() for place in places}


def _size(chunks: _Chunks) -> int:
    return sum(place.length for _, place in chunks)


def _is_wasteful(packs: Packs, pack: str, chunks: _Chunks, live: _Chunks) -> bool:
    if any(packs.is_damaged(place) for _, place in chunks):
        return True
    # Rewriting a pack that a fork also holds would add to the disk's use.
    shared = (packs.folder / pack).stat().st_nlink > 1
    return not shared and _size(live) < _size(chunks) * (1 - _TOLERATED_WASTE)


def copy(packs: Packs, counts: Mapping[str, int]) -> None:
    with packs.writing() as writer:
        for name, count in counts.items():
            with suppress(MissingChunkError):
                data = packs.read(name)
                for _ in range(count):
                    writer.add(name, data)
        packs.commit(writer)


def _move(packs: Packs, chunks: _Chunks) -> None:
    with packs.writing() as writer:
        for name, place in chunks:
            with suppress(MissingChunkError):
                data = packs.read(name) if place.is_plain else packs.stored(place)
                writer.add(name, data, place.coding, place.size)
        packs.commit(writer)
