"""A request in the form of Chat Completions, with what its servers have added to that."""

from collections.abc import Iterator, Mapping
from typing import Any

from agentkernel.entries.base import Json
from agentkernel.entries.blocks import (
    Block,
    Image,
    Message,
    Opaque,
    Reasoning,
    Text,
    Thinking,
    ToolResult,
    ToolUse,
    alternating,
    documents_as_text,
    is_blank,
)
from agentkernel.models.caching import CACHE_OPTIONS, cache_marker
from agentkernel.models.catalog import claude
from agentkernel.models.interface import Request
from agentkernel.models.openai import parts
from agentkernel.models.provider import Terms

PROVIDER = "openai-chat"
OPTIONS = {
    **CACHE_OPTIONS,
    "usage": "stream_options",
    # OpenAI's reasoning models want the newer name, which Ollama does not know.
    "max_tokens": "use 'max_completion_tokens'",
    # A call has no reasoning once another provider made it, or a rebase dropped that.
    "unsigned-calls": "missing a .?thought_signature",
    "unreasoned-calls": r"reasoning_content.{0,40}(is missing|must be passed)",
    "reasoning": r"reasoning(_content|_details)?\b.{0,60}(unsupported|not permitted|not allowed)",
}
# What Gemini takes in place of a signature, for a call that it did not make.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}


def parameters(request: Request, terms: Terms) -> dict[str, Any]:
    messages: list[Json] = [{"role": "system", "content": request.system}]
    for message in alternating(accepted(each, terms.model) for each in request.messages):
        if message.role == "assistant":
            messages.append(_reply(message.content, terms))
        else:
            messages += _from_user(message.content, request.images)
    # Other models cache unasked.
    if claude(terms.model) and (marker := cache_marker(terms)):
        for each in (messages[0], messages[-1]):
            if isinstance(each["content"], str):
                each["content"] = [{"type": "text", "text": each["content"]}]
            each["content"][-1] |= marker
    options: dict[str, Any] = {"model": terms.model, "messages": messages}
    if request.tools:
        functions = map(parts.function, request.tools)
        options["tools"] = [{"type": "function", "function": each} for each in functions]
    if terms.takes("usage"):
        options["stream_options"] = {"include_usage": True}
    if terms.effort:
        options["reasoning_effort"] = terms.effort
    if terms.output_is_known:
        name = "max_tokens" if terms.takes("max_tokens") else "max_completion_tokens"
        options[name] = terms.max_output
    return options


def accepted(message: Message, model: str) -> Message:
    """Reasoning goes back only with a reply that says how, and that holds more than reasoning."""
    # Many of these servers drop a file without a word.
    blocks = [block for block in documents_as_text(message).content if not is_blank(block)]
    said: list[Block] = [block for block in blocks if not isinstance(block, Reasoning)]
    return Message(message.role, blocks if said and _extras(blocks) else said)


def _extras(blocks: list[Block]) -> Json:
    """What `ChatParser` kept of a reply for its server."""
    ours = (each for each in blocks if isinstance(each, Opaque) and each.provider == PROVIDER)
    return next((each.item for each in ours), {})


def _reply(blocks: list[Block], terms: Terms) -> Json:
    extras = _extras(blocks)
    reply: Json = {"role": "assistant", "content": parts.joined_text(blocks) or None}
    if terms.takes("reasoning"):
        if details := extras.get("reasoning_details"):
            reply["reasoning_details"] = details
        elif field := extras.get("field"):
            reply[field] = "".join(each.text for each in blocks if isinstance(each, Thinking))
    calls: list[Json] = [
        {"id": parts.call_id(each.id), "type": "function", "function": parts.function_call(each)}
        for each in blocks
        if isinstance(each, ToolUse)
    ]
    for call, extra in zip(calls, extras.get("calls", ()), strict=False):
        call.update({"extra_content": extra} if extra else {})
    if calls:
        reply["tool_calls"] = calls
        if not terms.takes("unsigned-calls"):
            calls[0].setdefault("extra_content", _UNSIGNED)
        if not terms.takes("unreasoned-calls"):
            reply.setdefault("reasoning_content", " ")
    return reply


def _from_user(blocks: list[Block], images: Mapping[str, bytes]) -> Iterator[Json]:
    """A result holds only text, so its images follow in the user's message."""
    said: list[Text | Image] = []
    for block in blocks:
        if isinstance(block, ToolResult):
            call_id, text = parts.call_id(block.call_id), parts.joined_text(block.content)
            if shown := [each for each in block.content if isinstance(each, Image)]:
                said += [Text(f"The call {call_id} displayed:"), *shown]
            yield {"role": "tool", "tool_call_id": call_id, "content": text or "(an image follows)"}
        elif isinstance(block, Text | Image):
            said.append(block)
    if any(isinstance(block, Image) for block in said):
        content = [
            {"type": "text", "text": block.text}
            if isinstance(block, Text)
            else {"type": "image_url", "image_url": {"url": parts.data_url(block, images)}}
            for block in said
        ]
        yield {"role": "user", "content": content}
    elif said:
        # Not every server takes a list of parts.
        yield {"role": "user", "content": parts.joined_text(said)}
