import json
import shutil
import sys
from importlib import resources
from subprocess import run
from urllib.parse import quote

import jsonschema
import pytest
import yaml
from openapi_spec_validator import validate
from websocket import create_connection

from agentkernel import ModelError, Session
from tests.support.fake_api import Gate, python
from tests.support.server import Server
from tests.support.waiting import in_background, until

SPEC = yaml.safe_load(resources.files("agentkernel.server").joinpath("openapi.yaml").read_text())


def conforms(value, name):
    jsonschema.validate(value, {"$ref": f"#/components/schemas/{name}", **SPEC})
    return value


def events_of(response):
    for line in response:
        if line.startswith(b"data: "):
            yield json.loads(line.removeprefix(b"data: "))


def execute(server, route, code):
    return server.post(f"{route}/turns", {"code": code}).json["text"]


def names(server, notebook):
    return [each["name"] for each in server.get(f"agentkernel/sessions?notebook={notebook}").json]


def test_a_turn_over_http_as_json_and_as_events(server, api):
    validate(yaml.safe_load(server.get("agentkernel/openapi.yaml").text))
    route = server.session("http.ipynb")
    assert server.session("http.ipynb") == route
    api.add(python("x = 21; print(x)"), "Set.", python("x * 2"), "Doubled.")
    turn = conforms(server.post(f"{route}/turns", {"prompt": "Set x"}).json, "Turn")
    assert (turn["status"], turn["text"], turn["outputs"][0]["text"]) == ("ok", "Set.", "21\n")
    headers = server.auth | {"Accept": "text/event-stream"}
    with server.open("POST", f"{route}/turns", {"prompt": "Double"}, headers) as response:
        assert response.headers["Content-Type"] == "text/event-stream"
        events = list(events_of(response))
    assert (events[0]["type"], events[-1]["turn"]["text"]) == ("start", "Doubled.")
    said = server.get(f"{route}/messages").json
    assert (said["status"], len(said["messages"])) == ("active", 8)
    (listed,) = server.get("agentkernel/sessions?notebook=http.ipynb").json
    assert conforms(listed, "Session")["size"] > 0 and listed["notebook"] == "http.ipynb"
    assert server.post(f"{route}/undo").status == 200
    assert len(server.get(f"{route}/turns").json) == 1
    assert server.post(f"{route}/pause").json["status"] == "paused"
    assert server.request("DELETE", route).status == 204
    assert server.get(route).json["code"] == "SESSION_NOT_FOUND"


def test_bad_requests_get_a_code_and_a_message(server):
    route = server.session("bad.ipynb")
    for path, body, status, code in [
        ("agentkernel/sessions", b"{", 400, "INVALID_INPUT"),
        ("agentkernel/sessions", b"[" * 100_000, 400, "INVALID_INPUT"),
        ("agentkernel/sessions", {"notebook": 5}, 400, "INVALID_INPUT"),
        ("agentkernel/sessions", {"notebook": "a\0"}, 400, "INVALID_INPUT"),
        ("agentkernel/sessions", {"notebook": "a.ipynb", "name": "<b>"}, 400, "INVALID_INPUT"),
        (f"{route}/turns", {"prompt": " "}, 400, "INVALID_INPUT"),
        (f"{route}/turns", {}, 400, "INVALID_INPUT"),
        (f"{route}/turns", {"prompt": "x" * 3_000_000}, 413, "LIMIT_EXCEEDED"),
        (f"{route}/turns", b" " * 17 * 2**20, 413, "LIMIT_EXCEEDED"),
        (f"{route}/redo", b"", 404, "NOT_FOUND"),
        ("agentkernel/sessions/..%2F..%2Fx/turns", {"prompt": "a"}, 404, "SESSION_NOT_FOUND"),
    ]:
        answer = server.post(path, body)
        assert (answer.status, answer.json["code"]) == (status, code), (path, answer.text)
    assert (
        server.post("agentkernel/sessions", b'\xef\xbb\xbf{"notebook": "bad.ipynb"}').status == 200
    )


