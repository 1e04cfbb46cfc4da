"""One request to a kernel, and the messages that answer it."""

import asyncio
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from agentkernel.entries.base import Json
from agentkernel.kernel.execution.outputs import LARGEST_OUTPUT, Outputs
from agentkernel.kernel.execution.shapes import stream, to_output
from agentkernel.masking import Secrets

Cause = Literal["interrupted", "timeout", "limit", "died"]
_PROTOCOL = "5.3"


@dataclass(frozen=True)
class Message:
    """A message from a kernel. One larger than `LARGEST_OUTPUT` comes without its content."""

    kind: str
    parent: str
    content: Json
    size: int
    buffers: list[memoryview] = field(default_factory=list)


class Request:
    def __init__(
        self,
        kind: str,
        content: Json,
        buffers: list[bytes | memoryview],
        secrets: Secrets | None = None,
    ) -> None:
        self.id = uuid.uuid4().hex
        self.kind, self.content, self.buffers = kind, content, buffers
        self._secrets = secrets or Secrets()
        self.outputs = Outputs(self._secrets)
        self.reply: Message | None = None
        self.started = False
        self.idle = False
        # Why the request is being cut short, and the sentence that says so.
        self.stopped: tuple[Cause, str] | None = None
        self.news = asyncio.Event()

    @property
    def is_cell(self) -> bool:
        return self.kind == "execute_request"

    @property
    def finished(self) -> bool:
        if self.stopped and self.idle:
            # An interrupt that lands in ipykernel's own code costs the reply.
            return self.is_cell or self.reply is not None
        return self.reply is not None and (self.idle or not self.is_cell)

    def header(self, session: str, kind: str | None = None) -> Json:
        """That of its Jupyter message, which may go as another `kind`."""
        return {
            "msg_id": self.id,
            "msg_type": kind or self.kind,
            "session": session,
            "username": "",
            "version": _PROTOCOL,
            "date": datetime.now(UTC).isoformat(),
        }

    def stop(self, cause: Cause, reason: str) -> None:
        self.stopped = self.stopped or (cause, reason)
        self.news.set()

    def receive(self, message: Message) -> None:
        if message.kind.endswith("_reply"):
            self.reply = message
            self._show_pages(message.content.get("payload"))
        elif message.kind == "status":
            self.started = True
            self.idle = message.content.get("execution_state") == "idle"
        else:
            if self.is_cell:
                self._show(message)
            return
        self.news.set()

    def _show(self, message: Message) -> None:
        if message.kind == "clear_output":
            self.outputs.clear(wait=bool(message.content.get("wait")))
        elif message.size > LARGEST_OUTPUT and message.kind != "execute_input":
            size, limit = message.size // 10**6, LARGEST_OUTPUT // 10**6
            note = f"[An output of {size} MB was left out: the limit is {limit} MB.]\n"
            self.outputs.add(stream("stderr", note))
        elif output := to_output(message.kind, message.content, self._secrets):
            transient = message.content.get("transient")
            display_id = transient.get("display_id") if isinstance(transient, dict) else None
            if display_id := display_id if isinstance(display_id, str) else None:
                self.outputs.update(display_id, output, message.size)
            if message.kind != "update_display_data":
                self.outputs.add(output, message.size, display_id)

    def _show_pages(self, payload: object) -> None:
        """`name?` answers in the reply, where a notebook would open a pager."""
        for page in payload[:10] if isinstance(payload, list) else ():
            output = isinstance(page, dict) and to_output("display_data", page, self._secrets)
            if output:
                self.outputs.add(output)
