"""A session's checkpoints: its variables, files, packages and process state at each turn."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agentkernel.checkpoints.checkpoints import Checkpoints

__all__ = ["Checkpoints"]


def __getattr__(name: str) -> Any:
    # Clients import `results`, and should not pay for the rest.
    if name != "Checkpoints":
        raise AttributeError(name)
    from agentkernel.checkpoints.checkpoints import Checkpoints

    return Checkpoints
