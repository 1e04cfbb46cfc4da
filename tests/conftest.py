import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# No test, and no process that a test starts, may find a key or the user's own settings.
for name in list(os.environ):
    if name.startswith(("ANTHROPIC_", "AGENTKERNEL_")):
        del os.environ[name]


@pytest.fixture(autouse=True)
def own_user_folders(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("user")
    for variable in (
        "JUPYTER_DATA_DIR",
        "JUPYTER_CONFIG_DIR",
        "IPYTHONDIR",
        "ANTHROPIC_CONFIG_DIR",
    ):
        monkeypatch.setenv(variable, str(folder / variable.lower()))


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"
