"""A local kernel's processes: starting them, ending them, and saying why they ended."""

import json
import os
import secrets
import signal
import subprocess
import sys
from contextlib import suppress

from agentkernel.kernel import sources
from agentkernel.kernel.isolation import supervisor
from agentkernel.kernel.isolation.folders import LaunchFolders
from agentkernel.kernel.isolation.sandbox import Sandbox

_CHANNELS = ("shell", "iopub", "stdin", "control", "hb")
# Run as a script, boot.py would put its own folder on `sys.path`.
_BOOT = "import runpy, sys; runpy.run_path(sys.argv[1])['main'](*sys.argv[2:])"
_CRASH = "The kernel crashed with {}, a fault in compiled code such as an extension module."
_SIGNALS: dict[int, str] = {
    signal.SIGSEGV: _CRASH.format("a segmentation fault"),
    signal.SIGBUS: _CRASH.format("a bus error"),
    signal.SIGILL: _CRASH.format("an illegal instruction"),
    signal.SIGABRT: _CRASH.format("an abort"),
    signal.SIGKILL: "The kernel was killed, most likely because the machine ran out of memory.",
}


class Process:
    """Creating one blocks, and so do its methods."""

    def __init__(self, sandbox: Sandbox, folders: LaunchFolders) -> None:
        self.connection = {
            "transport": "ipc",
            "ip": str(folders.scratch / "kernel"),
            "key": secrets.token_hex(16),
            **{f"{channel}_port": number for number, channel in enumerate(_CHANNELS, 1)},
        }
        # The last line that the kernel printed before it took over its own output.
        self.last_words = ""
        connection_file = folders.scratch / "kernel.json"
        connection_file.write_text(json.dumps(self.connection))
        kernel = [sandbox.python.executable, "-c", _BOOT, str(sources.inkernel() / "boot.py")]
        kernel += map(str, (connection_file, sources.cloudpickle()))
        variables = dict.fromkeys(("HOME", "IPYTHONDIR", "TMPDIR"), str(folders.scratch))
        variables["PYTHONUSERBASE"] = sandbox.python.user_base
        self._stderr = folders.folder / "stderr"
        with sandbox.confinement(folders) as how, self._stderr.open("wb") as stderr:
            command = [sys.executable, "-I", "-S", supervisor.__file__]
            command += map(str, (os.getpid(), how.ruleset, int(how.cut_network)))
            self._supervisor = subprocess.Popen(
                [*command, how.overlay, folders.folder, folders.short, *how.wrapper, *kernel],
                # With one hash seed, a set has the same order after a resume.
                env={"PYTHONHASHSEED": "0"} | sandbox.first_variables | variables,
                cwd=folders.scratch,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=stderr,
                pass_fds=[how.ruleset] if how.ruleset >= 0 else [],
                start_new_session=True,
            )
        self.pid = self._supervisor.pid

    def wait(self) -> str:
        """Wait until every process is gone, and say why the kernel ended."""
        code = self._supervisor.wait()
        number = -code if code < 0 else code - 128
        if number not in signal.valid_signals():
            return f"The kernel exited with code {code}."
        unusual = f"The kernel was ended by signal {number} ({signal.strsignal(number)})."
        return _SIGNALS.get(number, unusual)

    @property
    def had_no_overlay(self) -> bool:
        return self._supervisor.returncode == supervisor.NO_OVERLAY

    def end(self) -> None:
        self._supervisor.terminate()
        self._supervisor.wait()
        if self._supervisor.stdin:
            self._supervisor.stdin.close()
        with suppress(OSError, IndexError), self._stderr.open(errors="replace") as stderr:
            self.last_words = stderr.read(2**16).splitlines()[-1][:500]
