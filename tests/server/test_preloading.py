"""A server imports the model's SDK before the first prompt, and only for a user of the agent."""

from tests.support.server import Server
from tests.support.waiting import until


def test_a_first_setting_has_the_server_import_the_sdk(tmp_path, api):
    env = {"AGENTKERNEL_BASE_URL": api.url, "PYTHONPROFILEIMPORTTIME": "1"}
    with Server(tmp_path / "root", env=env) as server, server.kernel("a.ipynb") as kernel:
        kernel.run("1")
        assert "anthropic.resources" not in server.log
        kernel.run("%config AgentKernel.effort = 'low'")
        until(lambda: "anthropic.resources" in server.log)
    assert api.requests == []