def test_a_turn_goes_on_without_its_caller_and_a_new_watcher_misses_nothing(server, api):
    route, gate = server.session("watched.ipynb"), Gate()
    api.add(["First half. ", gate, "Second half."])
    headers = server.auth | {"Accept": "text/event-stream"}
    with server.open("POST", f"{route}/turns", {"prompt": "Talk"}, headers) as response:
        next(event for event in events_of(response) if event["type"] == "text-delta")
    gate.wait()
    assert server.post(f"{route}/turns", {"prompt": "More"}).json["code"] == "SESSION_BUSY"
    channel = create_connection(
        f"ws{server.url[4:]}{route}/channel", header=server.auth, timeout=60
    )
    try:
        for junk in ("nonsense", '{"kind": "request", "id": 7, "command": {"method": "no"}}'):
            channel.send(junk)
            assert json.loads(channel.recv())["error"]["code"] == "INVALID_INPUT"
        channel.send(json.dumps({"kind": "request", "id": 1, "command": {"method": "watch"}}))
        text = json.loads(channel.recv())["result"]["running"]["parts"][-1]["text"]
        gate.open()
        while (event := json.loads(channel.recv()).get("event", {})).get("type") != "finish":
            text += event["text"] if event.get("type") == "text-delta" else ""
    finally:
        channel.close()
    assert (text, event["turn"]["status"]) == ("First half. Second half.", "ok")


def test_a_terminal_finds_the_server_through_the_lock(server):
    route = server.session("shared.ipynb")
    execute(server, route, "numbers = (n for n in range(3))")
    command = [sys.executable, "-m", "agentkernel", "exec", "shared.ipynb", "next(numbers)"]
    assert run(command, cwd=server.root, capture_output=True, text=True).stdout == "0\n"
    assert execute(server, route, "next(numbers)") == "1"


def test_an_approval_over_http_survives_its_callers_leaving(server, api):
    route = server.session("ask.ipynb")
    api.add(python("x = 1"), python("y = 1"), "Over.")
    with Session.open(server.root / "ask.ipynb", approval="ask") as session:
        headers = server.auth | {"Accept": "text/event-stream"}
        with server.open("POST", f"{route}/turns", {"prompt": "Set"}, headers) as response:
            asked = next(e for e in events_of(response) if e["type"] == "approval-request")
        assert server.get(route).json["pending"]["input"] == {"code": "x = 1"}
        answer = {"decision": "deny", "reason": "Use y"}
        assert server.post(f"{route}/approvals/{asked['call_id']}", answer).status == 200
        until(lambda: not server.get(route).json["busy"])
        assert "Use y" in api.requests[-2].results[0]
        api.add(python("z = 1"))
        body = {"prompt": "Again", "approves": True}
        running = in_background(server.post, f"{route}/turns", body)
        pending = until(lambda: server.get(route).json["pending"])
        server.post(f"{route}/approvals/{pending['call_id']}", {"decision": "allow"})
        assert running.result().json["status"] == "ok"
        assert list(session.variables()) == ["z"]


def test_a_download_is_an_attachment_whatever_its_name(server):
    route = server.session("download.ipynb")
    execute(server, route, "open('a\"\\n<b>.html', 'w').write('<script>')")
    got = server.get(f"{route}/file?path=a%22%0A%3Cb%3E.html")
    assert (got.text, got.headers["Content-Type"]) == ("<script>", "application/octet-stream")
    assert got.headers["Content-Disposition"] == "attachment; filename*=UTF-8''a%22%0A%3Cb%3E.html"
    assert server.get(f"{route}/file?path=../session.json").status == 404


def test_history_follows_a_notebook_and_a_new_one_of_the_old_name_starts_empty(server):
    def rename(old, new):
        assert server.request("PATCH", f"api/contents/{old}", {"path": new}).status == 200
        notebook = new if new.endswith(".ipynb") else f"{new}/c.ipynb"
        until(lambda: server.get(route).json.get("notebook") == notebook)

    (server.root / "a.ipynb").write_text(
        '{"cells":[],"metadata":{},"nbformat":4,"nbformat_minor":5}'
    )
    (server.root / "sub").mkdir()
    route = server.session("a.ipynb", "mine")
    execute(server, route, "x = 1; live = (n for n in [5]); open('f', 'w').write('file')")
    rename("a.ipynb", "b.ipynb")
    assert (names(server, "a.ipynb"), names(server, "b.ipynb")) == ([], ["mine"])
    assert execute(server, route, "next(live)") == "5"
    with Session.open(server.root / "b.ipynb", "mine") as session:
        session.memory["units"] = "metric"
    for old, new in (("b.ipynb", "sub/c.ipynb"), ("sub", "moved")):
        rename(old, new)
        with Session.open(server.root / new.removesuffix("/c.ipynb") / "c.ipynb", "mine") as moved:
            assert moved.memory["units"] == "metric"
        assert execute(server, route, "x, open('f').read()") == "(1, 'file')"
    shutil.copytree(server.root / "moved", server.root / "copied", symlinks=True)
    copy = server.session("copied/c.ipynb", "mine")
    assert copy != route and execute(server, copy, "x += 1; x") == "2"
    assert execute(server, route, "x") == "1"
    assert server.request("DELETE", "api/contents/moved/c.ipynb").status == 204
    until(lambda: names(server, "moved/c.ipynb") == [])
    assert len(list(server.root.glob("moved/.agentkernel/*/log.jsonl"))) == 1


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_everything_is_there_after_the_server_restarts(tmp_path, api, ending):
    server = Server(tmp_path / "root", env={"AGENTKERNEL_BASE_URL": api.url})
    with server:
        route = server.session("a.ipynb")
        api.add(python("x = 42; open('f', 'w').write('file')"), "Stored.")
        server.post(f"{route}/turns", {"prompt": "Store"})
        session = Session.open(server.root / "a.ipynb")
        getattr(server, ending)()
    assert "Traceback" not in server.log
    with server, session:
        assert execute(server, route, "x, open('f').read()") == "(42, 'file')"
        assert session.turns[0].prompt == "Store"
        assert not session.closed and session.execute("x").text == "42"


