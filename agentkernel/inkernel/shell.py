"""Make IPython behave for a caller who cannot type: nothing waits for input, nothing piles up."""

import importlib
import json
import os
import pkgutil
import shutil
import signal
import subprocess
import sys
from contextlib import nullcontext, suppress
from typing import Any

import ipykernel.zmqshell
from tornado.ioloop import IOLoop

from . import displays, packages, rpc, runtime, streams
from .outside import result
from .outside.tracking import outside
from .state.unchanged.retained import RETAINED


def install() -> None:
    shell = runtime.shell()
    kernel = shell.kernel
    kernel.shell_handlers[rpc.REQUEST] = rpc.handle
    kernel.shell_handlers["execute_request"] = _execute_and_always_reply
    kernel._execute_sleep = 0
    # ipykernel makes ten debug records a turn, which none of its handlers wants.
    kernel.log.setLevel(min((handler.level for handler in kernel.log.handlers), default=0))
    _escape_surrogates(kernel.session)
    streams.capture()
    displays.install()
    # With any handler, every signal wakes the loop. Else a cell that awaits sleeps through SIGINT.
    loop = IOLoop.current().asyncio_loop  # type: ignore[attr-defined]
    loop.add_signal_handler(signal.SIGWINCH, lambda: None)
    ipykernel.zmqshell.system = _run_command  # type: ignore[attr-defined,assignment]
    shell.ask_exit = sys.exit
    # IPython would keep every result and all that was ever printed.
    shell.displayhook.do_full_cache = shell.displayhook.cache_size = 0
    shell.displayhook.update_user_ns = result.keep
    for name in ("_", "__", "___"):
        shell.user_ns.pop(name, None)
    shell._tee = lambda channel: nullcontext()
    shell.events.register("pre_run_cell", RETAINED.before_cell)
    shell.events.register("post_execute", streams.drain)
    shell.events.register("post_execute", streams.replace_closed)
    shell.events.register("post_execute", packages.notice_changes)
    outside.install()


def warm_up() -> None:
    """Do ahead of time the imports that a session's first step and checkpoint would wait for."""
    for module in pkgutil.iter_modules([os.path.dirname(__file__)]):
        with suppress(ImportError):
            importlib.import_module(f".{module.name}", __package__)
    runtime.shell().run_cell("pass", silent=True)


async def _execute_and_always_reply(stream: Any, identity: Any, request: Any) -> None:
    """ipykernel stays silent when it fails itself, as over an exception that cannot be printed."""
    kernel = runtime.shell().kernel
    try:
        await kernel.execute_request(stream, identity, request)
    except (Exception, KeyboardInterrupt):
        kernel.session.send(stream, "execute_reply", {"status": "error"}, request, identity)


def _escape_surrogates(session: Any) -> None:
    pack = session.pack

    def pack_any_text(content: Any) -> Any:
        try:
            return pack(content)
        except (UnicodeError, TypeError):
            return json.dumps(content, default=str).encode()

    session.pack = pack_any_text


def _run_command(command: str) -> int:
    """`!command`. IPython's own gives it a terminal to wait on, and swallows an interrupt."""
    streams.drain()
    try:
        return subprocess.call(
            command,
            shell=True,
            executable=shutil.which("bash"),
            stdin=subprocess.DEVNULL,
            stderr=subprocess.STDOUT,
        )
    finally:
        streams.drain()
