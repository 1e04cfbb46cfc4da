"""The other tests are worth only as much as the fake is strict."""

import pytest

from tests.support.api_rules import Rejected, check, prefixes, sign
from tests.support.stand_in_host import png


def user(*content):
    return {"role": "user", "content": list(content)}


def assistant(*content):
    return {"role": "assistant", "content": list(content)}


def text(words):
    return {"type": "text", "text": words}


def image(width, kind="image/png"):
    return {
        "type": "image",
        "source": {"type": "base64", "media_type": kind, "data": png(width, 1)},
    }


def thought(messages, previous=""):
    signature = sign("Hm.", prefixes({"messages": messages})[-1], previous)
    return {"type": "thinking", "thinking": "Hm.", "signature": signature}


HI = user(text("Hi"))
CALL = {"type": "tool_use", "id": "a", "name": "python", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "a", "content": "1"}
THOUGHT = thought([HI])


@pytest.mark.parametrize(
    ("messages", "words"),
    [
        ([], "at least one"),
        ([user()], "non-empty content"),
        ([user(text(" "))], "non-whitespace"),
        ([user({**text("Hi"), "note": "news"})], "Extra inputs"),
        ([HI, assistant(text("So"))], "prefill"),
        ([HI, assistant(CALL), HI], "without `tool_result`"),
        ([HI, assistant(CALL), user(text("First"), RESULT)], "without `tool_result`"),
        ([user(RESULT)], "unexpected `tool_use_id`"),
        ([HI, assistant(CALL), user(RESULT, RESULT)], "single result"),
        ([HI, assistant(CALL), user(RESULT), assistant(CALL), user(RESULT)], "unique"),
        ([HI, assistant(CALL), user({**RESULT, "is_error": True, "content": ""})], "be empty"),
        (
            [HI, assistant(CALL), user({**RESULT, "is_error": True, "content": [image(1)]})],
            "`text`",
        ),
        ([HI, assistant(THOUGHT), HI], "final block"),
        ([HI, assistant({**THOUGHT, "thinking": "No."}, text("So")), HI], "modified"),
        ([user(text("Edited")), assistant(THOUGHT, text("So")), HI], "different conversation"),
        ([user(image(8001))], "8000 pixels"),
        ([user(*[image(2001)] * 21)], "2000 pixels"),
        ([user(*[image(1)] * 101)], "Too much media"),
        ([user(image(1, "image/jpeg"))], "valid image/jpeg"),
        ([user(*[{**text("Hi"), "cache_control": {"type": "ephemeral"}}] * 5)], "maximum of 4"),
    ],
)
def test_what_the_api_refuses(messages, words):
    with pytest.raises(Rejected, match=words):
        check({"messages": messages})


def test_thinking_may_go_from_the_start_but_not_from_the_middle():
    messages, signature = [HI], ""
    for _ in range(3):
        block = thought(messages, signature)
        messages, signature = [*messages, assistant(block, text("So")), HI], block["signature"]
    check({"messages": [HI, assistant(text("So")), *messages[2:]]})
    with pytest.raises(Rejected, match="different conversation"):
        check({"messages": [*messages[:3], assistant(text("So")), *messages[4:]]})
    with pytest.raises(Rejected, match="different conversation"):
        check({"messages": messages, "system": "Changed"})
