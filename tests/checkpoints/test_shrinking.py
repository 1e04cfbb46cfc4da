"""Older checkpoints are stored small, and still come back whole."""

import random

import pytest

from agentkernel.inkernel.state.chunks import name_of
from agentkernel.store import coding, repacking, shrinking
from agentkernel.store.packs import MissingChunkError, Packs
from tests.support.waiting import until

BUILD = "import zlib, numpy as np; rng = np.random.default_rng(0); a = rng.random((5000, 100))"


def stored(notebook):
    """From the disk, since a question to the session would keep it from being idle."""
    return Packs(next(notebook.parent.glob(".agentkernel/*/packs"))).size()


def test_gc_and_an_idle_pause_shrink_what_is_old_and_every_turn_comes_back(open_session, notebook):
    session = open_session(pause_after=3600)
    sums = [session.execute(f"{BUILD}; zlib.crc32(a)").text]
    whole = stored(notebook)
    for column in range(6):
        sums.append(session.execute(f"a[:, {column}] = rng.random(5000); zlib.crc32(a)").text)
        assert session.gc() > 0
    assert stored(notebook) < 2.1 * whole and session.verify() == []
    for number, expected in enumerate(sums, 1):
        assert session.checkout(number) == []
        assert session.execute("zlib.crc32(a)").text == expected
    session.checkout(2)
    session.execute("a[:, 9] = 0")
    session.execute("a[:, 10] = 0")
    before = stored(notebook)
    open_session(pause_after=0.1).execute("pass")
    until(lambda: stored(notebook) < before - whole / 2)

    open_session(history_limit=1).gc()
    assert stored(notebook) < 1.3 * whole and session.verify() == []


@pytest.fixture
def versions():
    chance = random.Random(0)
    chunks = [chance.randbytes(2**18) for _ in range(6)]
    return [{name_of(data := each[:-8] + bytes([n] * 8)): data for each in chunks} for n in (1, 2)]


def store_of(folder, versions):
    packs = Packs(folder)
    for version in versions:
        with packs.writing() as writer:
            for name, data in version.items():
                writer.add(name, data)
            packs.commit(writer)
    return packs


def test_a_delta_keeps_its_base_alive_and_fails_cleanly_without_it(tmp_path, versions):
    old, new = versions
    packs = store_of(tmp_path, versions)
    shrinking.shrink(packs, new.keys(), old.keys(), lambda: True)
    assert all(packs.places(name)[0].is_plain for name in old)
    shrinking.shrink(packs, new.keys(), old.keys(), lambda: False)
    assert {packs.places(name)[0].coding for name in old} == {coding.DELTA}
    repacking.sweep(packs, dict.fromkeys(old, 1))
    assert {name: Packs(tmp_path).read(name) for name in old} == old

    first, *others = old
    base = packs.places(packs.bases(packs.places(first)[0])[0])[0]
    with (tmp_path / base.pack).open("r+b") as file:
        file.seek(base.offset)
        file.write(b"damage")
    with pytest.raises(MissingChunkError):
        Packs(tmp_path).read(first)
    assert Packs(tmp_path).lost() == [first] and all(map(Packs(tmp_path).read, others))


def test_two_stores_that_rest_on_each_other_can_be_joined(tmp_path, versions):
    """As when a fork is kept."""
    ours, theirs = (store_of(tmp_path / name, versions) for name in ("ours", "theirs"))
    for packs, (present, older) in ((ours, versions), (theirs, versions[::-1])):
        shrinking.shrink(packs, present.keys(), older.keys(), lambda: False)
        shrinking.shrink(packs, set(), present.keys(), lambda: False)
    theirs.share(ours.folder)
    everything = versions[0] | versions[1]
    repacking.sweep(ours, dict.fromkeys(everything, 1))
    assert {name: Packs(ours.folder).read(name) for name in everything} == everything
