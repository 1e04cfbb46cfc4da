"""The sandbox runs what any computer runs: here a web server, and a browser."""

import os
import shutil

import pytest

from tests.support.fake_api import python

# It gives a cookie at /login, and every page shows the cookies that came with its request.
SITE = """\
%%writefile serve.py
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

class Page(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        if self.path == "/login":
            self.send_header("Set-Cookie", "user=ada; Max-Age=3600")
        self.end_headers()
        self.wfile.write(f"<p>cookies: {self.headers['Cookie']}</p>".encode())

server = ThreadingHTTPServer(("127.0.0.1", 0), Page)
print(server.server_port, flush=True)
server.serve_forever()
"""
SERVE = """
import subprocess, sys
port = int(subprocess.Popen([sys.executable, "serve.py"], stdout=subprocess.PIPE,
                            stderr=subprocess.DEVNULL).stdout.readline())
"""
FETCH = """
import http.client
connection = http.client.HTTPConnection("127.0.0.1", port)
connection.request("GET", "/")
print(connection.getresponse().read().decode())
"""
BROWSER = """
def visit(page):
    command = [*browser, "--user-data-dir=profile", "--dump-dom", f"http://127.0.0.1:{port}/{page}"]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=90)
    print(ran.stdout or ran.stderr)
"""


@pytest.fixture
def browser():
    program = shutil.which("chromium")
    if not program and not os.environ.get("CI"):
        pytest.skip("chromium is not on PATH.")
    assert program, "chromium is not on PATH."
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync"
    flags += " --disable-background-networking --disable-component-update --no-proxy-server"
    # No name resolves, so the browser reaches nothing but the test's own server.
    only_ours = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    return [program, *flags.split(), only_ours, *(["--no-sandbox"] if os.geteuid() == 0 else [])]


def test_a_web_server_started_in_one_turn_answers_in_the_next(session, api):
    api.add(python(SITE), python(SERVE), "It is up.")
    session.run("Serve a page")
    api.add(python(FETCH), lambda request: request.results[0])
    assert "<p>cookies: None</p>" in session.run("Fetch it").text


def test_a_browsers_profile_survives_a_pause(session, browser):
    session.execute(SITE)
    first = session.execute(f"browser = {browser!r}{SERVE}{BROWSER}visit('login')")
    assert "cookies: None" in first.text
    session.pause()
    # The fork has no folders of its own yet, so its profile can only come from the checkpoint.
    with session.fork("elsewhere") as fork:
        for resumed in (session, fork):
            assert "cookies: user=ada" in resumed.execute(f"{SERVE}visit('')").text
