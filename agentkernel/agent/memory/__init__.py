"""What outlasts a session: the user's facts, and summaries of past sessions."""

from agentkernel.agent.memory.file import MemoryItem
from agentkernel.agent.memory.memory import (
    Memory,
    item_line,
    run_memory_tool,
    user_key,
    users_with_memory,
)

__all__ = ["Memory", "MemoryItem", "item_line", "run_memory_tool", "user_key", "users_with_memory"]
