"""An AI agent for Jupyter whose work you can leave, come back to, undo and branch."""

import importlib
from typing import TYPE_CHECKING, Any

from agentkernel.errors import (
    AgentKernelError,
    AlreadyExistsError,
    ConflictError,
    HostUnreachableError,
    InvalidInputError,
    IsolationUnavailableError,
    KernelError,
    LimitExceededError,
    ModelError,
    NotFoundError,
    OperationInterruptedError,
    SessionBusyError,
    SessionExpiredError,
    SessionLockedError,
    SessionNotFoundError,
    StorageError,
    StoreDamagedError,
    TrustRequiredError,
    VersionMismatchError,
)

if TYPE_CHECKING:
    from agentkernel.client.async_session import AsyncSession
    from agentkernel.client.hooks import (
        AfterToolCallEvent,
        AfterTurnEvent,
        Agent,
        BeforeToolCallEvent,
        BeforeTurnEvent,
    )
    from agentkernel.client.session import Session
    from agentkernel.client.tools import tool
    from agentkernel.events import Event
    from agentkernel.turns import Turn

__version__ = "0.2.0"
__all__ = [
    "AfterToolCallEvent",
    "AfterTurnEvent",
    "Agent",
    "AgentKernelError",
    "AlreadyExistsError",
    "AsyncSession",
    "BeforeToolCallEvent",
    "BeforeTurnEvent",
    "ConflictError",
    "Event",
    "HostUnreachableError",
    "InvalidInputError",
    "IsolationUnavailableError",
    "KernelError",
    "LimitExceededError",
    "ModelError",
    "NotFoundError",
    "OperationInterruptedError",
    "Session",
    "SessionBusyError",
    "SessionExpiredError",
    "SessionLockedError",
    "SessionNotFoundError",
    "StorageError",
    "StoreDamagedError",
    "TrustRequiredError",
    "Turn",
    "VersionMismatchError",
    "tool",
]
# Every kernel and server in the environment may import this package, so these load on first use.
_HOMES = {
    "AsyncSession": "client.async_session",
    "Session": "client.session",
    "tool": "client.tools",
    "Turn": "turns",
    "Event": "events",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'agentkernel' has no attribute {name!r}")
    return getattr(importlib.import_module(f"agentkernel.{_HOMES.get(name, 'client.hooks')}"), name)


def __dir__() -> list[str]:
    return __all__


def load_ipython_extension(shell: Any) -> None:
    importlib.import_module("agentkernel.magics").register(shell)


def _jupyter_server_extension_points() -> list[dict[str, Any]]:
    app = importlib.import_module("agentkernel.server.app").AgentKernel
    return [{"module": "agentkernel.server.app", "app": app}]