def test_the_servers_token_is_masked(server):
    route = server.session("token.ipynb")
    assert execute(server, route, f"print({server.token!r})").strip() == "[JUPYTER_TOKEN]"


def test_reviewing_over_http(server):
    (server.root / "reviewed").mkdir()
    route, file = server.session("reviewed/a.ipynb"), server.root / "reviewed/a.txt"
    execute(server, route, "!echo one > a.txt; echo two > b.txt")
    first, _ = conforms(server.get(f"{route}/review").json, "Review")["files"]
    assert first["diff"].endswith("+one\n")
    conforms(server.post(f"{route}/reject", {"paths": ["b.txt"]}).json, "Turn")
    file.write_text("mine")
    refusal = server.post(f"{route}/accept", {})
    assert (refusal.status, refusal.json["code"]) == (409, "CONFLICT")
    file.unlink()
    assert server.post(f"{route}/accept", {"paths": "a.txt"}).status == 400
    assert server.post(f"{route}/accept", {}).json == {"paths": ["a.txt"]}
    assert file.read_text() == "one\n"
    assert server.post(f"{route}/revert", {}).json == {"paths": ["a.txt"]}
    assert not file.exists()


def test_branching_comparing_and_exporting_over_http(server):
    (server.root / "deep").mkdir()
    route = server.session("deep/travel.ipynb")
    execute(server, route, "x = 1")
    execute(server, route, "x = 2; open('f.txt', 'w').write('abc')")
    assert conforms(server.get(f"{route}/contents").json, "Contents")["files"] == {"f.txt": 3}
    assert list(conforms(server.get(f"{route}/diff").json, "Diff")["variables"]["changed"]) == ["x"]
    assert list(server.get(f"{route}/diff?old=0&new=1").json["variables"]["added"]) == ["x"]

    fork = conforms(server.post(f"{route}/fork", {"name": "early", "at": 1}).json, "Session")
    assert (fork["name"], fork["notebook"]) == ("early", "deep/travel.ipynb")
    assert execute(server, f"agentkernel/sessions/{fork['id']}", "x") == "1"

    assert server.post(f"{route}/checkout", {"turn": 1}).json["notices"] == []
    assert execute(server, route, "x") == "1"
    nodes = [conforms(node, "Node") for node in server.get(f"{route}/timeline").json]
    assert [(node["number"], node["parent"]) for node in nodes] == [(1, 0), (2, 1), (3, 1)]

    report = server.post(f"{route}/export", {"path": "out.ipynb", "clean": True}).json
    assert (conforms(report, "Export")["path"], report["different"]) == ("deep/out.ipynb", {})
    assert "x = 1" in (server.root / report["path"]).read_text()
    assert server.request("PATCH", route, {"name": "late"}).json["name"] == "late"
    assert server.get(f"{route}/verify").json == {"problems": []}
    assert server.post(f"{route}/gc").json["freed"] >= 0
    assert server.post(f"{route}/undo", b"not read").status == 200

    assert server.get(f"{route}/diff?old=one").status == 400
    for action, body, status in [
        ("checkout", b"", 400),
        ("checkout", {"turn": 99}, 404),
        ("fork", {"name": "early"}, 409),
        ("export", {"path": "../../out.ipynb"}, 400),
        ("export", {"path": "n" * 300 + ".ipynb"}, 400),
    ]:
        assert server.post(f"{route}/{action}", body).status == status, (action, body)


