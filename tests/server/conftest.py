import pytest

from tests.support.fake_api import FakeAPI
from tests.support.server import Server


@pytest.fixture(scope="package")
def api():
    with FakeAPI() as fake:
        yield fake


@pytest.fixture(scope="package")
def server(api, tmp_path_factory):
    root = tmp_path_factory.mktemp("served") / "root"
    with Server(root, f"--AgentKernel.base_url={api.url}", base_url="/user/al/") as running:
        yield running
    assert "Traceback" not in running.log, running.log
