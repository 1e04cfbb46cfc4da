"""The model and the key that are chosen in the sidebar."""

import json
from contextlib import closing

from websocket import create_connection

from tests.support import file_keyring
from tests.support.fake_api import FakeAPI
from tests.support.server import Server

KEY = "sk-typed-into-the-sidebar"


def as_sidebar(server, method, **fields):
    address = f"ws{server.url[4:]}{server.session('a.ipynb')}/channel"
    with closing(create_connection(address, header=server.auth, timeout=60)) as channel:
        for at, command in enumerate([{"method": "offer", "cells": True}, {"method": method}]):
            command |= fields if at else {}
            channel.send(json.dumps({"kind": "request", "id": at, "command": command}))
            while (heard := json.loads(channel.recv()))["kind"] != "response":
                pass
    return heard.get("result") or heard.get("error")


def test_a_kept_key_outlives_the_server_and_serves_cells_too(tmp_path):
    ring = tmp_path / "ring.json"
    with FakeAPI(key=KEY) as api:
        env = file_keyring.environment(ring) | {"AGENTKERNEL_BASE_URL": api.url}
        server = Server(tmp_path / "root", env=env)
        with server:
            as_sidebar(server, "choose", settings={}, key=KEY)
            assert as_sidebar(server, "survey")["key_source"] == "memory" and not ring.exists()
            as_sidebar(server, "choose", settings={}, key=KEY, keep=True)
        with server, server.kernel("a.ipynb") as kernel:
            assert as_sidebar(server, "survey")["key_source"] == "keyring"
            assert "Done." in kernel.run("%%agent\nHello").text
            as_sidebar(server, "choose", settings={}, forget_key=True)
            assert as_sidebar(server, "survey")["key_source"] is None
            assert KEY not in file_keyring.held(ring).values()
            assert not kernel.run("%%agent\nAgain").ok
    stored = (path for path in tmp_path.rglob("*") if path.is_file())
    assert not [path for path in stored if KEY.encode() in path.read_bytes()]


def test_cells_follow_the_sidebars_model_unless_they_name_their_own(tmp_path):
    env = {"PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring"}
    with FakeAPI(key=KEY) as api, Server(tmp_path / "root", env=env) as server:
        chosen = {"model": "claude-chosen", "base_url": api.url}
        refusal = as_sidebar(server, "choose", settings=chosen, key=KEY, keep=True)
        assert "holds until the server stops" in refusal["message"]
        with server.kernel("a.ipynb") as kernel:
            assert kernel.run("%%agent\nHello").ok
            kernel.run(f"%config AgentKernel.base_url = {api.url!r}")
            assert kernel.run("%%agent --model claude-own\nHello").ok
    assert [each.body["model"] for each in api.requests] == ["claude-chosen", "claude-own"]
