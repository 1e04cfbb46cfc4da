"""What the Messages API refuses, in its own words where they are known."""

import base64
import hashlib
import io
import json
import math
import re
from functools import lru_cache

from PIL import Image

from agentkernel.testing.script import as_blocks

FIELDS = {
    *("model", "max_tokens", "messages", "system", "tools", "tool_choice", "thinking", "stream"),
    *("cache_control", "output_config", "metadata", "stop_sequences", "service_tier"),
}
TOOL_FIELDS = {
    *("name", "description", "input_schema", "strict", "eager_input_streaming", "type"),
    *("input_examples", "defer_loading", "allowed_callers", "cache_control"),
}
# By type: the required fields, and the optional ones.
BLOCK_FIELDS = {
    "text": ({"text"}, {"cache_control", "citations"}),
    "image": ({"source"}, {"cache_control", "transformations"}),
    "document": ({"source"}, {"cache_control", "title", "context", "citations"}),
    "tool_use": ({"id", "name", "input"}, {"cache_control"}),
    "tool_result": ({"tool_use_id"}, {"content", "is_error", "status", "cache_control"}),
    "thinking": ({"thinking", "signature"}, set()),
    "redacted_thinking": ({"data"}, set()),
}
ROLE_BLOCKS = {
    "user": {"text", "image", "document", "tool_result"},
    "assistant": {"text", "tool_use", "thinking", "redacted_thinking"},
    "system": {"text"},
}
THINKING = ("thinking", "redacted_thinking")


class Rejected(Exception):
    def __init__(self, message, status=400, kind="invalid_request_error"):
        super().__init__(message)
        self.status, self.kind = status, kind


def require(condition, message):
    if not condition:
        raise Rejected(message)


def check(body, betas=(), signed=True):
    """Raise `Rejected` unless the API would take this request, whatever the model's limits."""
    _only(body, FIELDS, "")
    choice = body.get("tool_choice", {}).get("type")
    require(
        choice not in ("tool", "any"),
        'tool_choice: type "tool" and "any" are not supported for this model.',
    )
    thinking = body.get("thinking", {"type": "adaptive"})["type"]
    require(thinking == "adaptive", f'"thinking.type.{thinking}" is not supported for this model.')
    displays = ["summarized", "omitted"]
    displays += ["updates"] if "thinking-display-updates-2026-08-18" in betas else []
    require(
        body.get("thinking", {}).get("display", "omitted") in displays,
        "thinking.adaptive.display: Input should be 'summarized' or 'omitted'",
    )
    _check_tools(body.get("tools", []))
    check_messages(body["messages"])
    require(
        body["messages"][-1]["role"] != "assistant",
        "This model does not support assistant message prefill. "
        "The conversation must end with a user message.",
    )
    _check_markers(body)
    if signed:
        _check_signatures(body)


def check_messages(messages):
    require(messages, "messages: at least one message is required")
    require(len(messages) <= 100_000, "messages: at most 100000 messages are allowed")
    for index, message in enumerate(messages):
        place = f"messages.{index}"
        _only(message, {"role", "content"}, f"{place}.")
        require(message["role"] in ROLE_BLOCKS, f"{place}.role: Unexpected role")
        require(message["content"], f"{place}: all messages must have non-empty content")
        for position, block in enumerate(as_blocks(message["content"])):
            _check_block(block, ROLE_BLOCKS[message["role"]], f"{place}.content.{position}")
    turns = merged(messages)
    _check_turns(turns)
    images = _images(turns)
    require(len(images) <= 100, f"Too much media: 0 document pages + {len(images)} images > 100")
    side, which = (2000, " for many-image requests") if len(images) > 20 else (8000, "")
    require(
        all(max(_open(image["source"]["data"])[1]) <= side for image in images),
        f"At least one of the image dimensions exceed max allowed size{which}: {side} pixels",
    )


def merged(messages):
    """Consecutive messages of one role are one turn. Cache markers are not part of it."""
    turns = []
    for message in messages:
        blocks = [_unmarked(block) for block in as_blocks(message["content"])]
        if turns and turns[-1]["role"] == message["role"]:
            turns[-1]["content"] += blocks
        else:
            turns.append({"role": message["role"], "content": blocks})
    return turns


