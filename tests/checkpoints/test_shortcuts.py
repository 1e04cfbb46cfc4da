"""What is not read or pickled again has really not changed."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentkernel.inkernel.state.chunks import name_of
from agentkernel.inkernel.state.unchanged.cutting import HEAD, Piece, cut
from tests.checkpoints.bench import Bench

pytestmark = pytest.mark.anyio

ARRAY = (
    "import ctypes, mmap, os, numpy as np; rng = np.random.default_rng(0); a = rng.random(2**21)"
)
WRITES = [
    "a[1_000_000] += 1",
    "a[0] += 1; a[-1] += 1",
    "open('/dev/urandom', 'rb', 0).readinto(a[500_000:500_002])",
    "part = memoryview(a[100_000:1_400_000]); kept = np.frombuffer(part); del part",
    "kept[600_000] += 1",
    "del kept; a[700_001] += 1",
    # The page is given back, and so reads as zeros.
    "ctypes.CDLL(None).madvise(ctypes.c_void_p((a.ctypes.data + 2**22) & -4096), 4096, 4)",
    "if not (child := os.fork()): a[:] = 0; os._exit(0)\nos.waitpid(child, 0); a[900_000] += 1",
    "del a; a = rng.random(2**21)",
    "a *= 2",
    "a[5] += 1",
    "a[1_500_000] += 1",
    "a = np.frombuffer(mmap.mmap(-1, 2**24))",
    "pass",
    "if not (child := os.fork()): a[900_000] = 7; os._exit(0)\nos.waitpid(child, 0)",
]
OBJECTS = """
import numpy as np, pandas as pd
names = [f'n{i}' for i in range(50_000)]
nested = {'names': names, 'tags': ['a', 'bb'] * 20_000}
frame = pd.DataFrame({'text': pd.Series(names + [np.nan], dtype=object)})
records = [{'id': i, 'tags': [i], 'seen': {i}} for i in range(40_000)]
for record in records: pass
"""
CHANGES = [
    "names[30_000] = 'other'",
    "names.insert(0, 'first'); frame = frame.iloc[3:].copy()",
    # A new string may get the address of the one that it replaces.
    "names[7] = None; names[7] = 'n' + str(70); frame.iat[9, 0] = 1; frame.iat[10, 0] = True",
    "names[20_000] = ['mutable']",
    "names[20_000].append(1)",
    "records[20_000]['tags'].append(1)",
    "records[5]['seen'].add(-1)",
    "records[9]['key'] = records[9].pop('seen')",
    "record['id'] = -1",
    "records[1]['tags'].append(records[0]['tags'].pop())",
    "record = dict(record)",
    "some = records[::2]",
]
LOOK = (
    "import zlib; print(zlib.crc32(repr([nested, frame.text.tolist(), records, record]).encode()),"
    " nested['names'] is names, record is records[-1], frame.text.iloc[-1] is np.nan,"
    " 'some' in dir() and some[1] is records[2], len(set(map(id, nested['tags']))))"
)


@pytest.fixture
async def bench(tmp_path):
    async with Bench(tmp_path) as started:
        yield started


async def each_comes_back(bench, cells, look, rests=0):
    """`rests` are turns that change nothing, after which the shortcuts are in use again."""
    seen = []
    for cell in cells:
        seen.append((await bench.turn(cell), await bench.run(look)))
        for _ in range(rests):
            await bench.turn("pass")
    await bench.resume()
    for checkpoint, shown in reversed(seen):
        assert not (await bench.go(checkpoint)).lost
        assert await bench.run(look) == shown


async def test_every_kind_of_write_to_an_array_is_saved(bench):
    await each_comes_back(bench, [ARRAY, *WRITES], "import zlib; print(zlib.crc32(a))")


async def test_every_change_among_many_objects_is_saved_with_what_they_share(bench):
    await each_comes_back(bench, [OBJECTS, *CHANGES], LOOK, rests=1)


async def test_a_change_costs_the_store_only_what_it_touched(bench):
    await bench.turn(
        "import numpy as np, pandas as pd; rng = np.random.default_rng(0)\n"
        "frame = pd.DataFrame({'a': rng.random(2_000_000), 'b': rng.random(2_000_000)})\n"
        "names = [f'name-{i:07}' for i in range(1_000_000)]"
    )
    for change in (
        "frame = pd.concat([frame.iloc[[9]], frame], ignore_index=True)",
        "frame = frame.iloc[2:]",
        "names[500_000] = ''",
        "names.insert(0, 'first')",
    ):
        before = bench.checkpoints.size()
        checkpoint = await bench.turn(change)
        assert bench.checkpoints.size() - before < 1_500_000, change
        assert await bench.turn("pass") == checkpoint
    shown = await bench.run(look := "print(frame.sum().sum(), hash(tuple(map(len, names))))")
    await bench.resume()
    assert await bench.run(look) == shown and await bench.turn("pass") == bench.at


async def test_deleting_a_variable_frees_its_items_at_once(bench):
    await bench.turn("import sys; item = 'x' * 99; many = [item] * 40_000")
    assert int(await bench.run("del many; print(sys.getrefcount(item))")) < 10


@given(st.binary(min_size=600, max_size=900), st.data())
def test_pieces_cover_the_data_whatever_was_there_before(old, draw):
    def pieces(data, earlier):
        for at, length, found in cut(lambda at, n: data[at : at + n], len(data), earlier, 64):
            assert 0 < length <= 64 and (not found or found.name == name_of(data[at : at + length]))
            yield data[at : at + length]

    layout = [Piece(len(each), name_of(each), each[:HEAD]) for each in pieces(old, [])]
    at, dropped = draw.draw(st.integers(0, len(old))), draw.draw(st.integers(0, 200))
    new = old[:at] + draw.draw(st.binary(max_size=100)) + old[at + dropped :]
    assert b"".join(pieces(new, [layout])) == new
