import pytest

from agentkernel.testing import ScriptedModel, python

pytestmark = pytest.mark.anyio


async def test_a_list_of_replies(host):
    replies = [["Let me see.", python("print(6 * 7)")], lambda request: request.results[0]]
    with ScriptedModel(replies) as model:
        host.configure(base_url=model.url)
        assert (await host.turn("Multiply")).status == "ok"
        assert host.shown("text-delta") == "Let me see.42"
        assert await host.compact() == model.summary
        assert "no more replies" in (await host.turn("More")).error.message
    assert model.requests[0].tools[0] == "python"


async def test_replies_chosen_by_prompt(host):
    script = {"Set x": [python("x = 1"), "Set."], "Greet": ["Hello."]}
    host.facts["date"] = "It is Monday."
    with ScriptedModel(lambda request: script[request.prompt][request.step], delay=0.001) as model:
        host.configure(base_url=model.url)
        await host.turn("Greet")
        await host.turn("Set x")
        assert host.shown("text-delta") == "Hello.Set."
        assert "KeyError('Unknown')" in (await host.turn("Unknown")).error.message
