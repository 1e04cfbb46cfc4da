"""Messages and their blocks, whichever provider they came from or go to.

Tags, field names and their order are the stored format: add fields only with a default.
"""

import base64
import re
import secrets
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any, Literal

import msgspec
from msgspec import Struct

from agentkernel.entries.base import Json

Role = Literal["user", "assistant"]
# Facts and memory describe the present, and are told again once a compaction has dropped them.
NoteKind = Literal["news", "facts", "memory", "summary"]


# A block holds only JSON data and other blocks, so it is never part of a reference cycle.
class _Block(Struct, tag_field="type", omit_defaults=True, frozen=True, gc=False):
    pass


class Text(_Block, tag="text", frozen=True):
    """`note` marks what the host wrote. Neither it nor `told` is ever sent."""

    text: str
    note: NoteKind | None = None
    # For a note of facts: a digest by key, and `None` for a fact that is gone.
    told: dict[str, str | None] | None = None
    # How OpenAI's models label what they say, which they need back.
    phase: str | None = None


class ImageBlob(_Block, tag="blob", frozen=True):
    """Where an image is stored, with its size in pixels and in bytes."""

    name: str
    media_type: str
    width: int
    height: int
    size: int


class Image(_Block, tag="image", frozen=True):
    source: ImageBlob


class DocumentBlob(_Block, tag="blob", frozen=True):
    name: str
    pages: int
    size: int


class Document(_Block, tag="document", frozen=True):
    """A PDF. `text` stands in for it where it cannot be sent."""

    source: DocumentBlob
    title: str
    text: str


class ToolUse(_Block, tag="tool_use", frozen=True):
    id: str
    name: str
    input: Json


class ToolResult(_Block, tag="tool_result", frozen=True):
    call_id: str = msgspec.field(name="tool_use_id")
    content: list[Text | Image]
    is_error: bool = False


class Thinking(_Block, tag="thinking", frozen=True):
    text: str = msgspec.field(name="thinking")
    # Text, and empty if unsigned. Older logs hold whatever a server sent, such as null.
    signature: Any
    # Whether it is what the model tells the user between calls, and is shown as text.
    spoken: bool = False


class RedactedThinking(_Block, tag="redacted_thinking", frozen=True):
    """Thinking that only its provider can read. Make one with `redacted_thinking`."""

    data: Any = msgspec.UNSET


class Opaque(_Block, tag="opaque", frozen=True):
    """An item that goes back unread to `provider`, and to no other. It lasts as thinking does."""

    provider: str
    item: Json


Reasoning = Thinking | RedactedThinking | Opaque
Media = Image | Document
Block = Text | Media | ToolUse | ToolResult | Reasoning


class Message(Struct, frozen=True, gc=False):
    role: Role
    content: list[Block]


def redacted_thinking(fields: Json) -> RedactedThinking:
    """A block that encodes to all of `fields`, known or not, since it must go back unchanged."""
    # msgspec cannot name a field with a character that JSON escapes.
    names = tuple(name for name in fields if name != "data" and not re.search(r'["\\\0-\37]', name))
    return _redacted_with(names)(fields.get("data", msgspec.UNSET), *map(fields.get, names))


@lru_cache(maxsize=32)
def _redacted_with(names: tuple[str, ...]) -> Callable[..., RedactedThinking]:
    """A subclass with these further fields. `type` is one of them, so that it keeps its place."""
    renamed = {f"field_{index}": name for index, name in enumerate(names)}
    fields = [(field, Any, msgspec.UNSET) for field in renamed]
    subclass: Callable[..., Any] = msgspec.defstruct(
        "RedactedThinking", fields, bases=(RedactedThinking,), tag=False, rename=renamed
    )
    return subclass


def usable_id(given: str, taken: set[str]) -> str:
    """`given`, or a new id if it is taken or not plain. The result is added to `taken`.

    Steps are logged by their call's id, and a stored call may later go to any provider.
    """
    if given in taken or not re.fullmatch(r"[\w-]+", given, re.ASCII):
        given = f"call_{secrets.token_hex(8)}"
    taken.add(given)
    return given


def is_blank(block: Block) -> bool:
    return isinstance(block, Text) and not block.text.strip()


def without_final_reasoning(blocks: Iterable[Block]) -> list[Block]:
    """The APIs refuse reasoning that led to nothing."""
    kept = list(blocks)
    while kept and isinstance(kept[-1], Reasoning):
        kept.pop()
    return kept


def documents_as_text(message: Message) -> Message:
    blocks = (
        Text(each.text, "news") if isinstance(each, Document) else each for each in message.content
    )
    return Message(message.role, list(blocks))


def alternating(messages: Iterable[Message]) -> list[Message]:
    """The messages with none empty, and with neighbours of one role joined."""
    joined: list[Message] = []
    for message in messages:
        if joined and joined[-1].role == message.role:
            joined[-1].content.extend(message.content)
        elif message.content:
            joined.append(Message(message.role, list(message.content)))
    return joined


def public_json(messages: Iterable[Message], images: Mapping[str, bytes]) -> list[Json]:
    """Messages as `Session.messages()` gives them: notes as plain text, and images inline."""

    def inline(blob: str, media_type: str) -> Json:
        data = base64.b64encode(images[blob]).decode()
        return {"type": "base64", "media_type": media_type, "data": data}

    def plain(block: Block) -> Json:
        match block:
            case Text(text):
                return {"type": "text", "text": text}
            case Image(source):
                return {"type": "image", "source": inline(source.name, source.media_type)}
            case Document(title=title):
                pdf = inline(block.source.name, "application/pdf")
                return {"type": "document", "source": pdf, "title": title}
        encoded: Json = msgspec.to_builtins(block)
        if isinstance(block, ToolResult):
            encoded["content"] = list(map(plain, block.content))
        return encoded

    return [{"role": each.role, "content": list(map(plain, each.content))} for each in messages]
