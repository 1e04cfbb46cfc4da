"""Taking in a conversation from elsewhere: a snapshot, a notebook or an application's database."""

import base64
import json
from collections.abc import Callable
from typing import Literal

import jiter
import msgspec
from msgspec import Struct

from agentkernel.agent.context import notes
from agentkernel.agent.context.documents import store_pdf
from agentkernel.agent.context.images import store_image
from agentkernel.agent.context.view import user
from agentkernel.entries.base import Json, sendable
from agentkernel.entries.blocks import Block, Image, Message, Role, Text, ToolUse, usable_id
from agentkernel.entries.conversation import Rebase
from agentkernel.errors import InvalidInputError, LimitExceededError

MAX_MESSAGES = 100_000
_NO_RESULT = "No result of this call was kept. It may or may not have run."


class _Block(Struct, tag_field="type"):
    """A block as a caller may give it, which is looser than the stored one."""


class _Text(_Block, tag="text"):
    text: str


class _Source(Struct):
    type: Literal["base64"]
    data: str


class _Image(_Block, tag="image"):
    source: _Source


class _Document(_Block, tag="document"):
    source: _Source
    title: str | None = None


class _Call(_Block, tag="tool_use"):
    id: str
    name: str
    input: Json = {}


class _Result(_Block, tag="tool_result"):
    tool_use_id: str
    content: str | list[_Text | _Image] | None = None
    is_error: bool | None = None


class _Thinking(_Block, tag="thinking"):
    pass


class _RedactedThinking(_Block, tag="redacted_thinking"):
    pass


_AnyBlock = _Text | _Image | _Document | _Call | _Result | _Thinking | _RedactedThinking


class _Message(Struct):
    role: Role
    content: str | list[_AnyBlock]


def take_in(
    messages: object, put_blob: Callable[[bytes], str], summary: str | None = None
) -> Rebase:
    """The entry that starts the view anew from `messages`, repaired so that they can be sent."""
    if summary is not None and not isinstance(summary, str):
        raise InvalidInputError(f"The summary must be text, not {type(summary).__name__}.")
    intake = _Intake(put_blob)
    for index, message in enumerate(_parse(messages)):
        content = message.content
        for position, block in enumerate([_Text(content)] if isinstance(content, str) else content):
            intake.add(message.role, block, f"messages[{index}].content[{position}]")
    adopted = intake.finish()

    summary = sendable(summary) if summary and summary.strip() else None
    if summary:
        opening = notes.summary_note(summary)
        first = adopted[0].content[0] if adopted else None
        if isinstance(first, Text) and first.text == opening.text:
            adopted[0].content[0] = opening
        else:
            adopted.insert(0, user([opening]))
    if adopted and adopted[0].role == "assistant":
        adopted.insert(0, user([notes.note("news", "The conversation begins with your message.")]))
    return Rebase(reason="adopted", keep=0, messages=adopted, summary=summary)


def _parse(messages: object) -> list[_Message]:
    if isinstance(messages, list | tuple) and len(messages) > MAX_MESSAGES:
        message = f"There are {len(messages):,} messages. Pass the last {MAX_MESSAGES:,} at most."
        raise LimitExceededError(message)
    try:
        return msgspec.convert(messages, list[_Message], from_attributes=True)
    except msgspec.ValidationError as error:
        raise InvalidInputError(
            f"The messages cannot be used: {str(error).replace('`$', '`messages')}. Give a list of "
            '{"role": "user" or "assistant", "content": text or blocks}, with blocks of text, '
            "base64 images and PDFs, tool_use and tool_result. A system prompt goes in the system "
            "setting."
        ) from None


class _Intake:
    """Builds alternating messages, in which each call is answered at once."""

    def __init__(self, put_blob: Callable[[bytes], str]) -> None:
        self._put_blob = put_blob
        self._messages: list[Message] = []
        self._ids: set[str] = set()
        # The open calls, by the id that they came with and with the one that they have now.
        self._open: list[tuple[str, str]] = []
        self._results: list[Block] = []
        self._said: list[Block] = []

    def add(self, role: Role, block: _AnyBlock, place: str) -> None:
        match role, block:
            case _, _Thinking() | _RedactedThinking():
                pass
            case _, _Text(text) if not text.strip():
                pass
            case "assistant", _Text(text):
                self._reply().append(Text(sendable(text)))
            case "assistant", _Call(given_id, name, input):
                reply = self._reply()
                self._open.append((given_id, call_id := usable_id(given_id, self._ids)))
                reply.append(_plain_call(call_id, name, input, place))
            case "user", _Text(text):
                is_note = text.startswith(notes.OPEN)
                self._said.append(Text(sendable(text), "news" if is_note else None))
            case "user", _Image():
                self._said.append(self._image(block, place))
            case "user", _Document():
                self._said.append(self._pdf(block, place))
            case "user", _Result():
                self._answer(block, place)
            case _:
                kind_name = block.__struct_config__.tag
                raise InvalidInputError(
                    f"{place} is a block of type {kind_name}, which the role {role} cannot have. "
                    "Move it to a message of the other role."
                )

    def finish(self) -> list[Message]:
        """End the user's message, and give all messages so far."""
        for _, call_id in self._open:
            self._results.append(notes.result_blocks(call_id, _NO_RESULT, [], True)[0])
        if self._results or self._said:
            self._messages.append(user(self._results + self._said))
        self._open, self._results, self._said = [], [], []
        return self._messages

    def _reply(self) -> list[Block]:
        if self._results or self._said or not self._messages:
            self.finish().append(Message("assistant", []))
        return self._messages[-1].content

    def _answer(self, result: _Result, place: str) -> None:
        parts = (
            result.content if isinstance(result.content, list) else [_Text(result.content or "")]
        )
        text = notes.inert("\n".join(part.text for part in parts if isinstance(part, _Text)))
        images = [self._image(part, place) for part in parts if isinstance(part, _Image)]
        call = next((call for call in self._open if call[0] == result.tool_use_id), None)
        if call is None:
            quoted = notes.listing([f"A call that was not kept returned:\n{text}"], len(text) + 100)
            self._said += [notes.note("news", quoted), *images]
            return
        self._open.remove(call)
        block, after = notes.result_blocks(call[1], text, images, bool(result.is_error))
        self._results.append(block)
        self._said += after

    def _pdf(self, pdf: _Document, place: str) -> Block:
        try:
            title = sendable(pdf.title or "document.pdf")
            return store_pdf(title, base64.b64decode(pdf.source.data), self._put_blob)
        except ValueError as error:
            raise InvalidInputError(f"{place} holds a bad PDF: {error}. Remove it.") from None

    def _image(self, image: _Image, place: str) -> Image:
        try:
            return store_image(image.source.data, self._put_blob)
        except ValueError as error:
            raise InvalidInputError(f"{place} holds a bad image ({error}). Remove it.") from None


def _plain_call(call_id: str, name: str, input: Json, place: str) -> ToolUse:
    try:
        name, input = jiter.from_json(json.dumps([name, input], allow_nan=False).encode())
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInputError(f"The call at {place} is not plain JSON: {error}.") from None
    return ToolUse(call_id, name, input)