def prefixes(body):
    """A digest of the request up to each turn and up to its end, thinking aside."""
    tools = [_unmarked(tool) for tool in body.get("tools", [])]
    system = [_unmarked(block) for block in as_blocks(body.get("system", []))]
    running = hashlib.sha256(json.dumps([tools, system], sort_keys=True).encode())
    digests = [running.hexdigest()[:16]]
    for turn in merged(body["messages"]):
        content = [block for block in turn["content"] if block["type"] not in THINKING]
        running.update(json.dumps([turn["role"], content], sort_keys=True).encode())
        digests.append(running.hexdigest()[:16])
    return digests


def sign(thinking, prefix, previous):
    """A signature binds a block's text, the prefix, and the thinking block before it."""
    own = _digest(thinking + prefix)
    return f"{own}.{prefix}.{previous.partition('.')[0]}"


def last_signature(body):
    blocks = (block for turn in merged(body["messages"]) for block in turn["content"])
    return ["", *(block["signature"] for block in blocks if block["type"] == "thinking")][-1]


def count_tokens(body):
    """Four characters of JSON a token, and images by their area."""
    images = [image["source"]["data"] for image in _images(merged(body["messages"]))]
    system = list(map(_unmarked, as_blocks(body.get("system", []))))
    text = json.dumps([system, body.get("tools"), merged(body["messages"])], ensure_ascii=False)
    areas = (math.prod(math.ceil(side / 28) for side in _open(data)[1]) for data in images)
    return (len(text) - sum(map(len, images))) // 4 + sum(min(area, 4784) for area in areas)


def has_images(body):
    return bool(_images(merged(body["messages"])))


def _only(value, allowed, place):
    for name in value.keys() - allowed:
        raise Rejected(f"{place}{name}: Extra inputs are not permitted")


def _check_tools(tools):
    for index, tool in enumerate(tools):
        place = f"tools.{index}.custom."
        _only(tool, TOOL_FIELDS, place)
        pattern = "^[a-zA-Z0-9_-]{1,128}$"
        require(
            re.fullmatch(pattern, tool["name"]),
            f"{place}name: String should match pattern '{pattern}'",
        )
        schema = tool["input_schema"]
        require(
            not schema.keys() & {"oneOf", "allOf", "anyOf"},
            f"{place}input_schema does not support oneOf, allOf, or anyOf at the top level",
        )
        require(schema.get("type") == "object", f"{place}input_schema.type: should be 'object'")
        require(
            all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key) for key in schema.get("properties", {})),
            f"{place}input_schema.properties: Property keys should match pattern",
        )
        require(
            not (tool.get("strict") and '"nullable"' in json.dumps(schema)),
            f"{place}input_schema: a strict schema has a keyword that is not JSON Schema",
        )
    require(len({tool["name"] for tool in tools}) == len(tools), "tools: Tool names must be unique")


def _check_block(block, kinds, place):
    require(block["type"] in kinds, f"{place}: a `{block['type']}` block is not allowed here")
    required, optional = BLOCK_FIELDS[block["type"]]
    _only(block, required | optional | {"type"}, f"{place}.")
    require(required <= block.keys(), f"{place}: Field required")
    if block["type"] == "text":
        require(block["text"], f"{place}: text content blocks must be non-empty")
        require(
            block["text"].strip(), f"{place}: text content blocks must contain non-whitespace text"
        )
    elif block["type"] == "image":
        check_image(block["source"], place)
    elif block["type"] == "document":
        _only(block["source"], {"type", "media_type", "data"}, f"{place}.source.")
        is_pdf = block["source"]["media_type"] == "application/pdf"
        data = base64.b64decode(block["source"]["data"])
        require(is_pdf and b"%PDF-" in data, f"{place}: The PDF specified was not valid.")
    elif block["type"] == "tool_use":
        require(
            re.fullmatch("[a-zA-Z0-9_-]+", block["id"]),
            f"{place}.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'",
        )
        require(isinstance(block["input"], dict), f"{place}.tool_use.input: should be a dictionary")
    elif block["type"] == "tool_result":
        parts = as_blocks(block.get("content") or [])
        require(not {"status", "is_error"} <= block.keys(), f"{place}: both status and is_error")
        if block.get("is_error"):
            require(parts, f"{place}: content cannot be empty if `is_error` is true")
            require(
                all(part["type"] == "text" for part in parts),
                f"{place}: all content must be type `text` if `is_error` is true",
            )
        for index, part in enumerate(parts):
            _check_block(part, {"text", "image"}, f"{place}.content.{index}")


