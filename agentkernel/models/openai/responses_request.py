"""A request in the Responses API's form."""

from collections.abc import Iterator, Mapping
from typing import Any

from agentkernel.entries.base import Json
from agentkernel.entries.blocks import (
    Document,
    Image,
    Media,
    Message,
    Opaque,
    Reasoning,
    Text,
    ToolResult,
    ToolUse,
    alternating,
    documents_as_text,
    is_blank,
    without_final_reasoning,
)
from agentkernel.models.interface import Request
from agentkernel.models.openai import parts
from agentkernel.models.provider import Terms

PROVIDER = "openai"
OPTIONS = {
    "documents": r"\bpdf\b|input_file|file_data|file input",
    "summary": r"reasoning.summar|parameter: 'reasoning'",
    "encrypted-reasoning": "encrypted content is not supported",
}


def parameters(request: Request, terms: Terms) -> dict[str, Any]:
    sent = alternating(accepted(message, terms.model) for message in request.messages)
    sent = sent if terms.takes("documents") else list(map(documents_as_text, sent))
    options: dict[str, Any] = {
        "model": terms.model,
        "instructions": request.system,
        "input": [item for message in sent for item in _items(message, request.images)],
        # Undo and fork need the history to be ours.
        "store": False,
    }
    if request.tools:
        # Left unsaid, `strict` would make every optional parameter a required one.
        loose = {"type": "function", "strict": False}
        options["tools"] = [loose | parts.function(tool) for tool in request.tools]
    if terms.takes("encrypted-reasoning"):
        options["include"] = ["reasoning.encrypted_content"]
    reasoning = {"effort": terms.effort, "summary": "auto" if terms.takes("summary") else None}
    if any(reasoning.values()):
        options["reasoning"] = {name: value for name, value in reasoning.items() if value}
    if terms.output_is_known:
        options["max_output_tokens"] = terms.max_output
    return options


def accepted(message: Message, model: str) -> Message:
    """Of reasoning, only this API's own items go back, and each needs something to follow it."""
    blocks = [
        block
        for block in message.content
        if (isinstance(block, Opaque) and block.provider == PROVIDER)
        or not (isinstance(block, Reasoning) or is_blank(block))
    ]
    return Message(message.role, without_final_reasoning(blocks))


def _items(message: Message, images: Mapping[str, bytes]) -> Iterator[Json]:
    def part(block: Text | Media) -> Json:
        if isinstance(block, Text):
            return {"type": "input_text", "text": block.text}
        if isinstance(block, Document):
            data = parts.data_url(block, images)
            return {"type": "input_file", "filename": block.title, "file_data": data}
        return {"type": "input_image", "image_url": parts.data_url(block, images), "detail": "auto"}

    said = []
    for block in message.content:
        match block:
            case Opaque(item=item):
                yield item
            case ToolUse(call_id):
                call = {"type": "function_call", "call_id": parts.call_id(call_id)}
                yield call | parts.function_call(block)
            case ToolResult(call_id, content):
                plain = all(isinstance(each, Text) for each in content)
                yield {
                    "type": "function_call_output",
                    "call_id": parts.call_id(call_id),
                    "output": parts.joined_text(content) if plain else list(map(part, content)),
                }
            case Text(text, phase=phase) if message.role == "assistant":
                labelled = {"phase": phase} if phase else {}
                yield {"type": "message", "role": "assistant", "content": text, **labelled}
            case Text() | Image() | Document():
                said.append(part(block))
    if said:
        yield {"type": "message", "role": "user", "content": said}
