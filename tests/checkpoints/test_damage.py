import contextlib
import errno
import io
import itertools

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentkernel.checkpoints import Checkpoints, channel
from agentkernel.checkpoints.records import Report
from agentkernel.errors import KernelError, StorageError, StoreDamagedError
from agentkernel.inkernel.state.chunks import CHUNK_SIZE, frame_header, name_of
from agentkernel.store import durable
from tests.checkpoints.bench import Bench

pytestmark = pytest.mark.anyio

MAKE = (
    "import numpy as np; big = np.frombuffer(np.random.bytes(2**21) + b'BIG-MARK', 'u1').copy()\n"
    "small = 'SMALL-MARK'; fine = [1]; open('f.txt', 'w').write('FILE-MARK')"
)


async def test_a_flipped_byte_is_named_and_costs_only_what_it_held(session):
    first = await session.turn(MAKE)
    for mark in (b"BIG-MARK", b"FILE-MARK"):
        session.flip(mark)
    assert [p.split(", ")[1] for p in session.checkpoints.verify([first])] == [
        "the variable big is damaged or missing.",
        "the file f.txt is damaged or missing.",
    ]
    with pytest.raises(StoreDamagedError, match=r"f\.txt"):
        list(session.checkpoints.read_file(first, "f.txt"))
    with pytest.raises(StoreDamagedError, match="variable big"):
        session.checkpoints.write_archive(first, session.root / "archive")
    (session.workspace / "f.txt").unlink()
    lost = (await session.resume(fresh_folders=True)).lost
    assert lost == dict.fromkeys(["big", "f.txt"], "its stored data is damaged or missing")
    assert await session.run("small, fine, 'big' in dir()") == "('SMALL-MARK', [1], False)"
    await session.turn("fine.append(2)")
    assert "big" in session.checkpoints.variables(session.at)


async def test_a_kernel_that_still_has_the_data_repairs_the_store(session):
    first = await session.turn(MAKE)
    for mark in (b"BIG-MARK", b"SMALL-MARK", b"FILE-MARK"):
        session.flip(mark)
    assert len(Checkpoints(session.folder).verify([first])) == 3
    session.checkpoints = Checkpoints(session.folder)
    assert await session.save() == first
    session.checkpoints.collect({first})
    assert session.checkpoints.verify([first]) == []
    assert (await session.resume()).lost == {}


async def test_a_lost_pack_blocks_neither_saving_nor_leaving(session):
    first = await session.turn("x = 1")
    packs = session.packs()
    second = await session.turn("x = 2")
    for going_back in (False, True):
        for pack in set(session.packs()).difference(packs):
            pack.write_bytes(pack.read_bytes()[:100])
        session.checkpoints = Checkpoints(session.folder)
        assert "the manifest" in session.checkpoints.verify([first, second])[-1]
        assert await session.notice_hand_edits() == second
        if not going_back:
            assert await session.save() == second
    await session.go(first)
    assert await session.run("x") == "1"


@pytest.mark.parametrize("operation", ["write", "sync", "rename"])
async def test_a_failed_write_leaves_a_sound_store(session, monkeypatch, operation):
    first = await session.turn("import os; x = b''")
    real = getattr(durable, operation)
    for failing in itertools.count():
        calls = itertools.count()

        def fail_once(*arguments, calls=calls, failing=failing):
            if next(calls) == failing:
                raise OSError(errno.ENOSPC, "No space left on device")
            real(*arguments)

        await session.run("x = os.urandom(2**20); open('f', 'wb').write(x[:9])")
        with monkeypatch.context() as patch:
            patch.setattr(durable, operation, fail_once)
            try:
                await session.save()
                break
            except StorageError as error:
                assert "No space left" in str(error)
        assert not list(session.folder.glob("packs/.*"))
        assert Checkpoints(session.folder).verify([first, await session.save()]) == []
    assert failing > 0


@pytest.fixture(scope="module")
async def stored(tmp_path_factory):
    async with Bench(tmp_path_factory.mktemp("stored")) as session:
        await session.turn("a = [1]; b = a; open('f', 'w').write('text')")
    session.checkpoints.write_archive(session.at, session.root / "archive")
    return session


