"""Memory as a dictionary of text."""

from collections.abc import Iterator, MutableMapping
from typing import Any, Literal

from agentkernel.client.attachment import Attachment
from agentkernel.errors import InvalidInputError
from agentkernel.protocol import commands


class Memory(MutableMapping[str, str]):
    """What outlasts sessions: the user's and this project's facts, and summaries of sessions.

    Assigning to a new key remembers it for this project. Deleting a key forgets it.
    """

    def __init__(self, attachment: Attachment) -> None:
        self._attachment = attachment

    def remember(self, key: str, text: str, scope: Literal["user", "project"] = "project") -> None:
        """With `scope="user"`, the sessions of every project know it."""
        if not isinstance(key, str) or not isinstance(text, str):
            raise InvalidInputError(f"memory[{key!r}] must be text. Keep other values in state.")
        self._attachment.call(commands.Remember(key, text, scope))

    def get(self, key: str | None = None, default: Any = None) -> Any:
        """One text, or `default`. With no key, all of them in a dictionary."""
        return self._all() if key is None else self._all().get(key, default)

    def __setitem__(self, key: str, text: str) -> None:
        items = self._attachment.call(commands.ListMemory())
        self.remember(key, text, next((i.scope for i in items if i.key == key), "project"))

    def __getitem__(self, key: str) -> str:
        return self._all()[key]

    def __delitem__(self, key: str) -> None:
        if not self._attachment.call(commands.Forget(key)):
            raise KeyError(key)

    def __iter__(self) -> Iterator[str]:
        return iter(self._all())

    def __len__(self) -> int:
        return len(self._all())

    def __repr__(self) -> str:
        return f"Memory({self._all()!r})"

    def _all(self) -> dict[str, str]:
        return {item.key: item.text for item in self._attachment.call(commands.ListMemory())}
