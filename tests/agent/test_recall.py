import json

import pytest

from agentkernel.agent import context
from agentkernel.entries import Rebase, StepStarted
from tests.support.fake_api import Call, Thinking

pytestmark = pytest.mark.anyio

REMEMBER = Call("memory", {"action": "remember", "key": "codename", "text": "BLUEBIRD"})
FORGET = Call("memory", {"action": "forget", "key": "codename"})
SEARCH = Call("memory", {"action": "search", "query": "codename"})


def last_request(api):
    return json.dumps(api.requests[-1].body)


async def test_a_new_session_knows_memory_and_hears_of_changes(api, host):
    host.memory.remember("units", "metric", "user")
    await host.turn("One")
    await host.turn("Two")
    host.memory.remember("units", "imperial", "user")
    await host.turn("Three")
    assert ["metric" in request.notes for request in api.requests] == [True, False, False]
    assert "imperial" in api.requests[-1].notes
    assert "metric" not in last_request(api)


async def test_a_forgotten_item_is_gone_from_every_branch(api, host):
    host.memory.remember("units", "metric")
    api.add([Thinking("BLUEBIRD matters."), REMEMBER], SEARCH)
    await host.turn("One")
    assert "BLUEBIRD" in api.requests[-1].results[0]
    assert len(host.logged(Rebase)) == 1
    whole = host.log
    host.memory.forget("codename")
    for length in range(len(whole) + 1):
        host.log = whole[:length]
        if length > 2 and not host.logged(StepStarted):
            continue  # The call never ran here, so its text never was a memory.
        for prompt in ("Two", "Three"):
            assert (await host.turn(prompt)).status == "ok"
            assert "BLUEBIRD" not in last_request(api)
            assert "codename" not in last_request(api)
            assert last_request(api).count("metric") == 1
        assert len(host.logged(Rebase)) <= 2


@pytest.mark.parametrize("replies", [[REMEMBER, FORGET], [[REMEMBER, SEARCH, FORGET]]])
async def test_forgetting_takes_effect_within_the_turn(api, host, replies):
    api.add(*replies)
    assert (await host.turn("Go")).status == "ok"
    assert "BLUEBIRD" not in last_request(api)
    api.add(REMEMBER)
    await host.turn("Go")
    assert "BLUEBIRD" in api.requests[-1].results[0]


async def test_a_forgotten_summary_leaves_search_results(api, host):
    host.memory.add_summary("old", "Earlier", "The codename\nis BLUEBIRD.")
    api.add(SEARCH)
    await host.turn("One")
    assert "BLUEBIRD" in last_request(api)
    host.memory.forget("session:old")
    await host.turn("Two")
    assert "BLUEBIRD" not in last_request(api)


async def test_memory_stays_out_of_messages_and_summaries(api, host):
    host.memory.remember("units", "metric")
    api.add([Thinking("They like metric."), REMEMBER], SEARCH)
    await host.turn("One")
    exported = json.dumps(context.messages(host))
    await host.compact()
    for word in ("metric", "BLUEBIRD", "codename"):
        assert word not in exported + last_request(api)
    await host.turn("Two")
    assert "metric" in api.requests[-1].notes


async def test_a_large_memory_is_told_in_part(api, host):
    host.configure(context_limit=4000)
    for number in range(20):
        host.memory.remember(f"fact {number}", "Some words. " * 10)
    await host.turn("One")
    await host.turn("Two")
    first, second = (request.notes for request in api.requests)
    assert ["fact 19" in first, "fact 0" in first, "search" in first] == [True, False, True]
    assert second == ""


async def test_a_broken_memory_file_costs_only_the_memory(api, host):
    host.memory.remember("units", "metric")
    host.memory.files["project"].write_text("{")
    assert (await host.turn("One")).status == "ok"
    (notice,) = host.emitted("notice")
    assert str(host.memory.files["project"]) in notice.text
