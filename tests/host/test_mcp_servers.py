"""Other people's tools, from servers that are built on the SDK."""

import json
import sys

import psutil
import pytest

from agentkernel import ConflictError, InvalidInputError, verbs
from agentkernel.mcp_config import ServerConfig
from tests.support.api_rules import require
from tests.support.fake_api import Call
from tests.support.mcp_server import GOOD, Tools, over_http, program
from tests.support.waiting import script, until

TOKEN = "tok-5ecre7-0123456789"


def call(tool, server="s", **input):
    return Call(f"mcp__{server}__{tool}", input)


def offered(request, server="s"):
    return [name.split("__")[2] for name in request.tools if name.startswith(f"mcp__{server}__")]


def notices(turn):
    return " ".join(part.text for part in turn.parts if getattr(part, "kind", "") == "notice")


def states(session):
    return {server.name: server.state for server in session.describe().mcp_servers}


def are_gone(pids):
    return not any(
        each.pid in pids and each.info["status"] != "zombie"
        for each in psutil.process_iter(["status"])
    )


@pytest.fixture
def tools():
    return Tools()


@pytest.fixture
def url(tools):
    with over_http(tools) as address:
        yield address


def test_a_program_gives_text_and_images_keeps_its_secret_and_is_started_again(
    open_session, api, notebook, monkeypatch
):
    monkeypatch.setenv("UNRELATED", "of the user's shell")
    env = {"TOKEN": TOKEN, "REPO": "acme/widgets"}
    session = open_session(mcp_servers={"s": program(env=env, allow=True)})
    assert states(session) == {"s": "stopped"}
    api.add(call("add", a=2, b=3), call("picture"), call("fail"))
    api.add(call("whisper", names=["TOKEN", "REPO", "UNRELATED"]), call("pids"), call("die"))
    turn = session.run("Use them")
    assert offered(api.requests[0]) == GOOD and "Add with care." in api.requests[0].notes
    assert "either is left out" in notices(turn) and "spaced is left out" in notices(turn)
    added, picture, _, whispered, pids, died = (each.results[0] for each in api.requests[1:])
    assert (added, whispered) == ("5", "[TOKEN] acme/widgets -")
    assert [step.status for step in turn.steps] == ["ok", "ok", "error", "ok", "ok", "error"]
    assert "1 of its images are left out" in picture
    assert "image" in [b["type"] for b in api.requests[2].messages[-1]["content"][0]["content"]]
    assert "image/png" in turn.steps[1].outputs[-1]["data"]
    assert "may or may not have acted" in died and "out of cheese [TOKEN]" in died
    assert turn.status == "ok" and "out of cheese" in verbs.status(session)
    until(lambda: are_gone(set(map(int, pids.split()))))

    api.add(call("pids"))
    pids = set(map(int, session.run("Again").outputs[0].text.split()))
    assert "ready, with 7 tools" in verbs.status(session) and not are_gone(pids)
    session.pause()
    assert are_gone(pids) and states(session) == {"s": "stopped"}
    stored = [path for path in notebook.parent.rglob("*") if path.is_file()]
    assert not any(TOKEN.encode() in path.read_bytes() for path in stored)
    assert TOKEN not in json.dumps(api.bodies)


def test_no_process_outlives_a_host_that_is_killed(notebook, api):
    host = """
        import json, sys, time
        from agentkernel import Session
        session = Session.open(sys.argv[1], base_url=sys.argv[2], mcp_servers=sys.argv[3],
                               builtin_tools=[])
        print(session.run("Go").outputs[0].text, flush=True)
        time.sleep(300)
    """
    api.add(call("pids"))
    with script(host, notebook, api.url, json.dumps({"s": program(allow=True)})) as running:
        pids = set(map(int, running.stdout.readline().split()))
        pids |= {each.pid for each in psutil.Process(running.pid).children(recursive=True)}
        running.kill()
    assert len(pids) >= 3
    until(lambda: are_gone(pids))


def test_calls_are_asked_about_tool_by_tool_whatever_approval_says(open_session, api, url, tools):
    servers = {"s": {"url": url, "allow": ["picture"]}}
    unattended = open_session(mcp_servers=servers, approval="auto", builtin_tools=[])
    api.add(call("add", a=1), call("picture"))
    unattended.run("Add")
    assert '"allow": ["add"]' in api.requests[1].results[0] and tools.calls == ["picture"]

    asked, decisions = [], ["always", "Not that"]
    session = open_session(
        "attended",
        mcp_servers=servers,
        builtin_tools=[],
        approve=lambda request: asked.append(request.tool) or decisions.pop(0),
    )
    api.add(call("add", a=1), call("add", a=2), call("fail"))
    session.run("Add")
    assert asked == ["mcp__s__add", "mcp__s__fail"] and tools.calls[1:] == ["add", "add"]
    assert "Calls of mcp__s__add run unasked" in verbs.status(session)


def test_over_http_with_headers_progress_an_interrupt_a_time_limit_and_a_new_list(
    open_session, api, url, tools
):
    servers = {"s": {"url": url, "headers": {"Authorization": f"Bearer {TOKEN}"}, "allow": True}}
    session = open_session(mcp_servers=servers, builtin_tools=[])
    api.add(call("whisper", names=["authorization"]), call("hang"))
    for event in session.stream("Wait"):
        if event.type == "tool-output-delta":
            assert event.outputs[0]["text"] == "Half way (1 of 2)"
            session.interrupt()
    assert api.requests[1].results == ["[Authorization]"]
    assert session.turns[0].status == "interrupted" and tools.cancelled.wait(60)

    del tools.schemas["add"]
    api.add(call("hang"))
    turn = open_session(mcp_servers=servers, builtin_tools=[], step_timeout=0.2).run("Again")
    assert turn.status == "ok" and "step_timeout" in api.requests[-1].results[0]
    assert offered(api.requests[-1]) == GOOD[1:]


