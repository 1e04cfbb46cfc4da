"""Every route refuses the same callers. The table is walked, so that a new route cannot opt out."""

import re
import socket

import pytest
from jupyter_server.auth import passwd
from tornado.web import RequestHandler

from agentkernel import Session
from agentkernel.protocol import private_port
from agentkernel.server.routes import ROUTES
from tests.server.test_routes import SPEC
from tests.support.server import Server

AUTHORIZER = """
from jupyter_server.auth import Authorizer

class ByHeader(Authorizer):
    def is_authorized(self, handler, user, action, resource):
        return resource != "agentkernel" or action not in handler.request.headers.get("Deny", "")

c.ServerApp.authorizer_class = ByHeader
"""
UPGRADE = {
    "Upgrade": "websocket",
    "Connection": "Upgrade",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
}


def table(session_id):
    for pattern, handler in ROUTES:
        path = re.sub(r"\(([\w-]+)\)", r"\1", pattern).replace("([^/]+)", session_id)[1:]
        for method in ("get", "post", "put", "patch", "delete"):
            if getattr(handler, method) is not getattr(RequestHandler, method):
                yield method.upper(), path


def status_of(server, method, path, headers):
    """By a raw request, since urllib would not ask for an upgrade."""
    headers = {"Host": f"127.0.0.1:{server.port}", "Content-Length": "2", **headers}
    headers |= UPGRADE if path.endswith("channel") else {}
    lines = [f"{method} /user/al/{path}?notebook=a.ipynb&path=f HTTP/1.1"]
    lines += [f"{name}: {value}" for name, value in headers.items()]
    with socket.create_connection(("127.0.0.1", server.port), 60) as connection:
        connection.sendall("\r\n".join([*lines, "", "{}"]).encode())
        with connection.makefile() as answer:
            return int(answer.readline().split()[1])


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """A server under a base URL, with a password and no token."""
    folder = tmp_path_factory.mktemp("guarded")
    (folder / "config.py").write_text(AUTHORIZER)
    options = [f"--config={folder / 'config.py'}"]
    options += [f"--PasswordIdentityProvider.hashed_password={passwd('sesame', 'sha256')}"]
    with Server(folder / "root", *options, base_url="/user/al/", token="") as server:
        server.log_in("sesame")
        yield server


def test_every_route_refuses_strangers_the_unauthorized_and_foreign_origins(guarded):
    session_id = guarded.session("a.ipynb").rpartition("/")[2]
    routes = sorted(table(session_id), key=lambda route: route[0] == "DELETE")
    actions = SPEC["paths"]["/sessions/{id}/{action}"]["parameters"][1]["schema"]["enum"]
    described = sum(len(set(item) - {"parameters"}) for item in SPEC["paths"].values())
    assert len(routes) == described - 1 + len(actions)
    for method, path in routes:
        refused = [
            {},
            {"Authorization": "token wrong"},
            guarded.auth | {"Deny": "read write execute"},
            guarded.auth | {"Origin": "http://foreign.example"},
        ]
        if (method == "POST" and path != "agentkernel/sessions") or path.endswith("channel"):
            refused.append(guarded.auth | {"Deny": "execute"})
        for headers in refused:
            status = status_of(guarded, method, path, headers)
            assert status == 403 or (status == 404 and "Origin" in headers), (path, headers)
        allowed = status_of(guarded, method, path, guarded.auth)
        finds_nothing = path.endswith(("file", "reject", "revert", "attach-kernel", "undo", "redo"))
        assert allowed in (101, 200, 204, 400) or (allowed == 404 and finds_nothing), path


def test_no_route_reaches_a_notebook_outside_the_root(guarded, tmp_path):
    (guarded.root / "link").symlink_to(tmp_path)
    for path in ("../a.ipynb", str(tmp_path / "a.ipynb"), "link/a.ipynb", ".hidden/a.ipynb"):
        assert guarded.post("agentkernel/sessions", {"notebook": path}).status == 403
        assert guarded.get(f"agentkernel/sessions?notebook={path}").status == 403
    assert not list(tmp_path.iterdir())

    shared = {"JUPYTER_DATA_DIR": guarded.env["JUPYTER_DATA_DIR"]}
    with Server(tmp_path / "other", env=shared) as other:
        foreign_id = other.session("a.ipynb").rpartition("/")[2]
    for method, path in table(foreign_id):
        if foreign_id in path:
            assert status_of(guarded, method, path, guarded.auth) in (400, 403), path


def test_no_decision_writes_to_a_project_above_the_root(tmp_path):
    (top := tmp_path / "project").mkdir()
    (top / "pyproject.toml").touch()
    with Server(top / "notebooks") as server:
        with Session.open(server.root / "a.ipynb", warm_spare=False) as session:
            session.execute("!echo new > ../a.txt")
            assert session.accept() == ["a.txt"]
        for decision in ("accept", "revert"):
            answer = server.post(f"{server.session('a.ipynb')}/{decision}", {})
            assert answer.status == 400 and "outside the server's root" in answer.json["message"]
    assert (top / "a.txt").exists()


def test_the_magics_work_under_a_password_and_their_port_needs_its_secret(guarded):
    with guarded.kernel("magic.ipynb") as kernel:
        assert kernel.run("%%agent --exec\nx = 42", "a").ok
        address = kernel.value(f"__import__('os').environ[{private_port.VARIABLE!r}]").strip("'")
        ran = kernel.run(f"%%agent --exec\nimport os; {private_port.VARIABLE!r} in os.environ", "b")
        assert ran.outputs[1]["text/plain"] == "False"
    route = guarded.session("magic.ipynb")
    assert guarded.post(f"{route}/turns", {"code": "x"}).json["text"] == "42"
    with socket.create_connection(("127.0.0.1", int(address.split(":")[0])), 60) as stranger:
        stranger.sendall(b"0" * 32)
        assert stranger.recv(100) == b""
