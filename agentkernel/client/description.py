"""A session at a glance."""

from dataclasses import dataclass
from typing import Any, Self

from agentkernel.protocol.mcp import McpFile, McpServer
from agentkernel.protocol.results import Overview, Status


@dataclass(frozen=True, kw_only=True)
class Description:
    """A session as this client's settings would run it."""

    name: str
    notebook: str
    status: Status
    # Whether a turn is running.
    busy: bool
    # The number of the current turn, which is 0 at the start, and how many this branch has.
    turn: int
    turns: int
    # US dollars, on all branches.
    cost: float
    provider: str
    model: str
    # Whether there is a key or a server to try. If not, what is missing and how to fix it.
    has_model: bool
    model_problem: str | None
    # The Python that the agent's kernel runs on. It is empty for a gateway's.
    interpreter: str
    # A sentence on what is enforced.
    isolation: str
    # "auto" or "ask", whether someone has answered "always", and for which tools.
    approval: str
    always_allowed: bool
    always_tools: list[str]
    # The approval request that waits.
    pending: dict[str, Any] | None
    # Each MCP server with its state, and the project's `.mcp.json`.
    mcp_servers: list[McpServer]
    mcp_file: McpFile | None

    @classmethod
    def _of(cls, overview: Overview) -> Self:
        info = overview.position.session
        return cls(
            name=info.name,
            notebook=info.notebook,
            status=info.status,
            busy=info.busy,
            turn=overview.position.turn,
            turns=overview.turns,
            cost=overview.cost,
            provider=overview.provider,
            model=overview.model,
            has_model=overview.has_model,
            model_problem=overview.model_problem,
            interpreter=overview.interpreter,
            isolation=overview.isolation,
            approval=overview.approval,
            always_allowed=info.always_allowed,
            always_tools=overview.position.always_tools,
            pending=overview.pending,
            mcp_servers=overview.mcp_servers,
            mcp_file=overview.mcp_file,
        )
