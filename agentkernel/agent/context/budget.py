"""How a request's tokens are counted and divided."""

from dataclasses import dataclass

from agentkernel.agent.context.documents import PAGE_TOKENS
from agentkernel.agent.context.images import image_tokens
from agentkernel.agent.text import tokens
from agentkernel.entries.blocks import (
    Block,
    Document,
    Image,
    Message,
    Opaque,
    Text,
    Thinking,
    ToolResult,
)

# With less room than this, not even a summary and a short result would fit.
LEAST_ROOM = 500


@dataclass(frozen=True)
class Budget:
    """`fixed` is what no compaction can shrink: the system prompt, the tools and the prompt.

    The shares of the rest are such that a summary, all notes and one more message fit.
    """

    limit: int
    fixed: int

    @property
    def room(self) -> int:
        return self.limit - self.fixed

    @property
    def full(self) -> int:
        """The size of a request at which to compact."""
        return self.limit - self.room // 10

    @property
    def results(self) -> int:
        return self.room // 4

    @property
    def recent(self) -> int:
        """The messages that a compaction keeps as they are."""
        return self.room // 4

    @property
    def facts(self) -> int:
        return self.room // 6

    @property
    def news(self) -> int:
        return self.room // 10

    @property
    def memory(self) -> int:
        return min(self.room // 10, 8000)

    @property
    def summary(self) -> int:
        return min(self.room // 6, 6000)

    @property
    def variables(self) -> int:
        return min(self.room // 16, 4000)


def message_tokens(messages: list[Message]) -> int:
    return sum(10 + sum(map(_block_tokens, message.content)) for message in messages)


def _block_tokens(block: Block) -> int:
    match block:
        case Text(text):
            return 8 + tokens(text)
        case Image():
            return 8 + image_tokens(block)
        case Document(source, _, text):
            return tokens(text) + PAGE_TOKENS * source.pages
        case ToolResult(call_id, content):
            return 20 + tokens(call_id) + sum(map(_block_tokens, content))
        case Thinking(text, signature):
            # The text is only a summary. The signature holds the whole, in base64.
            return 16 + tokens(text) + len(str(signature)) // 4
        case Opaque(item=item):
            return tokens(item, bytes_each=4)
    return tokens(block)
