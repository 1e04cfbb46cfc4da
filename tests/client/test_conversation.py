import json

import pytest

from agentkernel import InvalidInputError, ModelError
from tests.support.fake_api import Call, HttpError, python


def sent(api):
    return json.dumps(api.requests[-1].body)


def test_changing_tools_model_system_or_memory_never_breaks_the_next_request(open_session, api):
    def lookup(key: str):
        return key

    changes = [{}, {"tools": [lookup]}, {"model": "claude-sonnet-5-6"}, {"system": "Be brief."}, {}]
    for number, options in enumerate(changes):
        with open_session(**options) as session:
            session.memory[f"fact{number}"] = f"value{number}"
            session.memory.pop(f"fact{number - 1}", None)
            assert session.run(f"Turn {number}").status == "ok"
    assert "Be brief." in api.requests[-1].system
    assert "value4" in sent(api) and "value3" not in sent(api)
    assert not api.rejections


def test_memory_crosses_sessions_outlasts_undo_and_can_be_forgotten(open_session, api, tmp_path):
    first, second = open_session("first"), open_session("second")
    api.add(Call("memory", {"action": "remember", "key": "units", "text": "Prefers furlongs"}))
    turn = first.run("Note my preference")
    assert "units" in turn.steps[0].outputs[0]["text"]
    assert "furlongs" not in json.dumps(first.take_snapshot())
    first.undo()
    second.run("Hello")
    assert "Prefers furlongs" in sent(api)
    assert (
        second.inspect()["memory"]["items"] == dict(first.memory) == {"units": "Prefers furlongs"}
    )
    del second.memory["units"]
    first.redo()
    for session in (first, second):
        session.run("And now?")
        assert "furlongs" not in sent(api)
    files = [path for path in (tmp_path / "memory").rglob("*") if path.is_file()]
    assert files and not any("furlongs" in path.read_text() for path in files)


def test_ending_leaves_a_summary_that_a_later_session_finds(open_session, api):
    api.summary = "We chose the zebra model."
    first = open_session("first")
    first.run("Choose a model")
    assert (first.end(), first.status) == ("We chose the zebra model.", "paused")
    api.add(Call("memory", {"action": "search", "query": "zebra"}))
    open_session("later").run("What did we choose?")
    assert "We chose the zebra model." in api.requests[-1].results[0]


def test_compaction_keeps_the_log_and_undo_crosses_it(session, api):
    session.execute("frame = 1")
    for number in range(5):
        session.run(f"Question {number}")
    api.summary = HttpError(400, "No summary today")
    with pytest.raises(ModelError, match="No summary today"):
        session.compact()
    api.summary = "Earlier questions."
    assert "Earlier questions." in session.compact()
    session.run("After")
    assert "Question 0" not in sent(api) and "frame" in sent(api) and "Question 4" in sent(api)
    assert len(session.turns) == 7 and session.inspect()["session"]["summary"]
    session.undo(2)
    session.run("Before it")
    assert "Question 0" in sent(api)


def test_a_snapshot_continues_in_another_session(open_session, api):
    first = open_session("first", system="Speak of {{topic}}.", state={"topic": "owls"})
    api.add(python("x = 1"), "Set.")
    first.run("Set x")
    snapshot = json.loads(json.dumps(first.take_snapshot(preset="session")))
    assert set(snapshot) == {"version", "messages", "state", "compaction", "pending", "system"}
    assert set(first.take_snapshot(include=["state"])) == {"version", "state"}
    assert "system" not in first.take_snapshot(preset="session", exclude=["system"])

    second = open_session("second", state={"other": 1})
    second.load_snapshot(snapshot)
    assert second.state.get() == {"topic": "owls"}
    assert second.messages() == first.messages()
    assert second.run("Go on").status == "ok"
    assert "Speak of owls." in api.requests[-1].system and "Set x" in sent(api)
    second.undo(2)
    assert (second.messages(), second.state.get()) == ([], {"other": 1})
    for bad in ({}, {"messages": 5}, {"version": 2, "state": {}}, {"messages": [{"role": "x"}]}, 5):
        with pytest.raises(InvalidInputError):
            second.load_snapshot(bad)


def test_a_session_is_rebuilt_from_an_applications_messages(session, api):
    kept = [{"role": "user", "content": "I am Ada."}, {"role": "assistant", "content": "Hello."}]
    session.restore(messages=kept)
    assert [message["role"] for message in session.messages()] == ["user", "assistant"]
    assert session.run("Who am I?").status == "ok"
    assert "I am Ada." in sent(api)
