"""How a process that no server started finds the one that serves a notebook.

Each server leaves a note in Jupyter's runtime folder, which only its user can read, and which is
hidden from an agent's kernel.
"""

import os
import socket
from contextlib import suppress
from pathlib import Path

import msgspec
import psutil
from jupyter_core.paths import jupyter_runtime_dir, secure_write


class _Note(msgspec.Struct):
    machine: str
    pid: int
    root: str
    address: str


def enrol(root: Path, address: str) -> Path:
    """Returns the note, for the server to remove as it stops."""
    path = Path(jupyter_runtime_dir(), f"agentkernel-{address.partition(':')[0]}.json")
    note = _Note(socket.gethostname(), os.getpid(), str(root.resolve()), address)
    with suppress(OSError), secure_write(str(path), binary=True) as file:
        file.write(msgspec.json.encode(note))
    return path


def server_of(notebook: Path) -> str | None:
    """The address of the newest running server whose root holds the notebook."""
    found = []
    for path in Path(jupyter_runtime_dir()).glob("agentkernel-*.json"):
        with suppress(OSError, ValueError):
            note, stat = msgspec.json.decode(path.read_bytes(), type=_Note), path.stat()
            is_ours = stat.st_uid == os.getuid() and note.machine == socket.gethostname()
            if is_ours and psutil.pid_exists(note.pid) and notebook.is_relative_to(note.root):
                found.append((stat.st_mtime, note.address))
    return max(found)[1] if found else None
