"""Asking for approval in the cell. A click on a widget cannot reach a busy kernel; `input` can."""

import _thread
import threading
from contextlib import suppress
from typing import Protocol

from agentkernel.client.approvals import Approver, Decision, ask_person, asked
from agentkernel.client.session import Session
from agentkernel.errors import AgentKernelError
from agentkernel.events import ApprovalRequest
from agentkernel.magics.notebook import Notebook


class Display(Protocol):
    def draw(self) -> None: ...

    def start_over(self) -> None: ...


def approver(notebook: Notebook, session: Session, display: Display) -> Approver | None:
    """None where nobody can type an answer, as under nbclient."""
    if not notebook.cells.request.get("content", {}).get("allow_stdin", True):
        return None

    def ask(request: ApprovalRequest) -> Decision | None:
        display.draw()
        if request.approach:
            print(asked(request))
        try:
            return _ask_unless_answered(session, request)
        finally:
            display.start_over()

    return ask


def _ask_unless_answered(session: Session, request: ApprovalRequest) -> Decision | None:
    """The sidebar may answer first, and then the cell must stop waiting for the keyboard."""
    typed, elsewhere, deciding = threading.Event(), threading.Event(), threading.Lock()

    def watch() -> None:
        with suppress(AgentKernelError):
            while not typed.wait(0.3):
                pending = session.describe().pending
                if pending is None or pending["call_id"] != request.call_id:
                    break
        with deciding:
            if not typed.is_set():
                elsewhere.set()
                _thread.interrupt_main()

    try:
        try:
            # From a subshell, the interrupt would reach another cell.
            if threading.current_thread() is threading.main_thread():
                threading.Thread(target=watch, daemon=True).start()
            return ask_person(input)
        finally:
            with deciding:
                typed.set()
    except KeyboardInterrupt:
        if not elsewhere.is_set():
            raise
        return None
