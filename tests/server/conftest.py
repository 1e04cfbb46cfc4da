import pytest

from tests.support.fake_api import FakeAPI
from tests.support.server import Server


@pytest.fixture(scope="package")
def servers_api():
    with FakeAPI() as fake:
        yield fake


@pytest.fixture
def api(servers_api):
    """Without the requests of earlier tests, which differ with the files that a worker is given."""
    servers_api.requests.clear()
    return servers_api


@pytest.fixture(scope="package")
def server(servers_api, tmp_path_factory):
    root = tmp_path_factory.mktemp("served") / "root"
    with Server(root, f"--AgentKernel.base_url={servers_api.url}", base_url="/user/al/") as running:
        yield running
    assert "Traceback" not in running.log, running.log
