"""What OpenAI's two protocols refuse. Each check gives the request in the Messages API's form.

The fields that each may hold come from the SDK's types, which are generated from the API's schema.
"""

import hashlib
import json
import re

from openai.types import chat, responses, shared_params
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from openai.types.responses.response_input_item_param import FunctionCallOutput

from agentkernel.agent.context.notes import CLOSE, OPEN
from agentkernel.testing.script import as_blocks
from tests.support import api_rules
from tests.support.api_rules import Rejected, require

_ITEMS = {
    "message": responses.EasyInputMessageParam,
    "reasoning": responses.ResponseReasoningItemParam,
    "function_call": responses.ResponseFunctionToolCallParam,
    "function_call_output": FunctionCallOutput,
}
_ROLES = {
    "user": chat.ChatCompletionUserMessageParam,
    "assistant": chat.ChatCompletionAssistantMessageParam,
    "tool": chat.ChatCompletionToolMessageParam,
}
# What other servers have added.
_REASONING = {"reasoning", "reasoning_content", "reasoning_details"}


def seal(item_id):
    return hashlib.sha256(item_id.encode()).hexdigest()


def check_responses(body):
    _fits(body, ResponseCreateParamsStreaming)
    require(body.get("store") is False, "This fake stores nothing, so store must be false.")
    require(body.get("max_output_tokens", 16) >= 16, "Invalid 'max_output_tokens': below minimum.")
    for tool in body.get("tools", []):
        _fits(tool, responses.FunctionToolParam)
        require(tool.get("strict") is False, "Invalid schema: 'required' must list every key.")
    messages, items = [], body["input"]
    for item, following in zip(items, [*items[1:], {}], strict=True):
        _fits(item, _ITEMS[item["type"]])
        if item["type"] == "reasoning":
            _check_reasoning(item, following)
        elif item["type"] == "function_call":
            messages.append(_message("assistant", [_call(item["call_id"], item, 64)]))
        elif item["type"] == "function_call_output":
            messages.append(_result(item["call_id"], _parts(item["output"], "input_")))
        else:
            prefix = "input_" if item["role"] == "user" else "output_"
            messages.append(_message(item["role"], _parts(item["content"], prefix)))
    return _as_messages(body, body["instructions"], body.get("tools", []), messages)


def check_chat(body):
    _fits(body, CompletionCreateParamsStreaming)
    require(body.get("tools") != [], "Invalid 'tools': empty array.")
    tools = [tool["function"] for tool in body.get("tools", [])]
    for tool in tools:
        _fits(tool, shared_params.FunctionDefinition)
    system, *rest = body["messages"]
    require(system["role"] == "system", "The instructions must come first.")
    messages = []
    for message in rest:
        role = message["role"]
        _fits(message, _ROLES[role], _REASONING if role == "assistant" else ())
        content = _parts(message.get("content") or [], "")
        has_image = any(part["type"] == "image" for part in content)
        require(role == "user" or not has_image, "Image URLs are only allowed for role 'user'.")
        if role == "tool":
            messages.append(_result(message["tool_call_id"], content))
        else:
            calls = message.get("tool_calls", ())
            require(calls != [], "Invalid 'tool_calls': empty array.")
            content += [_call(call["id"], call["function"], 40) for call in calls]
            messages.append(_message(role, content))
    return _as_messages(body, _parts(system["content"], ""), tools, messages)


def _fits(value, kind, more=()):
    for name in value.keys() - kind.__annotations__.keys() - set(more):
        raise Rejected(f"Unknown parameter: '{name}'.")
    for name, annotation in kind.__annotations__.items():
        require(name in value or "Required[" not in str(annotation), f"Missing parameter: {name}.")


def _check_reasoning(item, following):
    if "encrypted_content" not in item:
        raise Rejected(f"Item with id '{item['id']}' not found.", 404)
    require(
        item["encrypted_content"] == seal(item["id"]),
        f"The encrypted content for item {item['id']} could not be verified.",
    )
    require(
        following.get("type") in ("reasoning", "function_call")
        or following.get("role") == "assistant",
        f"Item '{item['id']}' of type 'reasoning' was provided without its following item.",
    )


def _parts(content, prefix):
    if isinstance(content, str):
        # Notes and the prompt arrive as one text. `Request` needs them apart.
        texts = re.split(f"(?<={CLOSE})\n\n|\n\n(?={OPEN})", content)
        return [{"type": "text", "text": text} for text in texts]
    parts = []
    for part in content:
        if part["type"] == f"{prefix}text":
            parts += _parts(part["text"], prefix)
            continue
        if prefix and part["type"] == "input_file":
            kind, data = re.fullmatch(r"data:([\w/]+);base64,(.+)", part["file_data"]).groups()
            source = {"type": "base64", "media_type": kind, "data": data}
            parts.append({"type": "document", "source": source, "title": part["filename"]})
            continue
        require(part["type"] == ("input_image" if prefix else "image_url"), "Invalid content type.")
        url = part["image_url"] if prefix else part["image_url"]["url"]
        kind, data = re.fullmatch(r"data:(image/\w+);base64,(.+)", url).groups()
        parts.append(
            {"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}
        )
    return parts


def _call(call_id, function, longest):
    require(len(call_id) <= longest, f"Invalid id: string too long. Expected at most {longest}.")
    given = json.loads(function["arguments"])
    return {"type": "tool_use", "id": call_id, "name": function["name"], "input": given}


def _result(call_id, content):
    return _message("user", [{"type": "tool_result", "tool_use_id": call_id, "content": content}])


def _message(role, content):
    return {"role": role, "content": content}


def _as_messages(body, system, functions, messages):
    """Both protocols want each call answered at once, as the Messages API does."""
    require(body["stream"], "This fake only streams.")
    for function in functions:
        require(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", function["name"]), "Invalid function name.")
        require("properties" in function["parameters"], "object schema missing properties.")
    api_rules.check_messages(messages)
    require(messages[-1]["role"] == "user", "The last message must be a user's or a tool's.")
    return {
        "model": body["model"],
        "system": as_blocks(system),
        "tools": [{"name": each["name"], "input_schema": each["parameters"]} for each in functions],
        "messages": api_rules.merged(messages),
    }
