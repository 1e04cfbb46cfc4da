"""What comes back from a server, in types that need no SDK."""

import asyncio
from dataclasses import dataclass

from agentkernel.masking import Secrets, excerpt

_KEPT_BYTES = 16_000
_QUOTED_CHARACTERS = 300


class Gone(Exception):
    """The server cannot be used until it is started again. The message says why."""


@dataclass(frozen=True)
class CallResult:
    text: str
    # In base64.
    images: list[str]
    is_error: bool


class Remarks:
    """What a server says beside the protocol, which is often the cause of a failure."""

    def __init__(self) -> None:
        self.exited = asyncio.Event()
        # That of its last HTTP response.
        self.status = 200
        self._printed = b""

    def add(self, printed: bytes) -> None:
        self._printed += printed
        if len(self._printed) > _KEPT_BYTES:
            # Only whole lines stay, since half of a credential could not be masked.
            self._printed = self._printed[-_KEPT_BYTES:].partition(b"\n")[2]

    def sentence(self, secrets: Secrets) -> str:
        if self.status in (401, 403):
            return f"It answered HTTP {self.status}. Check the credentials in its headers."
        if self.status >= 400:
            return f"It answered HTTP {self.status}."
        lines = secrets.mask(self._printed.decode(errors="replace")).strip().splitlines()
        return f"It last printed: {excerpt(lines[-1].strip(), _QUOTED_CHARACTERS)}" if lines else ""
