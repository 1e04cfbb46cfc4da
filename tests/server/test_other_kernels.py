"""Notebooks whose kernel is wrapped by another program, or lacks agentkernel."""

import json
import sys
import sysconfig

import pytest

from tests.support.environments import without_agentkernel
from tests.support.fake_api import Call, FakeAPI
from tests.support.server import Server
from tests.support.waiting import in_background, until

WHERE = "import os, ipykernel; print(ipykernel.__file__, os.environ.get('JAVA_HOME'))"
NAMES = "[name for name in dir() if not name.startswith('_i')]"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("other") / "env"
    return without_agentkernel(prefix, "cloudpickle", "msgspec", "xxhash")


@pytest.fixture(scope="module")
def server(python, tmp_path_factory):
    env = {"AGENTKERNEL_READ_PATHS": sysconfig.get_path("purelib"), "AGENTKERNEL_WARM_SPARE": "0"}
    with Server(tmp_path_factory.mktemp("kernels") / "root", env=env) as server:
        # As conda's, uv's and pixi's do, it begins with another program and sets variables.
        run = (
            "import os, sys; os.environ['JAVA_HOME'] += '/set'; os.execv(sys.argv[1], sys.argv[1:])"
        )
        server.add_kernelspec("wrapped", "python", "-c", run, python, env={"JAVA_HOME": "/java"})
        server.add_kernelspec("broken", "python", "-c", "raise SystemExit(1)")
        yield server


def turn(server, route, **wanted):
    answered = server.post(f"{route}/turns", wanted)
    assert answered.status == 200, answered.text
    return answered.json


def notices(turn):
    return [part["text"] for part in turn["parts"] if part.get("kind") == "notice"]


def saved_with(server, spec):
    metadata = {"kernelspec": {"name": spec, "display_name": spec}}
    notebook = {"cells": [], "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
    (server.root / f"{spec}.ipynb").write_text(json.dumps(notebook))
    return server.session(f"{spec}.ipynb")


def test_a_wrapped_kernelspec_gives_its_own_python_and_variables(server, python):
    with server.kernel("running.ipynb", "wrapped"):
        for route in (server.session("running.ipynb"), saved_with(server, "wrapped")):
            ran = turn(server, route, code=WHERE)
            package, java = ran["outputs"][0]["text"].split()
            assert package.startswith(str(python.parents[1]))
            assert (java, notices(ran)) == ("/java/set", [])


def test_a_turn_says_when_it_has_only_the_servers_python(server):
    (notice,) = notices(turn(server, saved_with(server, "broken"), code="1"))
    assert sys.executable in notice and "(broken) did not start" in notice


def test_a_kernel_without_agentkernel_gives_its_key_and_trades_variables(server):
    with FakeAPI(key="the-notebooks-key") as api, server.kernel("plain.ipynb", "wrapped") as kernel:
        assert "ModuleNotFoundError" in kernel.run("import agentkernel").error
        kernel.run(f"%env AGENTKERNEL_BASE_URL={api.url}\n%env ANTHROPIC_API_KEY=an-older-key")
        kernel.run("import pandas\nsales = pandas.DataFrame({'n': [1, 2]})\nlazy = (n for n in [])")
        route = server.session("plain.ipynb")
        assert server.post(f"{route}/attach-kernel").status == 200
        kernel.run(f"%env ANTHROPIC_API_KEY={api.key}")
        names = kernel.value(NAMES)

        def fetch(name):
            return Call("notebook", {"action": "fetch", "name": name})

        api.add([fetch("sales"), fetch("lazy"), fetch("it's")])
        assert turn(server, route, prompt="Look")["status"] == "ok"
        assert "The user's notebook has sales: DataFrame" in api.requests[0].notes
        copied, uncopyable, missing = api.requests[1].results
        assert "Copied sales" in copied and "lazy cannot be copied" in uncopyable
        assert "has no variable" in missing
        assert kernel.value(NAMES) == names

        turn(server, route, code="sales['n'] *= 10\ndouble = lambda n: 2 * n")

        def pull(name, **options):
            return server.post(f"{route}/pull", {"name": name, **options}).json.get("code")

        assert [pull("sales"), pull("double")] == ["ALREADY_EXISTS", "TRUST_REQUIRED"]
        assert [pull("sales", overwrite=True), pull("double", trust=True)] == [None, None]
        assert kernel.value("double(sales.n).tolist()") == "[20, 40]"

        started = server.root / "started"
        sleep = f"open({str(started)!r}, 'w').close(); import time; time.sleep(100)"
        cell = in_background(kernel.run, sleep)
        until(started.exists)
        assert server.post(f"{route}/attach-kernel").json["code"] == "SESSION_BUSY"
        api.add(fetch("sales"))
        assert turn(server, route, prompt="Again")["status"] == "ok"
        assert "kernel is busy" in api.requests[-1].results[0]
        kernel.interrupt()
        cell.result()

        kernel.run("%env AGENTKERNEL_MAX_STEPS=many")
        assert "max_steps" in server.post(f"{route}/turns", {"prompt": "Go"}).json["message"]
    assert server.post(f"{route}/attach-kernel").json["code"] == "NOT_FOUND"