async def test_every_flipped_byte_of_a_pack_is_found_and_yields_nothing_wrong(stored, tmp_path):
    (pack,) = stored.packs()
    (copy := tmp_path / "packs" / pack.name).parent.mkdir()
    data = pack.read_bytes()
    for at in [*range(0, len(data) - 600, 29), *range(len(data) - 600, len(data))]:
        copy.write_bytes(data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :])
        checkpoints = Checkpoints(tmp_path)
        assert checkpoints.variables(stored.at) == stored.checkpoints.variables(stored.at)
        with contextlib.suppress(StoreDamagedError):
            assert list(checkpoints.read_file(stored.at, "f")) == [b"text"]
        assert checkpoints.verify([stored.at]), at


async def test_an_archive_restores_elsewhere(stored, tmp_path):
    async with Bench(tmp_path) as other:
        checkpoint = other.checkpoints.read_archive(stored.root / "archive")
        assert checkpoint == stored.at and other.checkpoints.verify([checkpoint]) == []
        await other.go(checkpoint, fresh_folders=True)
        assert await other.run("b is a, open('f').read()") == "(True, 'text')"
    other.checkpoints.write_archive(None, tmp_path / "empty")
    assert other.checkpoints.variables(other.checkpoints.read_archive(tmp_path / "empty")) == {}


@given(st.data())
async def test_a_damaged_archive_is_refused_whole(stored, tmp_path_factory, data):
    whole = (stored.root / "archive").read_bytes()
    at = data.draw(st.integers(0, len(whole) - 1))
    changed = bytes([whole[at] ^ data.draw(st.integers(1, 255))]) + whole[at + 1 :]
    folder = tmp_path_factory.mktemp("archive")
    (folder / "archive").write_bytes(whole[:at] + data.draw(st.sampled_from([b"", changed])))
    with pytest.raises(StoreDamagedError, match="not a sound checkpoint file"):
        Checkpoints(folder).read_archive(folder / "archive")
    assert Checkpoints(folder).size() == 0


def archive_of(table, bucket, path):
    """An archive whose checksums hold, around any bucket at all."""
    nodes = [msgspec.json.encode(bucket)]
    nodes.append(msgspec.json.encode({"0": name_of(nodes[-1])}))
    nodes.append(msgspec.json.encode({"tables": {table: name_of(nodes[-1])}}))
    header = f"agentkernel checkpoint 1 {name_of(nodes[-1])}\n".encode()
    path.write_bytes(header + b"".join(frame_header(name_of(node), node) + node for node in nodes))
    return path


@pytest.mark.parametrize("path", ["../out", "/etc/out", "a/../../out", "a\0", "a/./b", "a\n/../.."])
def test_a_path_that_leaves_the_folders_is_refused(tmp_path, path):
    Checkpoints(tmp_path).read_archive(
        archive_of("home", {"a/..b": {"kind": "folder"}}, tmp_path / "good")
    )
    files = {path: {"kind": "folder"}}
    with pytest.raises(StoreDamagedError):
        Checkpoints(tmp_path).read_archive(archive_of("home", files, tmp_path / "bad"))
    with pytest.raises(KernelError, match="malformed"):
        channel.checked({"token": "", "whole": True, "home": files}, Report)


KEYS = st.sampled_from(
    ["description", "text", "value", "stream", "buffers", "size", "chunks", "kind", "content"]
)
ANY_JSON = st.recursive(
    st.none() | st.integers(-1, 2**63) | st.sampled_from(["", "file", "link", "0" * 32, "0" * 31]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
)


@given(table=st.sampled_from(["variables", "groups", "process", "workspace"]), record=ANY_JSON)
def test_any_manifest_is_either_refused_or_usable(tmp_path_factory, table, record):
    checkpoints = Checkpoints(folder := tmp_path_factory.mktemp("manifest"))
    try:
        checkpoint = checkpoints.read_archive(archive_of(table, {"x": record}, folder / "archive"))
    except StoreDamagedError:
        assert checkpoints.size() == 0
    else:
        assert checkpoints.verify([checkpoint]) == []
        assert checkpoints.diff(None, checkpoint).summary in ("", "+x")


@given(st.binary(min_size=1))
def test_a_chunk_under_a_false_name_is_refused(data):
    frame = frame_header(name_of(data + b"x"), data) + data
    for sent in (frame, data):
        with pytest.raises(ValueError, match="a chunk"):
            list(channel.read_frames(io.BytesIO(sent), CHUNK_SIZE))
