"""What OpenAI's two protocols have in common."""

import base64
import hashlib
import json
from collections.abc import Iterable, Mapping

from agentkernel.entries.base import Json
from agentkernel.entries.blocks import Block, Image, Media, Text, ToolUse
from agentkernel.entries.conversation import Usage
from agentkernel.models.counts import billed, token_counts
from agentkernel.models.deltas import Counted

_LONGEST_ID = 40


def call_id(stored: str) -> str:
    """Another provider's id may be too long for these."""
    if len(stored) <= _LONGEST_ID:
        return stored
    return "call_" + hashlib.sha256(stored.encode()).hexdigest()[:24]


def function_call(call: ToolUse) -> Json:
    return {"name": call.name, "arguments": json.dumps(call.input, ensure_ascii=False)}


def function(tool: Json) -> Json:
    described = {"description": tool["description"]} if tool.get("description") else {}
    # Both refuse an object that does not list its properties.
    schema = {"properties": {}} | tool["input_schema"]
    return {"name": tool["name"], **described, "parameters": schema}


def data_url(image: Media, images: Mapping[str, bytes]) -> str:
    data = base64.b64encode(images[image.source.name]).decode()
    media_type = image.source.media_type if isinstance(image, Image) else "application/pdf"
    return f"data:{media_type};base64,{data}"


def joined_text(blocks: Iterable[Block]) -> str:
    return "\n\n".join(block.text for block in blocks if isinstance(block, Text))


def counted(usage: Json, prompt: str, completion: str) -> Counted:
    """`prompt` and `completion` name the fields. Their count of the input includes the cache's."""
    counts, details = token_counts(usage), token_counts(usage.get(f"{prompt}_details"))
    whole = counts.get(prompt, 0)
    read = min(details.get("cached_tokens", 0), whole)
    written = min(details.get("cache_write_tokens", 0), whole - read)
    # Gemini counts its thinking only in the total.
    output = max(counts.get(completion, 0), counts.get("total_tokens", 0) - whole)
    used = Usage(
        input_tokens=whole - read - written,
        output_tokens=output,
        cache_creation_input_tokens=written,
        cache_read_input_tokens=read,
    )
    return Counted(used, cost=billed(usage))
