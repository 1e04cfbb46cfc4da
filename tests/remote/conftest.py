import pytest
from anyio.from_thread import start_blocking_portal

from tests.support.gateway import relay_to, running_gateway


@pytest.fixture(scope="package")
def gateway():
    with running_gateway() as running:
        yield running


@pytest.fixture
def relay(gateway):
    """Ask for it before `open_session`, so that it is still there when the sessions close."""
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(relay_to(gateway)) as running,
    ):
        yield running


@pytest.fixture
def session(gateway, open_session):
    return open_session(gateway_url=gateway.url)
