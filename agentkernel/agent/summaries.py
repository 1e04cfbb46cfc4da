"""Having the model summarise messages, in stages when one request cannot hold them."""

import asyncio
import json
from collections import deque

from agentkernel.agent.context import notes
from agentkernel.agent.context.budget import LEAST_ROOM
from agentkernel.agent.context.view import portable, user
from agentkernel.agent.conversation import Conversation
from agentkernel.agent.prompt import SUMMARIZER
from agentkernel.agent.text import clip, tokens
from agentkernel.entries.blocks import Message, Text, ToolResult, ToolUse, documents_as_text
from agentkernel.models.interface import ModelFailure, Request

_LONGEST_OUTPUT = 2000
_FRAME_TOKENS = 120


async def summarize(conversation: Conversation, messages: list[Message], length: int) -> str:
    """A summary of at most `length` tokens. Memory never reaches its author."""
    passages = deque(await asyncio.to_thread(_transcript, messages))
    room = conversation.budget.limit - tokens(SUMMARIZER) - length - _FRAME_TOKENS
    summary = ""
    while passages:
        stage = await asyncio.to_thread(_take, passages, room)
        try:
            summary = clip(await _ask(conversation, summary, stage, length), length)
        except ModelFailure as failure:
            room = sum(map(tokens, stage)) // 2
            if failure.remedy != "shorten" or room < LEAST_ROOM // 2:
                raise
            passages.extendleft(reversed(stage))
    return summary


def _transcript(messages: list[Message]) -> list[str]:
    passages = []
    for message in portable(messages):
        for block in documents_as_text(message).content:
            match block:
                case Text(text, note=None):
                    speaker = "User" if message.role == "user" else "Agent"
                case Text(text):
                    speaker, text = "Note", text.removeprefix(notes.OPEN).removesuffix(notes.CLOSE)
                case ToolUse(name=name, input=input):
                    speaker = "Call"
                    text = clip(f"{name} {json.dumps(input, ensure_ascii=False)}", _LONGEST_OUTPUT)
                case ToolResult(content=parts):
                    speaker = "Failed" if block.is_error else "Output"
                    said = (part.text if isinstance(part, Text) else "(an image)" for part in parts)
                    text = clip("\n".join(said), _LONGEST_OUTPUT)
                case _:
                    speaker, text = "Note", "(an image)"
            # Only a speaker's name stands at the start of a line.
            passages.append(f"{speaker}: " + "\n ".join(text.strip().splitlines()))
    return passages


def _take(passages: deque[str], room: int) -> list[str]:
    """Remove and return the first passages that fit in `room`, splitting one that never could."""
    stage: list[str] = []
    while passages:
        passage = passages.popleft()
        if (size := tokens(passage)) <= room:
            stage.append(passage)
            room -= size
        elif stage:
            passages.appendleft(passage)
            break
        else:
            middle = len(passage) // 2
            passages.extendleft([" " + passage[middle:], passage[:middle]])
    return stage


async def _ask(conversation: Conversation, earlier: str, stage: list[str], length: int) -> str:
    parts = [f"The summary so far:\n{earlier}"] if earlier else []
    parts.append("\n".join(["The transcript:", *stage]))
    parts.append(f"Now write the whole summary, in at most {length // 3} words.")
    message = user([Text("\n\n".join(parts))])
    request = Request(SUMMARIZER, [], [message], cache=False)
    reply = await conversation.asker.ask(request, shown=False)
    if summary := "".join(each.text for each in reply.content if isinstance(each, Text)).strip():
        return summary
    raise ModelFailure(
        "MODEL_ERROR",
        'The model wrote no summary of the conversation. Try again, or set compaction="window".',
    )
