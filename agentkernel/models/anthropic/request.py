"""A request in the Messages API's form, without what the API would refuse."""

from typing import Any

from agentkernel.entries.blocks import (
    Block,
    Message,
    Opaque,
    Thinking,
    alternating,
    documents_as_text,
    is_blank,
    public_json,
    without_final_reasoning,
)
from agentkernel.models.caching import CACHE_OPTIONS, cache_marker
from agentkernel.models.catalog import claude
from agentkernel.models.interface import Request
from agentkernel.models.provider import Terms

OPTIONS = {
    **CACHE_OPTIONS,
    "eager-input": "eager_input_streaming",
    "documents": r"\bpdf\b|\bdocument\b",
    "updates": r"thinking(\.adaptive)?\.display|thinking-display|beta flag",
    "thinking": r"adaptive|does not support thinking",
}
_UPDATES_BETA = "thinking-display-updates-2026-08-18"


def parameters(request: Request, terms: Terms) -> dict[str, Any]:
    sent = alternating(accepted(message, terms.model) for message in request.messages)
    sent = sent if terms.takes("documents") else list(map(documents_as_text, sent))
    messages, marker = public_json(sent, request.images), cache_marker(terms)
    # A marker looks back only 20 blocks, so the place of the last request's is marked again.
    for message in [each for each in messages if each["role"] == "user"][-2:]:
        message["content"][-1] |= marker
    system = [{"type": "text", "text": request.system, **marker}]
    options: dict[str, Any] = {"model": terms.model, "system": system, "messages": messages}
    if request.tools:
        eager = {"eager_input_streaming": True} if terms.takes("eager-input") else {}
        options["tools"] = [tool | eager for tool in request.tools]
    if terms.effort:
        options["output_config"] = {"effort": terms.effort}
    if asks_for_updates(terms):
        options["thinking"] = {"type": "adaptive", "display": "updates"}
        options["extra_headers"] = {"anthropic-beta": _UPDATES_BETA}
    elif terms.traits.thinks and terms.takes("thinking"):
        options["thinking"] = {"type": "adaptive", "display": "summarized"}
    return options | {"max_tokens": terms.max_output}


def asks_for_updates(terms: Terms) -> bool:
    """If so, all thinking that has text is meant for the user. Otherwise nothing would tell."""
    model, thinks = claude(terms.model), terms.traits.thinks and terms.takes("thinking")
    return bool(model and model.writes_updates and thinks and terms.takes("updates"))


def accepted(message: Message, model: str) -> Message:
    """A reply without blank text, final thinking, or another provider's items."""
    if message.role == "user":
        return message if claude(model) else documents_as_text(message)
    # Claude refuses unsigned thinking. Other servers never sign, and their models need it back.
    signs = claude(model) is not None
    blocks = [_as_sent(block) for block in message.content if not _is_refused(block, signs)]
    return Message(message.role, without_final_reasoning(blocks))


def _is_refused(block: Block, signs: bool) -> bool:
    unsigned = isinstance(block, Thinking) and not block.signature and (signs or not block.text)
    return unsigned or is_blank(block) or isinstance(block, Opaque)


def _as_sent(block: Block) -> Block:
    return Thinking(block.text, block.signature or "") if isinstance(block, Thinking) else block