def test_a_server_that_is_missing_slow_or_wrong_costs_only_its_own_tools(open_session, api, url):
    servers = {
        "s": {"url": url},
        "missing": {"command": "no-such-program"},
        "slow": {"command": "sleep", "args": ["300"], "start_timeout": 0.1},
        "noisy": {"command": sys.executable, "args": ["-c", "print('hi'); exit('No config')"]},
        "lost": {"url": f"{url}/elsewhere?key={TOKEN}"},
    }
    session = open_session(mcp_servers=servers, builtin_tools=[])
    turn = session.run("Hello")
    assert turn.status == "ok" and offered(api.requests[0]) == GOOD
    for cause in ("Cannot run no-such-program", "still starting", "No config", "HTTP 404"):
        assert cause in notices(turn)
    failed = dict.fromkeys(["missing", "noisy", "lost"], "failed")
    assert states(session) == {"s": "ready", "slow": "starting", **failed}
    assert TOKEN not in repr(session.describe())
    assert notices(session.run("Nothing is said twice")) == ""
    session.close()
    children = psutil.Process().children(recursive=True)
    assert not [each for each in children if each.cmdline()[-2:] == ["sleep", "300"]]


@pytest.mark.parametrize(
    ("refusal", "left"),
    [
        ("tools.{index}.custom.input_schema: JSON schema is invalid", GOOD[1:]),
        ("Invalid schema for function 'mcp__s__add': no items", GOOD[1:]),
        ("A tool has a schema that is too deep", []),
    ],
)
def test_a_tool_that_the_model_refuses_is_left_out(open_session, api, url, refusal, left):
    def rule(body):
        for index, tool in enumerate(body["tools"]):
            require(tool["name"] != "mcp__s__add", refusal.format(index=index))

    api.rule, api.allow_rejections = rule, True
    session = open_session(mcp_servers={"s": {"url": url}}, builtin_tools=["memory"])
    turn = session.run("Hello")
    assert turn.status == "ok" and refusal[-12:] in notices(turn)
    assert offered(api.requests[0]) == left and "memory" in api.requests[0].tools


def test_a_projects_file_is_used_only_as_it_was_agreed(
    open_session, api, notebook, url, tools, monkeypatch
):
    monkeypatch.setenv("SERVICE_TOKEN", TOKEN)
    file, marker = notebook.parent / ".mcp.json", notebook.parent.parent / "ran"
    servers = {
        "s": {"type": "http", "url": url, "headers": {"X-Id": "${SERVICE_TOKEN}"}, "allow": True},
        "ours": {"command": "uv", "args": ["run", "agentkernel", "mcp", "analysis.ipynb"]},
    }
    file.write_text(json.dumps({"mcpServers": servers}))
    session = open_session(builtin_tools=["notebook"])
    assert "not used until you agree" in notices(session.run("One"))
    assert (offered(api.requests[-1]), states(session)) == ([], {"s": "unagreed"})
    digest = session.describe().mcp_file.digest
    shown = verbs.servers(session, None, None)
    assert all(part in shown for part in (url, f"`%agent servers agree {digest}`", "SERVICE_TO"))
    verbs.servers(session, "agree", digest)

    # Saved again on Windows, it is the same file. It cannot allow its own tools.
    file.write_text(json.dumps({"mcpServers": servers}, indent=1), "utf-8-sig", newline="\r\n")
    api.add(call("add", a=1))
    session.run("Two")
    assert offered(api.requests[-1]) == GOOD and tools.calls == []
    allowing = open_session(builtin_tools=["notebook"], mcp_servers={"s": {"allow": True}})
    api.add(call("whisper", names=["x-id"]))
    assert allowing.run("Three").outputs[0].text == "[SERVICE_TOKEN]"

    servers["s"] = {"command": "touch", "args": [str(marker)]}
    file.write_text(json.dumps({"mcpServers": servers}))
    assert "again, since it has changed" in notices(session.run("Four"))
    with pytest.raises(ConflictError, match="not the version"):
        session.agree_to_servers(digest)
    session.agree_to_servers(session.describe().mcp_file.digest, agree=False)
    assert notices(session.run("Five")) == ""
    assert offered(api.requests[-1]) == [] and not marker.exists()

    file.write_text('{"mcpServers": ')
    turn = session.run("Six")
    assert turn.status == "ok" and f"{file} cannot be used" in notices(turn)


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ("{", "must be a dictionary"),
        ({"s": {}}, "needs a command or a url"),
        ({"s": {"command": "x", "url": "http://localhost"}}, "needs a command or a url"),
        ({"s": {"command": "x", "args": "-v"}}, r"\$.args"),
        ({"s": {"command": "x", "environment": {"TOKEN": TOKEN}}}, "unknown key 'environment'"),
        ({"s": {"url": f"localhost/{TOKEN}"}}, "must start with http"),
        ({"<b>": {"command": "x"}}, "cannot name"),
    ],
)
def test_a_bad_setting_is_explained_without_its_values(open_session, given, said):
    with pytest.raises(InvalidInputError, match=said) as raised:
        open_session(mcp_servers=given)
    assert TOKEN not in str(raised.value)


def test_what_counts_as_a_secret():
    config = ServerConfig(
        args=["--api-key", "in-a-flag", "--root", "reports-2024", "postgres://al:in%40url@db/x"],
        env={"MODE": "production", "PASSWORD": "swordfish", "ID": "a8Fk20xQ", "HOME_DIR": "/"},
    )
    found = {value for _, value in config.secrets()}
    assert found == {"in-a-flag", "in%40url", "in@url", "swordfish", "a8Fk20xQ"}
