"""A Jupyter server that was given a gateway of its own."""

import signal
from pathlib import Path

import pytest

from agentkernel import Session
from agentkernel.cli import main
from tests.support.gateway import TOKEN
from tests.support.server import Server
from tests.support.waiting import in_background, until


@pytest.fixture(scope="module")
def server(gateway, tmp_path_factory):
    arguments = [f"--gateway-url={gateway.url}", f"--GatewayClient.auth_token={TOKEN}"]
    # A background job ignores SIGINT, and the server would inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with Server(tmp_path_factory.mktemp("server") / "root", *arguments) as running:
        signal.signal(signal.SIGINT, before)
        yield running


def test_its_gateway_runs_the_kernel_and_the_status_says_so(server, gateway, capsys):
    server.session("a.ipynb")
    notebook = str(server.root / "a.ipynb")
    assert main(["exec", notebook, "!pwd"]) == 0
    assert Path(capsys.readouterr().out.strip()).is_relative_to(gateway.folder)
    assert main(["status", notebook]) == 0
    assert "The gateway's own isolation is in force" in capsys.readouterr().out


def test_stopped_as_jupyterhub_stops_it_it_saves_a_running_turn(server, gateway, tmp_path):
    server.session("a.ipynb")
    notebook, begun = server.root / "a.ipynb", tmp_path / "begun"
    with Session.open(notebook) as session:
        session.execute("import time")
        kernels = gateway.kernels()
        in_background(session.execute, f"x = 7; open({str(begun)!r}, 'w').close(); time.sleep(60)")
        until(begun.exists)
        server.process.send_signal(signal.SIGINT)
        server.process.wait(60)
    assert gateway.kernels() < kernels
    with Session.open(notebook, warm_spare=False) as session:
        assert (session.status, session.turns[-1].status) == ("paused", "interrupted")
        assert "x" in session.variables()
