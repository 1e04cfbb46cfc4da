import pytest

from tests.checkpoints.bench import Bench


@pytest.fixture
async def session(tmp_path):
    bench = Bench(tmp_path)
    try:
        await bench.start()
        yield bench
    finally:
        await bench.stop()
