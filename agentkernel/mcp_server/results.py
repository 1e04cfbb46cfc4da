"""Turns and text as an MCP client's model is given them."""

import base64
import itertools
from collections.abc import Iterator
from contextlib import suppress

import mcp_types as types

from agentkernel import wording
from agentkernel.agent.context import images
from agentkernel.masking import shorten
from agentkernel.turns import Prose, Turn

# Claude Code refuses a result of more than 25,000 tokens.
_LONGEST_TEXT = 40_000
_MOST_IMAGES = 8


def of_text(text: str, *, is_error: bool = False) -> types.CallToolResult:
    content = types.TextContent(text=shorten(text, _LONGEST_TEXT))
    return types.CallToolResult(content=[content], is_error=is_error)


def of_turn(turn: Turn) -> types.CallToolResult:
    """It shrinks images, so call it in a thread."""
    notices = [part.text for part in turn.parts if isinstance(part, Prose)]
    failure = turn.error if turn.error and turn.error not in turn.text else ""
    shown = list(itertools.islice(_images(turn), _MOST_IMAGES + 1))
    if shown[_MOST_IMAGES:]:
        notices.append(f"Only the first {_MOST_IMAGES} images are shown.")
    lines = [turn.text.rstrip(), failure, *notices, f"[{' · '.join(wording.footer(turn))}]"]
    result = of_text("\n".join(filter(None, lines)), is_error=turn.status != "ok")
    result.content += shown[:_MOST_IMAGES]
    return result


def _images(turn: Turn) -> Iterator[types.ImageContent]:
    def inline(data: bytes) -> str:
        return base64.b64encode(data).decode()

    for encoded in images.displayed([each for step in turn.steps for each in step.outputs]):
        with suppress(ValueError):
            small = images.store_image(encoded, inline).source
            yield types.ImageContent(data=small.name, mime_type=small.media_type)
