"""What the model sees. The functions here may read or write blobs: call them in a thread."""

from agentkernel.agent.context.intake import take_in
from agentkernel.agent.context.reading import (
    adopted_from,
    estimated_tokens,
    messages,
    messages_to_export,
    summary,
)

__all__ = [
    "adopted_from",
    "estimated_tokens",
    "messages",
    "messages_to_export",
    "summary",
    "take_in",
]
