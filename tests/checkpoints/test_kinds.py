import re
from types import SimpleNamespace

import pytest

from tests.checkpoints.bench import Bench
from tests.checkpoints.kinds import IMPORTS, KINDS

pytestmark = pytest.mark.anyio


def with_own_names(code, kind):
    return re.sub(r"\b(v|[A-Za-z]+_)\b", rf"\g<1>{list(KINDS).index(kind)}", code)


@pytest.fixture(scope="module")
async def resumed(tmp_path_factory):
    async with Bench(tmp_path_factory.mktemp("kinds")) as session:
        await session.run(IMPORTS)
        for kind, (code, _) in KINDS.items():
            await session.run(with_own_names(code, kind))
        first = await session.save()
        unsaved = session.saved.unsaved
        second = await session.save()
        restored = await session.resume()
        third = await session.save()
        yield SimpleNamespace(**locals())


async def test_every_kind_is_saved_and_loaded(resumed):
    assert len(KINDS) >= 60
    assert resumed.unsaved == {}
    assert (resumed.restored.lost, resumed.restored.notes) == ({}, [])


async def test_neither_saving_nor_restoring_changes_a_checkpoint(resumed):
    assert str(resumed.session.checkpoints.diff(resumed.first, resumed.third)) == "Nothing changed."
    assert resumed.first == resumed.second == resumed.third


async def test_imported_distributions_are_known_by_their_own_names(resumed):
    imported = resumed.session.checkpoints.imported(resumed.third)
    assert {"numpy", "pandas", "scikit-learn", "pillow"} <= imported.keys()
    assert not {"ipykernel", "pytest", "xxhash"} & imported.keys()


@pytest.mark.parametrize("kind", KINDS)
async def test_kind_works_after_a_resume(resumed, kind):
    check = with_own_names(KINDS[kind][1], kind)
    assert await resumed.session.run(f"bool({check})") == "True"
