"""A server imports the model's SDK before the first prompt, and only once there is a model."""

import pytest

from tests.support.server import Server
from tests.support.waiting import until

SHOWING_IMPORTS = {"PYTHONPROFILEIMPORTTIME": "1"}
IMPORTED = "anthropic.resources"


def test_a_server_with_a_model_imports_the_sdk_as_it_starts(tmp_path, api):
    env = SHOWING_IMPORTS | {"AGENTKERNEL_BASE_URL": api.url}
    with Server(tmp_path / "root", env=env) as server:
        until(lambda: IMPORTED in server.log)
    assert api.requests == []


@pytest.mark.parametrize("has_model", [False, True], ids=["no model", "nothing kept ready"])
def test_another_waits_for_a_notebooks_first_setting(tmp_path, api, has_model):
    frugal = {"AGENTKERNEL_BASE_URL": api.url, "AGENTKERNEL_WARM_SPARE": "false"}
    env = SHOWING_IMPORTS | (frugal if has_model else {})
    with Server(tmp_path / "root", env=env) as server, server.kernel("a.ipynb") as kernel:
        kernel.run("1")
        assert "agentkernel.server.service" not in server.log
        kernel.run(f"%config AgentKernel.base_url = {api.url!r}")
        until(lambda: IMPORTED in server.log)
    assert api.requests == []
