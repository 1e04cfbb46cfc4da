import pytest

from tests.support.gateway import running_gateway


@pytest.fixture(scope="package")
def gateway(tmp_path_factory):
    with running_gateway(tmp_path_factory.mktemp("gateway")) as running:
        yield running
