"""The parent of an MCP server: it ends the server and all its descendants when the host is gone.

The host runs this file as a script, so it imports only the standard library. Arguments: the host's
process id, and the server's command.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from typing import Any

_POLL_SECONDS = 0.25
# Time to clean up, which a container's client needs. The SDK kills this process after two seconds.
_GRACE_SECONDS = 1.0


def main(host: str, *command: str) -> int:
    supervisor: dict[str, Any] = {"__name__": "supervisor"}
    with open(os.path.join(os.path.dirname(__file__), "supervisor.py"), "rb") as source:
        exec(source.read(), supervisor)
    supervisor["inherit_orphans"]()
    told_to_stop: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, frame: told_to_stop.append(number))
    try:
        server = subprocess.Popen(command, start_new_session=True)
    except OSError as error:
        print(f"Cannot run {command[0]}: {error.strerror}.", file=sys.stderr)
        return 127
    while server.poll() is None and not told_to_stop and os.getppid() == int(host):
        with suppress(subprocess.TimeoutExpired):
            server.wait(_POLL_SECONDS)
    if server.returncode is None:
        with suppress(OSError, subprocess.TimeoutExpired):
            os.killpg(server.pid, signal.SIGTERM)
            server.wait(_GRACE_SECONDS)
    supervisor["end_descendants"](server.pid)
    return server.returncode or 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
