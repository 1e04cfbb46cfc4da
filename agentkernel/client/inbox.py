"""What the host has sent about one request, until its caller takes it."""

import threading
from concurrent.futures import Future

from agentkernel.client.waiting import outcome, promise
from agentkernel.events import ApprovalRequest, ToolInputAvailable, ToolOutputAvailable
from agentkernel.protocol.backlog import Backlog
from agentkernel.protocol.messages import Ask, Broadcast, Response


class Inbox:
    def __init__(self, *, quiet: bool = False) -> None:
        """A `quiet` one leaves out the events that only show progress, to wake its caller less."""
        self._quiet = quiet
        self.ended: Future[None] = promise()
        self._backlog = Backlog[Response | Ask]()
        self._lock = threading.Lock()
        self._arrival: Future[None] | None = None
        # How many messages in the backlog show that the host has stopped waiting for this client.
        self._moves = 0
        self._moved: Future[None] | None = None

    def put(self, message: Response | Ask | Broadcast) -> None:
        if self._quiet and not _moves_on(message):
            return
        with self._lock:
            if self.ended.done():
                return
            self._backlog.add(message)
            arrival, self._arrival = self._arrival, None
            if isinstance(message, Response):
                self.ended.set_result(None)
            moved = None
            if _moves_on(message):
                self._moves += 1
                moved, self._moved = self._moved, None
        for waiting in filter(None, (arrival, moved)):
            waiting.set_result(None)

    def moved_on(self) -> "Future[None]":
        """Resolved once an answer to the message that was taken last would come too late."""
        moved = promise()
        with self._lock:
            if self._moves:
                moved.set_result(None)
            else:
                self._moved = moved
        return moved

    async def get(self, timeout: float | None = None) -> Response | Ask | Broadcast:
        """Raises `TimeoutError`."""
        while True:
            with self._lock:
                if self._backlog:
                    message = self._backlog.take()
                    self._moves -= _moves_on(message)
                    return message
                arrival = self._arrival = promise()
            await outcome(arrival, timeout)

    def take_asks(self) -> list[Ask]:
        """Empty it, for a caller who has gone."""
        with self._lock:
            messages = [self._backlog.take() for _ in range(len(self._backlog))]
        return [message for message in messages if isinstance(message, Ask)]


def _moves_on(message: Response | Ask | Broadcast) -> bool:
    if isinstance(message, Broadcast):
        return isinstance(message.event, ToolInputAvailable | ToolOutputAvailable | ApprovalRequest)
    return True
