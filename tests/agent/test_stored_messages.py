"""`format-1` holds a log with every shape of block, written by the first release.

Beside it are the messages that the release gave for it, and those that it sent next.
"""

import base64
import json
from pathlib import Path

import pytest

from agentkernel.agent import context
from agentkernel.entries import Rebase, Reply
from agentkernel.entries.blocks import Opaque, Text
from agentkernel.store import log
from tests.support import api_rules
from tests.support.fake_api import Call

pytestmark = pytest.mark.anyio

FIXTURE = Path(__file__).with_name("format-1")
EXPECTED = json.loads((FIXTURE / "expected.json").read_text())


@pytest.fixture
def records():
    return log.Log(FIXTURE / "log.jsonl").load()


@pytest.fixture
def stored(host, records, monkeypatch):
    monkeypatch.setattr("agentkernel.agent.conversation.system_prompt", lambda *_: "Be brief.")
    monkeypatch.setitem(api_rules.BLOCK_FIELDS, "redacted_thinking", ({"data"}, {"origin"}))
    host.definitions = EXPECTED["tools"]
    host.blobs = {name: base64.b64decode(data) for name, data in EXPECTED["blobs"].items()}
    host.memory.add_summary("s1", "The session", "A scripted summary of the conversation.")
    host.log = [record.entry for record in records[1:]]
    return host


def test_a_stored_log_is_written_again_as_it_was(records):
    assert log.encode(records).splitlines() == (FIXTURE / "log.jsonl").read_bytes().splitlines()


async def test_a_stored_session_gives_and_sends_the_same_bytes(api, stored):
    assert json.dumps(context.messages(stored)) == json.dumps(EXPECTED["messages"])
    rebases = stored.logged(Rebase)
    assert (await stored.turn("Go on")).status == "ok"
    assert json.dumps(api.requests[0].messages) == json.dumps(EXPECTED["request"])
    assert stored.logged(Rebase) == rebases


async def test_redacted_thinking_goes_back_with_fields_that_are_unknown(api, stored):
    redacted = {"type": "redacted_thinking", "data": "xyz", "origin": [1, None]}
    api.add([redacted, "Yes."])
    assert [(await stored.turn(prompt)).status for prompt in "ab"] == ["ok", "ok"]
    assert redacted in api.requests[-1].messages[-2]["content"]


async def test_another_providers_item_is_stored_and_never_sent(api, host):
    await host.turn("One")
    content = [Opaque("other", {"encrypted": "sealed"}), Text("More.")]
    await host.append(Reply(content=content, model="other"))
    assert host.log[-1].content == content
    assert (await host.turn("Two")).status == "ok"
    for messages in (api.requests[-1].messages, context.messages(host)):
        assert "More." in json.dumps(messages) and "sealed" not in json.dumps(messages)


async def test_an_export_has_no_call_of_the_memory_tool(api, host):
    api.add(["Looking.", Call("memory", {"action": "search"})], "Nothing.")
    await host.turn("Search")
    exported = context.messages_to_export(host)
    said = [[block["text"] for block in message["content"]] for message in exported]
    assert said == [["Search"], ["Looking.", "Nothing."]]
