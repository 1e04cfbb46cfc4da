"""Running cells and calls, the same for a local kernel and a remote one."""

import asyncio
import json
import logging
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import msgspec

from agentkernel.entries.base import Json
from agentkernel.errors import KernelError
from agentkernel.inkernel import rpc
from agentkernel.kernel.execution import text
from agentkernel.kernel.execution.hints import Hints, may_need_hint
from agentkernel.kernel.execution.outputs import LONGEST_TRANSCRIPT, Outputs
from agentkernel.kernel.execution.request import Cause, Message, Request
from agentkernel.kernel.execution.shapes import stream
from agentkernel.kernel.interface import Execution, Isolation, Launch, OnOutputs, View
from agentkernel.masking import Secrets, excerpt, shorten

_log = logging.getLogger(__name__)

_TICK = 0.2
_INTERRUPT_EVERY = 2.0
# Seconds from an interrupt to the kill. A call may be deep in pickling, and worth the wait.
CELL_GRACE, CALL_GRACE = 5.0, 30.0
_LEAST_TEXT = 200
_INTERRUPTED = "The step was interrupted."
_Paths = Annotated[
    list[Annotated[str, msgspec.Meta(max_length=4096)]], msgspec.Meta(max_length=100)
]


class _Shown(msgspec.Struct):
    links: _Paths
    linked: int
    outdated: _Paths


def cell_request(code: str, secrets: Secrets, *, silent: bool = False) -> Request:
    content = {"code": code, "silent": silent, "allow_stdin": False, "stop_on_error": False}
    return Request("execute_request", content, [], secrets)


