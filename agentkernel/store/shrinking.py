"""Store the chunks of older checkpoints small: compressed, or as what differs from other chunks.

Those of the present checkpoint stay as they are, so that a kernel can map them.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Set
from contextlib import suppress

from agentkernel.store import coding, repacking
from agentkernel.store.packfile import PackWriter, Place
from agentkernel.store.packs import MissingChunkError, Packs

# A pack is written anew only if this share of it may shrink.
_WORTH_REWRITING = 0.2
_LEAST_CHUNK, _LEAST_WORK, _BATCH_BYTES = 4096, 2**20, 64 * 2**20
# How many deltas may have to be read, one after another, to get at a chunk.
_DEEPEST = 4
_WORD, _MARK = 8, 0x5B
_MOST_SAMPLES, _CHUNKS_IN_FULL = 256, 4000

_Chunks = list[tuple[str, Place]]


class _Stopped(Exception):
    pass


def shrink(
    packs: Packs, present: Set[str], older: Set[str], should_stop: Callable[[], bool]
) -> None:
    """It may be stopped or killed at any point, and another run goes on from there."""
    coded = (name for name in present if packs.places(name) and not packs.places(name)[0].is_plain)
    repacking.copy(packs, dict.fromkeys(coded, 1))
    with suppress(_Stopped):
        _Shrinking(packs, older, should_stop).run(present)


class _Shrinking:
    def __init__(self, packs: Packs, older: Set[str], should_stop: Callable[[], bool]) -> None:
        self._packs, self._older, self._should_stop = packs, older, should_stop
        # By chunk: the longest chain of deltas that rests on it.
        self._heights = Counter[str]()
        # Some of the words in the chunks that may serve as bases, and the first that has each.
        self._holders: dict[bytes, str] = {}
        self._rarity = 1

    def run(self, present: Set[str]) -> None:
        packs, contents = self._packs, self._packs.contents()
        due = [pack for pack, chunks in contents.items() if self._is_due(pack, chunks)]
        if sum(self._untried(contents[pack]) for pack in due) < _LEAST_WORK:
            return
        self._rarity += (len(present) + len(self._older)) // _CHUNKS_IN_FULL
        self._note_heights([chunk for chunks in contents.values() for chunk in chunks])
        # A chunk that has to stay whole in any case is the cheapest to rest on.
        settled = [name for name in self._heights if self._stays_whole(name)]
        for name in (*settled, *sorted(present)):
            with suppress(MissingChunkError):
                self._offer(name, self._read(name))
        due.sort(key=lambda pack: (packs.folder / pack).stat().st_mtime, reverse=True)
        while due:
            batch = [due.pop(0)]
            while due and sum(self._untried(contents[pack]) for pack in batch) < _BATCH_BYTES:
                batch.append(due.pop(0))
            with packs.writing() as writer:
                for name, place in (chunk for pack in batch for chunk in contents[pack]):
                    self._rewrite(writer, name, place)
                packs.commit(writer)
            for pack in batch:
                packs.remove(pack)

    def _is_due(self, pack: str, chunks: _Chunks) -> bool:
        """To rewrite a pack that a fork also holds would add to the disk's use."""
        status = (self._packs.folder / pack).stat()
        return status.st_nlink == 1 and self._untried(chunks) > _WORTH_REWRITING * status.st_size

    def _untried(self, chunks: _Chunks) -> int:
        return sum(place.length for name, place in chunks if self._is_untried(name, place))

    def _is_untried(self, name: str, place: Place) -> bool:
        return place.coding == coding.NEW and place.size >= _LEAST_CHUNK and name in self._older

    def _stays_whole(self, name: str) -> bool:
        return any(p.coding not in (coding.NEW, coding.DELTA) for p in self._packs.places(name))

    def _note_heights(self, chunks: _Chunks) -> None:
        links = [(name, base) for name, place in chunks for base in self._packs.bases(place)]
        for _ in range(_DEEPEST):
            for name, base in links:
                self._heights[base] = max(self._heights[base], self._heights[name] + 1)

    def _rewrite(self, writer: PackWriter, name: str, place: Place) -> None:
        if not place.is_plain:
            if not self._packs.is_damaged(place):
                writer.add(name, self._packs.stored(place), place.coding, place.size)
            return
        try:
            data = self._read(name)
        except MissingChunkError:
            return
        if not self._is_untried(name, place):
            writer.add(name, data, place.coding)
        elif name not in writer.lengths:
            bases = dict(self._bases_for(name, data))
            how, stored = coding.smallest(data, bases)
            writer.add(name, stored, how, len(data))
            if how != coding.DELTA:
                self._offer(name, data)
            for base in bases if how == coding.DELTA else ():
                self._heights[base] = max(self._heights[base], self._heights[name] + 1)

    def _bases_for(self, name: str, data: bytes) -> Iterator[tuple[str, bytes]]:
        samples = self._samples(data) if self._heights[name] < _DEEPEST else []
        votes = Counter(self._holders[word] for word in samples if word in self._holders)
        del votes[name]
        best = [
            pair for pair in votes.most_common(coding.MOST_BASES) if 20 * pair[1] > len(samples)
        ]
        for base, _ in best if 3 * sum(count for _, count in best) > len(samples) else ():
            with suppress(MissingChunkError):
                yield base, self._read(base)

    def _offer(self, name: str, data: bytes) -> None:
        for word in self._samples(data):
            self._holders.setdefault(word, name)

    def _samples(self, data: bytes) -> list[bytes]:
        """Chosen by what they hold, so that a word is chosen wherever it has moved to."""
        lane, at, words = data[1::_WORD], -1, list[bytes]()
        while len(words) < _MOST_SAMPLES and (at := lane.find(_MARK, at + 1)) >= 0:
            words.append(data[at * _WORD : (at + 1) * _WORD])
        return [word for word in words if hash(word) % self._rarity == 0]

    def _read(self, name: str) -> bytes:
        if self._should_stop():
            raise _Stopped
        return self._packs.read(name)
