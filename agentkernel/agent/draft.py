"""A reply as it streams in."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import assert_never

import jiter
from msgspec.structs import replace

from agentkernel.agent.tools import INVALID_JSON, PYTHON
from agentkernel.entries.base import Json
from agentkernel.entries.blocks import Block, Opaque, Text, Thinking, ToolUse, usable_id
from agentkernel.entries.conversation import CUT_OFF, StopReason, Usage
from agentkernel.events import Emit, Notice, ReasoningDelta, TextDelta, ToolInputDelta
from agentkernel.models.deltas import Begun, Counted, Delta, Ended, Finished, Piece, Signed, Warned
from agentkernel.models.interface import broken_reply


@dataclass
class _Part:
    """A block as it began, and the text that has come for it."""

    block: Block
    pieces: list[str] = field(default_factory=list)
    # For code: the length of its JSON, now and when last decoded, and how much code was shown.
    length: int = 0
    decoded: int = 0
    shown: int = 0

    def whole(self) -> Block:
        text = "".join(self.pieces)
        match self.block:
            case Text() | Thinking():
                return replace(self.block, text=text)
            case ToolUse() if text.strip():
                return replace(self.block, input=_input(text))
        return self.block


class Draft:
    """Collects one attempt's deltas, and emits them as the events of `block`."""

    def __init__(self, block: str, emit: Emit, taken_ids: Collection[str] = ()) -> None:
        self.block = block
        self.usage = Usage()
        self.counted: Counted | None = None
        self.explanation = ""
        self._stop: StopReason | None = None
        self._emit = emit
        self._taken_ids = set(taken_ids)
        self._parts: dict[int, _Part] = {}

    def feed(self, delta: Delta) -> None:
        match delta:
            case Begun(index, block):
                if isinstance(block, ToolUse):
                    block = replace(block, id=usable_id(block.id, self._taken_ids))
                self._parts[index] = _Part(block)
            case Piece(index, text):
                self._add(self._parts[index], text)
            case Signed(index, signature):
                part = self._parts[index]
                if isinstance(part.block, Thinking):
                    part.block = replace(part.block, signature=signature)
            case Ended(index):
                part = self._parts[index]
                if isinstance(part.block, ToolUse) and part.block.name == PYTHON["name"]:
                    self._show_code(part, part.block)
            case Counted(usage):
                self.usage, self.counted = usage, delta
            case Warned(text):
                self._emit(Notice(text=text))
            case Finished(stop, explanation):
                self._stop, self.explanation = stop, explanation
            case _:
                assert_never(delta)

    def finish(self) -> tuple[list[Block], StopReason]:
        """The whole reply, without a call that was cut off. Raises if the stream was broken."""
        if self._stop is None:
            raise broken_reply("ended early")
        parts = [] if self._stop == "refusal" else list(self._parts.values())
        last = next((part for part in reversed(parts) if not isinstance(part.block, Opaque)), None)
        if self._stop in CUT_OFF and last and isinstance(last.block, ToolUse):
            parts = [part for part in parts if part is not last]
        return [part.whole() for part in parts], self._stop

    def prose(self) -> list[Block]:
        """The text and the thinking so far."""
        parts = self._parts.values()
        return [part.whole() for part in parts if not isinstance(part.block, ToolUse)]

    @property
    def only_thought(self) -> bool:
        """Whether it got as far as neither a word nor the start of a call."""
        return not any(
            isinstance(part.block, ToolUse)
            or (isinstance(part.block, Text) and "".join(part.pieces).strip())
            for part in self._parts.values()
        )

    def holds_more_than(self, content: list[Block]) -> bool:
        return len(content) < len(self._parts)

    def _add(self, part: _Part, text: str) -> None:
        if not text:
            return
        part.pieces.append(text)
        match part.block:
            case Text() | Thinking(spoken=True):
                self._emit(TextDelta(block=self.block, text=text))
            case Thinking():
                self._emit(ReasoningDelta(block=self.block, text=text))
            case ToolUse() as call if call.name == PYTHON["name"]:
                part.length += len(text)
                # Decoding starts from the top, so it waits for 0.5% more, and stays linear.
                if (part.length - part.decoded) * 200 >= part.decoded:
                    self._show_code(part, call)
            case ToolUse() as call:
                self._show_input(call, text)

    def _show_code(self, part: _Part, call: ToolUse) -> None:
        part.decoded = part.length
        with suppress(ValueError):
            given = jiter.from_json("".join(part.pieces).encode(), partial_mode="trailing-strings")
            code = given.get("code") if isinstance(given, dict) else None
            if isinstance(code, str) and len(code) > part.shown:
                self._show_input(call, code[part.shown :])
                part.shown = len(code)

    def _show_input(self, call: ToolUse, text: str) -> None:
        self._emit(ToolInputDelta(block=self.block, call_id=call.id, tool=call.name, text=text))


def _input(text: str) -> Json:
    with suppress(ValueError):
        if isinstance(given := jiter.from_json(text.encode(), allow_inf_nan=False), dict):
            return given
    return {INVALID_JSON: text}