def check_image(source, place):
    _only(source, {"type", "media_type", "data"}, f"{place}.source.")
    data, kind = source["data"], source["media_type"]
    require(data, f"{place}: image cannot be empty")
    require(
        len(data) <= 5242880,
        f"{place}: image exceeds 5 MB maximum: {len(data)} bytes > 5242880 bytes",
    )
    require(
        _open(data)[0] == kind,
        f"{place}: The image was specified using the {kind} media type, "
        f"but does not appear to be a valid {kind} image",
    )


def _check_turns(turns):
    open_calls, seen = [], set()
    for index, turn in enumerate([*turns, {"role": "end", "content": []}]):
        place, content = f"messages.{index}", turn["content"]
        answered = [block["tool_use_id"] for block in content if block["type"] == "tool_result"]
        for call_id in answered:
            require(
                call_id in open_calls,
                f"{place}: unexpected `tool_use_id` found in `tool_result` blocks: {call_id}. Each "
                "`tool_result` block must have a corresponding `tool_use` block in the previous "
                "message.",
            )
            require(
                answered.count(call_id) == 1,
                f"{place}: each tool_use must have a single result. Found multiple `tool_result` "
                f"blocks with id: {call_id}",
            )
        leading = {block.get("tool_use_id") for block in content[: len(answered)]}
        missing = ", ".join(call_id for call_id in open_calls if call_id not in leading)
        require(
            not missing,
            f"{place}: `tool_use` ids were found without `tool_result` blocks immediately after: "
            f"{missing}. Each `tool_use` block must have a corresponding `tool_result` block in "
            "the next message.",
        )
        open_calls = [block["id"] for block in content if block["type"] == "tool_use"]
        for call_id in open_calls:
            require(call_id not in seen, f"{place}: `tool_use` ids must be unique")
            seen.add(call_id)
        if turn["role"] == "assistant":
            require(
                content[-1]["type"] not in THINKING,
                f"{place}: The final block in an assistant message cannot be `thinking`",
            )
        elif turn["role"] == "system":
            require(
                index and turns[index - 1]["role"] == "user",
                f"{place}: role 'system' must follow a 'user' message",
            )
            require(
                all(later["role"] == "assistant" for later in turns[index + 1 : index + 2]),
                f"{place}: role 'system' must precede an 'assistant' message or end the array",
            )


def cache_markers(body):
    """The time to live of each marker, in order."""
    blocks = [block for message in body["messages"] for block in as_blocks(message["content"])]
    marked = [*body.get("tools", []), *as_blocks(body.get("system", [])), *blocks, body]
    return [part["cache_control"].get("ttl", "5m") for part in marked if "cache_control" in part]


def _check_markers(body):
    ttls = cache_markers(body)
    require(
        len(ttls) <= 4,
        f"A maximum of 4 blocks with cache_control may be provided. Found {len(ttls)}.",
    )
    require(
        ttls == sorted(ttls),
        "a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block",
    )


def _check_signatures(body):
    previous = None
    for index, (turn, prefix) in enumerate(
        zip(merged(body["messages"]), prefixes(body), strict=False)
    ):
        for block in (block for block in turn["content"] if block["type"] == "thinking"):
            invalid = f"messages.{index}: Invalid `signature` in `thinking` block"
            require(block["signature"].count(".") == 2, invalid)
            own, bound_to, before = block["signature"].split(".")
            require(
                own == _digest(block["thinking"] + bound_to),
                f"messages.{index}: `thinking` or `redacted_thinking` blocks in the latest "
                "assistant message cannot be modified.",
            )
            # Thinking may be removed from the start, but not from the middle.
            require(
                bound_to == prefix and previous in (None, before),
                f"{invalid}. The block is bound to a different conversation. Remove the block, or "
                'set `thinking.block_binding.prefix_mismatch_behavior` to "drop_block".',
            )
            previous = own


def _images(turns):
    blocks = (block for turn in turns for block in turn["content"])
    parts = (part for block in blocks for part in as_blocks(block.get("content") or [block]))
    return [part for part in parts if part["type"] == "image"]


@lru_cache(256)
def _open(data):
    try:
        image = Image.open(io.BytesIO(base64.b64decode(data)))
    except (OSError, ValueError):
        return None, (0, 0)
    return image.get_format_mimetype(), image.size


def _unmarked(value):
    return {name: part for name, part in value.items() if name != "cache_control"}


def _digest(text):
    return hashlib.sha256(text.encode()).hexdigest()[:16]