@pytest.mark.parametrize("name", ["n" * 300 + ".ipynb", "é" * 200, "d/" * 3000 + "a.ipynb"])
def test_a_name_that_no_file_could_have_is_a_bad_request(server, name):
    created = server.post("agentkernel/sessions", {"notebook": name})
    assert (created.status, "too long" in created.json["message"]) == (400, True)
    assert server.get(f"agentkernel/sessions?notebook={quote(name)}").status == 400


def test_a_compaction_holds_up_no_request_and_is_interrupted_by_its_id(server, api, monkeypatch):
    route, gate = server.session("compacting.ipynb"), Gate()
    monkeypatch.setattr(api, "summary", ["So far", gate])
    with Session.open(server.root / "compacting.ipynb") as session:
        session.run("Hello")
        compacting = in_background(session.compact)
        gate.wait()
        assert server.post(f"{route}/interrupt?operation=another", {"reason": "any"}).status == 200
        operation = server.get(route).json["operation"]
        assert operation and not compacting.done()
        assert server.post(f"{route}/interrupt?operation={operation}").status == 200
        with pytest.raises(ModelError, match="Interrupted"):
            compacting.result(60)
    gate.open()


def test_a_reader_that_stalls_is_sent_the_latest_outputs_and_not_all_before_them(server):
    route, frames = server.session("flood.ipynb"), 16
    code = f"""if True:
        import base64, os, time
        from IPython.display import clear_output, display
        for frame in range({frames}):
            clear_output(wait=True)
            display({{"image/png": base64.b64encode(os.urandom(3 * 10**6)).decode()}}, raw=True)
            time.sleep(0.3)
    """
    headers = server.auth | {"Accept": "text/event-stream"}
    with server.open("POST", f"{route}/turns", {"code": code}, headers) as response:
        until(lambda: not server.get(route).json["busy"])
        events = list(events_of(response))
    sent = [event for event in events if event["type"] == "tool-output-delta" and event["outputs"]]
    # The sockets' own buffers hold a few.
    assert len(sent) <= 4
    assert events[-1]["turn"]["status"] == "ok"
    assert len(events[-1]["turn"]["parts"][0]["outputs"]) == 1


def test_a_prompt_takes_attachments_and_is_steered_over_http_and_from_a_terminal(server, api):
    route, gate = server.session("steered.ipynb"), Gate()
    assert server.post(f"{route}/steer", {"text": "Too early"}).status == 404
    api.add([gate, python("print(open('attachments/a.txt').read())")], "Done.")
    wanted = {"prompt": "Read", "attachments": [{"name": "a.txt", "data": "aGVsbG8="}]}
    running = in_background(lambda: server.post(f"{route}/turns", wanted).json)
    gate.wait()
    assert server.post(f"{route}/steer", {"text": "Be brief"}).status == 200
    command = [sys.executable, "-m", "agentkernel", "steer", "steered.ipynb", "And kind"]
    run(command, cwd=server.root, check=True)
    gate.open()
    assert running.result(60)["outputs"][0]["text"] == "hello\n"
    last = json.dumps(api.requests[-1].messages[-1])
    assert "Be brief" in last and "And kind" in last


def test_a_projects_mcp_servers_are_shown_and_agreed_to(server):
    (server.root / "tools").mkdir()
    entry = {"mcpServers": {"time": {"command": "no-such-program"}}}
    (server.root / "tools" / ".mcp.json").write_text(json.dumps(entry))
    route = server.session("tools/a.ipynb") + "/servers"
    shown = conforms(server.get(route).json, "Servers")
    assert (shown["servers"][0]["state"], shown["file"]["agreement"]) == ("unagreed", "waiting")
    assert server.post(route, {"digest": "stale"}).status == 409
    agreed = server.post(route, {"digest": shown["file"]["digest"]}).json
    assert (agreed["servers"][0]["state"], agreed["file"]["agreement"]) == ("stopped", "agreed")


def test_approaches_are_explored_and_kept(server, api):
    route = server.session("explored.ipynb")
    api.add(python("score = 3"), "Three.")
    found = server.post(f"{route}/explorations", {"approaches": {"one": "Try it"}}).json
    assert conforms(found, "Exploration")["approaches"][0]["scalars"] == {"score": 3}
    assert server.get(f"{route}/explorations").json == [found]
    assert server.post(f"{route}/explorations", {"approaches": {"one": "Again"}}).status == 409
    assert (
        conforms(server.post(f"{route}/keep", {"name": "one"}).json, "Turn")["answer"] == "Three."
    )
