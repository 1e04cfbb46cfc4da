import pytest

from tests.support.gateway import running_gateway


@pytest.fixture(scope="module", autouse=True)
def own_data_folder(tmp_path_factory):
    """Kernels that a whole module shares start before each test gets its own user folders."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JUPYTER_DATA_DIR", str(tmp_path_factory.mktemp("data")))
        yield


@pytest.fixture(scope="package")
def gateway():
    with running_gateway() as running:
        yield running
