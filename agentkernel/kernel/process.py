"""A local kernel's processes: starting them, ending them, and saying why they ended."""

import json
import os
import secrets
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from agentkernel.kernel import environment, sources
from agentkernel.kernel.berth import Berth
from agentkernel.kernel.interface import Launch

_CHANNELS = ("shell", "iopub", "stdin", "control", "hb")
_CRASH = "The kernel crashed with {}, a fault in compiled code such as an extension module."
_SIGNALS = {
    signal.SIGSEGV: _CRASH.format("a segmentation fault"),
    signal.SIGBUS: _CRASH.format("a bus error"),
    signal.SIGILL: _CRASH.format("an illegal instruction"),
    signal.SIGABRT: _CRASH.format("an abort"),
    signal.SIGKILL: "The kernel was killed, most likely because the machine ran out of memory.",
}


class Process:
    """Creating one blocks, and so do its methods."""

    def __init__(
        self, launch: Launch, berth: Berth, prefix: list[str], ruleset: int, extra: dict[str, str]
    ) -> None:
        self.connection = {
            "transport": "ipc",
            "ip": str(berth.scratch / "kernel"),
            "key": secrets.token_hex(16),
            **{f"{channel}_port": number for number, channel in enumerate(_CHANNELS, 1)},
        }
        connection_file = berth.scratch / "kernel.json"
        connection_file.write_text(json.dumps(self.connection))
        warden = [sys.executable, "-I", "-S", str(Path(__file__).with_name("warden.py"))]
        warden += map(str, (os.getpid(), ruleset, berth.folder, berth.short))
        # With -c, the folder of boot.py stays off `sys.path`.
        run = "import runpy, sys; del sys.argv[0]; runpy.run_path(sys.argv[0])['main'](*sys.argv[1:])"
        kernel = [launch.interpreter, "-c", run, str(sources.inkernel() / "boot.py")]
        kernel += map(str, (connection_file, sources.cloudpickle()))
        scratch = str(berth.scratch)
        self._stderr = tempfile.TemporaryFile(dir=berth.short)  # noqa: SIM115
        self._warden = subprocess.Popen(
            [*warden, *prefix, *kernel],
            env=environment.allowed(launch.environ, launch.settings)
            | extra
            | {"HOME": scratch, "IPYTHONDIR": scratch, "TMPDIR": scratch},
            cwd=scratch,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=self._stderr,
            pass_fds=[ruleset] if ruleset >= 0 else [],
            start_new_session=True,
        )
        self.pid = self._warden.pid

    def wait(self) -> str:
        """Wait until every process is gone, and say why the kernel ended."""
        code = self._warden.wait()
        number = -code if code < 0 else code - 128
        if number not in signal.valid_signals():
            return f"The kernel exited with code {code}."
        unusual = f"The kernel was ended by signal {number} ({signal.strsignal(number)})."
        return _SIGNALS.get(number, unusual)  # type: ignore[call-overload,no-any-return]

    def last_words(self) -> str:
        """The end of what was printed before the kernel took over its own output."""
        with suppress(ValueError):
            lines = os.pread(self._stderr.fileno(), 2**16, 0).decode(errors="replace").splitlines()
            return lines[-1][:500] if lines else ""
        return ""

    def end(self) -> None:
        self._warden.terminate()
        self._warden.wait()
        self._stderr.close()
        if self._warden.stdin:
            self._warden.stdin.close()
