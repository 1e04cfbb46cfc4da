"""The parent of a local kernel: it ends the kernel and all its descendants when the host is gone.

The host runs this file as a script, outside the sandbox, so it imports only the standard library.
Arguments: the host's process id, a Landlock ruleset's descriptor or -1, 1 to cut the network, the
plan of an overlay or nothing, the two folders to remove after the host, and the kernel's command.
"""

from __future__ import annotations

import _socket
import ctypes
import os
import select
import signal
import struct
import sys

TYPE_CHECKING = False  # Importing `typing` would slow every start.
if TYPE_CHECKING:
    from typing import Any

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 1, 36, 38
_LANDLOCK_ADD_RULE, _LANDLOCK_RESTRICT_SELF = 445, 446
_PATH_BENEATH, _WRITE_FILE, _TRUNCATE = 1, 1 << 1, 1 << 14
_CAPABILITY_VERSION_3 = 0x20080522
_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER = 22, 2
# For each machine, its audit number and the number of socket().
SOCKET_CALLS = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}
_LINUX = sys.platform == "linux"
# The exit code when the overlay cannot be mounted, and the socket that refreshes one that was.
NO_OVERLAY, REFRESH = 99, "host/overlay"


def _libc(function: str, *arguments: object) -> None:
    words = [ctypes.c_ulong(each) if isinstance(each, int) else each for each in arguments]
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*words) != 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")


def _cut_network() -> None:
    """Refuse to make network sockets. Landlock's own rules cover only TCP, and lately UDP."""
    machine, socket_call = SOCKET_CALLS[os.uname().machine]
    load, if_equal, if_at_least, answer = 0x20, 0x15, 0x35, 0x06
    io_uring_setup, x32_calls, unix, netlink = 425, 0x40000000, 1, 16
    allow, refuse = 0x7FFF0000, 0x00050000 | 13  # EACCES
    # Each line: the operation, how many lines to skip if true and if false, and the operand.
    program = [
        (load, 0, 0, 4),  # the architecture
        (if_equal, 0, 7, machine),
        (load, 0, 0, 0),  # the system call
        (if_at_least, 5, 0, x32_calls),
        (if_equal, 4, 0, io_uring_setup),
        (if_equal, 0, 4, socket_call),
        (load, 0, 0, 16),  # its first argument
        (if_equal, 2, 0, unix),
        (if_equal, 1, 0, netlink),
        (answer, 0, 0, refuse),
        (answer, 0, 0, allow),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in program))
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    _libc("prctl", _PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, header, 0, 0)


def _allow_naming_threads(ruleset: int) -> None:
    """CUDA does not start unless it can write `/proc/self/task/<thread>/comm`."""
    threads = os.open("/proc/self/task", os.O_PATH)
    # The rule is tied to an inode, which /proc keeps only while it is open.
    os.set_inheritable(threads, True)
    rule = struct.pack("=Qi", _WRITE_FILE | _TRUNCATE, threads)
    _libc("syscall", _LANDLOCK_ADD_RULE, ruleset, _PATH_BENEATH, rule, 0)


def _become_kernel(ruleset: int, cut_network: bool, command: list[str]) -> None:
    os.setsid()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    if _LINUX:
        _libc("prctl", _PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
        try:
            with open("/proc/self/oom_score_adj", "w") as preference:
                preference.write("1000")
        except OSError:
            pass
    if ruleset >= 0:
        _allow_naming_threads(ruleset)
        _libc("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        _libc("capset", (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3), (ctypes.c_uint32 * 6)())
        _libc("syscall", _LANDLOCK_RESTRICT_SELF, ruleset, 0)
        os.close(ruleset)
    if cut_network:
        _cut_network()
    os.execv(command[0], command)


def _children() -> list[int]:
    found = []
    for name in filter(str.isdecimal, os.listdir("/proc") if _LINUX else ()):
        try:
            with open(f"/proc/{name}/stat", "rb") as status:
                if int(status.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    found.append(int(name))
        except (OSError, IndexError):
            pass
    return found


def inherit_orphans() -> None:
    if _LINUX:
        _libc("prctl", _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def end_descendants(kernel: int) -> None:
    """Orphans fall to this process, so ending children until none is left ends them all."""
    doomed = [-kernel]
    while True:
        for process in doomed:
            try:
                os.kill(process, signal.SIGKILL)
            except OSError:
                continue
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return
        select.select([], [], [], 0.002)
        doomed = _children() if _LINUX else [kernel]


class _Overlay:
    """Whoever connects to its socket is hung up on once the overlay shows what is on the disk."""

    def __init__(self, plan: str, short: str) -> None:
        mounting: dict[str, Any] = {}
        with open(os.path.join(os.path.dirname(__file__), "mounting.py"), "rb") as source:
            exec(source.read(), mounting)
        self.mounts = mounting["Mounts"](plan)
        self._listener = _socket.socket(_socket.AF_UNIX)
        self._listener.bind(f"{short}/{REFRESH}")
        self._listener.listen()

    def fileno(self) -> int:
        return self._listener.fileno()

    def refresh(self) -> None:
        caller, _ = self._listener._accept()  # type: ignore[attr-defined]
        self.mounts.forget()
        os.close(caller)


def _watch(host: int, kernel: int, signals: int, overlay: _Overlay | None) -> int | None:
    """The kernel's exit code, or None when the host is gone."""
    while True:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == kernel:
                return os.waitstatus_to_exitcode(ended[1])
        # The host holds the other end of stdin, but so may a fork of it.
        watched: list[Any] = [0, signals, *filter(None, [overlay])]
        ready, _, _ = select.select(watched, [], [], 1)
        if 0 in ready or os.getppid() != host:
            return None
        if signals in ready and signal.SIGTERM in os.read(signals, 4096):
            return -signal.SIGKILL
        if overlay and overlay in ready:
            overlay.refresh()


def main(
    host: str, ruleset: str, cut_network: str, plan: str, folders: str, short: str, *command: str
) -> int:
    """Exits as a shell would: with the kernel's code, or 128 and the signal that ended it."""
    signals, inlet = os.pipe()
    os.set_blocking(inlet, False)
    signal.set_wakeup_fd(inlet)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    inherit_orphans()
    try:
        overlay = _Overlay(plan, short) if plan else None
    except OSError as error:
        print(error.strerror or error, file=sys.stderr)
        return NO_OVERLAY
    if (kernel := os.fork()) == 0:
        _become_kernel(int(ruleset), cut_network == "1", list(command))
    code = _watch(int(host), kernel, signals, overlay)
    end_descendants(kernel)
    if code is None:
        import shutil

        if overlay:  # Else the removal would go on into the session's copy of the project.
            overlay.mounts.unmount()
        for folder in (folders, short):
            shutil.rmtree(folder, ignore_errors=True)
        return 0
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
