"""One host per session: the lock, and the note that says who holds it."""

import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from agentkernel.errors import SessionLockedError
from agentkernel.store import durable


class Holder(msgspec.Struct, frozen=True):
    program: str
    pid: int
    machine: str
    # How this user's other processes reach the host, if it is a server or `agentkernel mcp`.
    address: str | None = None
    kernel_running: bool = False


def holder(folder: Path) -> Holder | None:
    """The host that last took the session and did not let go. It may have been killed since."""
    try:
        return msgspec.json.decode((folder / "host.json").read_bytes(), type=Holder)
    except (OSError, ValueError):
        return None


class SessionLock:
    """Held from construction until `release`. The system frees it when the host dies."""

    def __init__(self, folder: Path, name: str, address: str | None) -> None:
        self._name, self._address = name, address
        self._take(folder)

    def move(self, folder: Path) -> None:
        """Hold the session at its new place, which may be on another file system."""
        self._lock.release()
        self._take(folder)

    def _take(self, folder: Path) -> None:
        self.folder = folder
        self._lock = FileLock(folder / "lock", mode=0o600, thread_local=False)
        with durable.storing(folder):
            try:
                self._lock.acquire(blocking=False)
            except Timeout:
                first = holder(folder)
                who = first and f"{first.program} (process {first.pid} on {first.machine})"
                raise SessionLockedError(
                    f"The session {self._name!r} is open in {who or 'another process'}. "
                    "Close it there, or use another session name."
                ) from None
        self.announce(kernel_running=False)

    def announce(self, *, kernel_running: bool) -> None:
        is_server = self._address and "jupyter_server.serverapp" in sys.modules
        program = "a Jupyter server" if is_server else f"Python {Path(sys.argv[0]).name}"
        note = Holder(
            program.strip(), os.getpid(), socket.gethostname(), self._address, kernel_running
        )
        # The note is a courtesy. A full disk must not keep a session from being read or deleted.
        with suppress(OSError):
            draft = self.folder / "host.json.new"
            draft.touch(mode=0o600)
            draft.write_bytes(msgspec.json.encode(note))
            draft.replace(self.folder / "host.json")

    def release(self) -> None:
        with suppress(OSError):
            (self.folder / "host.json").unlink()
        self._lock.release()