class BaseKernel(ABC):
    isolation: Isolation
    inbox: Path | None = None
    sockets: Path | None = None

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self.view = View(launch.files, time.time_ns())
        self._request: Request | None = None
        self._step: Request | None = None
        self._one_at_a_time = asyncio.Lock()
        self._end: tuple[Cause, str] | None = None
        self._releasing: asyncio.Future[None] | None = None
        self._requests = 0
        self._variables: dict[str, str] = {}

    @abstractmethod
    async def start(self) -> None: ...

    @abstractmethod
    async def suits(self, launch: Launch) -> bool: ...

    @abstractmethod
    async def prepare(self, launch: Launch) -> None: ...

    @abstractmethod
    async def has_children(self) -> bool: ...

    @abstractmethod
    async def _send(self, request: Request) -> None: ...

    @abstractmethod
    async def _send_interrupt(self) -> None: ...

    @abstractmethod
    async def _release(self) -> None:
        """End the kernel's processes and free all that it holds, however far `start` got."""

    @property
    def alive(self) -> bool:
        return self._end is None

    @property
    def death(self) -> str | None:
        return self._end[1] if self._end else None

    async def execute(self, code: str, *, timeout: float, on_outputs: OnOutputs) -> Execution:
        request = cell_request(code, self._launch.secrets)
        self._step = request
        try:
            await self._run_cell(request, timeout, on_outputs)
        finally:
            self._step = None
        if not self.alive:
            await self.stop()
        request.outputs.release_held(cut_short=bool(self._end or request.stopped))
        status, reason = self._verdict(request)
        if reason and status != "error":
            request.outputs.conclude(stream("stderr", reason + "\n"))
        if changes := request.outputs.take_changes():
            on_outputs(*changes)
        return Execution(status, request.outputs.all(), await self._text(request), reason)

    async def memory(self) -> int:
        return 0

    async def interrupt(self) -> None:
        # A cell may still be waiting for its turn, or for the disk to be measured.
        for request in filter(None, (self._request, self._step)):
            if not request.finished:
                request.stop("interrupted", _INTERRUPTED)

    async def stop(self) -> None:
        self._ended("The kernel was stopped.")
        assert self._releasing
        await asyncio.shield(self._releasing)

    async def call(
        self, method: str, params: Json, buffers: Sequence[bytes | memoryview] = ()
    ) -> tuple[Any, list[memoryview]]:
        request = Request(rpc.REQUEST, {"method": method}, [json.dumps(params).encode(), *buffers])
        await self._run(request)
        if request.reply is None:
            if not self.alive:
                await self.stop()
            raise KernelError(self.death or _INTERRUPTED)
        if request.reply.content.get("status") != "ok":
            content, secrets = request.reply.content, self._launch.secrets
            traceback = shorten(str(content.get("traceback")), 10_000, secrets)
            _log.debug("%s failed: %s", method, traceback)
            reason = excerpt(str(content.get("reason")), 2000, secrets)
            raise KernelError(f"{method} failed in the kernel: {ascii(reason)[1:-1]}")
        try:
            return json.loads(bytes(request.reply.buffers[0])), request.reply.buffers[1:]
        except (IndexError, ValueError, RecursionError):
            raise KernelError(f"The kernel's answer to {method} is not JSON.") from None

    def _receive(self, message: Message) -> None:
        if self._request and message.parent == self._request.id:
            self._request.receive(message)

    def _ended(self, reason: str, cause: Cause = "died") -> None:
        """The kernel is gone, or has to go. The first reason stands."""
        self._end = self._end or (cause, reason)
        self._releasing = self._releasing or asyncio.ensure_future(self._release())
        if self._request:
            self._request.news.set()

    def _activity(self) -> int | None:
        """A number that stays the same while the kernel is idle. None during a request."""
        return None if self._request else self._requests

    def _take_on(self, launch: Launch, variables: dict[str, str]) -> Json:
        """Switch to `launch`, and return what the kernel needs to set its variables."""
        dropped = sorted(self._variables.keys() - variables.keys())
        self._launch, self._variables = launch, variables
        return {"variables": variables, "secrets": launch.settings.pass_env, "dropped": dropped}

    async def _show_project(self, method: str, params: Json, since: int) -> None:
        """Have the kernel refresh its workspace, and note what it says of that."""
        answer, _ = await self.call(method, params)
        try:
            shown = msgspec.structs.asdict(msgspec.convert(answer, _Shown))
        except msgspec.ValidationError:
            raise KernelError(f"The kernel's answer to {method} is malformed.") from None
        self.view = replace(self.view, project=self._launch.files, since=since, **shown)

    async def _greet(self, seconds: float) -> None:
        """Wait until the kernel both answers and is heard publishing, which begins later."""
        try:
            async with asyncio.timeout(seconds):
                while self.alive:
                    request = Request("kernel_info_request", {}, [])
                    await self._run(request)
                    if request.started:
                        return
        except TimeoutError:
            self._ended(f"The kernel did not answer within {seconds:g} s.")

    async def _run_cell(self, request: Request, timeout: float, on_outputs: OnOutputs) -> None:
        await self._run(request, timeout, on_outputs)

    async def _run(
        self, request: Request, timeout: float = 0, on_outputs: OnOutputs | None = None
    ) -> None:
        # A caller that is cancelled leaves the request to wind down, and the next one waits for it.
        await self._one_at_a_time.acquire()
        self._request = request
        self._requests += 1
        following = asyncio.ensure_future(self._follow(request, timeout))
        try:
            while not (await asyncio.wait([following], timeout=_TICK))[0]:
                if on_outputs and (changes := request.outputs.take_changes()):
                    on_outputs(*changes)
        except BaseException:
            request.stop("interrupted", _INTERRUPTED)
            raise
        following.result()

    async def _follow(self, request: Request, timeout: float) -> None:
        try:
            if request.stopped:
                return
            if self.alive:
                await self._send(request)
            deadline = time.monotonic() + (timeout or math.inf)
            while self.alive and not request.finished and not request.stopped:
                await _news(request, deadline)
                if time.monotonic() >= deadline and not request.finished:
                    reason = f"The step was stopped at its time limit of {timeout:g} s."
                    request.stop("timeout", f"{reason} The step_timeout setting raises it.")
            if request.stopped:
                await self._cut_short(request, *request.stopped)
        finally:
            self._request = None
            self._one_at_a_time.release()

    async def _cut_short(self, request: Request, cause: Cause, reason: str) -> None:
        next_interrupt = time.monotonic()
        deadline = next_interrupt + (CELL_GRACE if request.is_cell else CALL_GRACE)
        while self.alive and not request.finished:
            now = time.monotonic()
            if request.idle and now >= next_interrupt:
                return
            if now >= deadline:
                self._ended(f"{reason} It would not stop, so its kernel was ended.", cause)
            # An idle kernel ignores the signal, so it is sent once the request has begun.
            elif request.started and now >= next_interrupt:
                next_interrupt = now + _INTERRUPT_EVERY
                await self._send_interrupt()
            await _news(request, now + _TICK)

    def _verdict(self, request: Request) -> tuple[Any, str | None]:
        if ending := self._end or request.stopped:
            return ending
        if request.reply and request.reply.content.get("status") == "ok":
            return "ok", None
        for output in reversed(request.outputs.all()):
            if output["output_type"] == "error":
                reason = text.plain(f"{output['ename']}: {excerpt(output['evalue'], 500)}")
                return "error", reason.removesuffix(": ")
        # IPython prints some errors, such as an unknown magic, as plain text.
        return "error", shorten(text.render(request.outputs.all()[-1:]), 500) or "The cell failed."

    async def _text(self, request: Request) -> str:
        limit = text.text_limit(self._launch.settings.context_limit)
        outputs = request.outputs
        if outputs.characters > limit:
            shown = await asyncio.to_thread(text.render, outputs.all())
        else:
            shown = text.render(outputs.all())
        if len(shown) > limit:
            note = await self._keep_whole(outputs, request.id[:8])
            room = max(limit, len(note) + _LEAST_TEXT)
            shown = shorten(shown, room, self._launch.secrets, gap=f"\n{note}\n")
        hints = Hints(self._launch, self.view, self.isolation.mode in ("bubblewrap", "landlock"))
        if self.isolation.mode == "gateway" or not may_need_hint(shown):
            return shown
        hint = await asyncio.to_thread(hints.fitting, shown)
        return f"{shown}\n{hint}" if hint else shown

    async def _keep_whole(self, outputs: Outputs, name: str) -> str:
        """Put a long output where the next cell can read it, and return the note that says so."""
        note = f"[... trimmed from {outputs.characters:,} characters."
        with suppress(KernelError):
            whole = await asyncio.to_thread(text.as_file, outputs.transcript)
            path, _ = await self.call("adoption.keep_output", {"name": f"{name}.txt"}, [whole])
            whole_fits = outputs.characters <= LONGEST_TRANSCRIPT
            part = "All of it is" if whole_fits else f"The first {LONGEST_TRANSCRIPT:,} are"
            note += f" {part} in {excerpt(str(path), 1000).encode(errors='replace').decode()}"
        return f"{note} ...]"


async def _news(request: Request, deadline: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(min(deadline - time.monotonic(), 3600)):
            await request.news.wait()
    request.news.clear()
