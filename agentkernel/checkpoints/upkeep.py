"""Measure, verify, collect and shrink a store of checkpoints."""

import itertools
from collections.abc import Callable, Iterable

from agentkernel.checkpoints.manifest import Manifests
from agentkernel.checkpoints.walking import Walk
from agentkernel.errors import NotFoundError, StoreDamagedError
from agentkernel.store import repacking, shrinking
from agentkernel.store.packfile import read_index
from agentkernel.store.packs import Packs


def fitting(manifests: Manifests, checkpoints: Iterable[str], budget: int) -> int:
    walk, count, size = Walk(manifests), 0, 0
    for checkpoint in checkpoints:
        before = len(walk.copies)
        walk.visit(checkpoint)
        news = itertools.islice(reversed(walk.copies.items()), len(walk.copies) - before)
        size += sum(manifests.packs.room(name) * copies for name, copies in news)
        walk.blobs.clear()
        if size > budget:
            break
        count += 1
    return count


def collect(manifests: Manifests, keep: Iterable[str]) -> int:
    packs = manifests.packs
    with packs.lock:
        before = packs.size()
        walk = Walk(manifests)
        for checkpoint in keep:
            walk.visit(checkpoint)
            walk.blobs.clear()
        manifests.node.cache_clear()
        repacking.sweep(packs, walk.copies)
        return max(0, before - packs.size())


def shrink(
    manifests: Manifests,
    present: Iterable[str],
    others: Iterable[str],
    should_stop: Callable[[], bool],
) -> int:
    packs, walk = manifests.packs, Walk(manifests)

    def data_so_far(checkpoints: Iterable[str]) -> set[str]:
        for checkpoint in checkpoints:
            walk.visit(checkpoint)
            walk.blobs.clear()
        return {name for name, copies in walk.copies.items() if copies == 1}

    in_use = data_so_far(present)
    older, before = data_so_far(others) - in_use, packs.size()
    shrinking.shrink(packs, in_use, older, should_stop)
    return max(0, before - packs.size())


def verify(packs: Packs, checkpoints: Iterable[str]) -> list[str]:
    problems = [
        f"The index of the pack {pack} is damaged."
        for pack in packs.contents()
        if not read_index(packs.folder / pack)[1]
    ]
    walk = Walk(Manifests(packs))
    lengths: dict[str, int] = {}
    for checkpoint in checkpoints:
        before = len(walk.copies)
        try:
            walk.visit(checkpoint)
        except (StoreDamagedError, NotFoundError) as error:
            problems.append(str(error))
        news = list(itertools.islice(reversed(walk.copies), len(walk.copies) - before))
        for name, copies in packs.check(news).items():
            if intact := [place for place in copies if copies[place]]:
                lengths[name] = intact[0].size
                if len(intact) < max(len(copies), walk.copies[name]):
                    problems.append(
                        f"One copy of chunk {name} is damaged, and another is intact. "
                        "`agentkernel gc` repairs this."
                    )
        lost = walk.unreadable + [
            what for what, blob in walk.blobs if not blob.is_whole(lengths.get)
        ]
        problems += [f"In checkpoint {checkpoint}, {what} is damaged or missing." for what in lost]
        walk.blobs.clear()
        walk.unreadable.clear()
    return list(dict.fromkeys(problems))
