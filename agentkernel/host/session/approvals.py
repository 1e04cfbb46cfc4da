"""Waiting for a person to allow or deny a step."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from agentkernel.errors import NotFoundError
from agentkernel.events import ApprovalRequest
from agentkernel.host.session.peer import Peer
from agentkernel.kernel.isolation.modes import describe
from agentkernel.protocol.commands import Approve
from agentkernel.settings import Settings

_DENIED, _REASON = "The user denied this step, and it was not run.", " Their reason: "
# How long a request outlives the last client that could answer it, as across a reload.
_GRACE_SECONDS = 600


@dataclass(frozen=True)
class Rule:
    """Why a call needs approval. An "always" covers the later calls of the same `scope`."""

    scope: str
    # What the model is told where nobody can answer.
    nobody: str


FOR_CODE = Rule(
    "python",
    'The step was not run: the setting approval is "ask", and nobody is there to ask. '
    'Set approval="auto", or use a client that can answer.',
)


def approval_mode(settings: Settings) -> str:
    """Probes the machine on first use, so call it in a thread."""
    if settings.approval:
        return settings.approval
    unprotected = settings.isolation == "auto" and describe(settings).mode == "none"
    return "ask" if unprotected else "auto"


def for_the_user(refusal: str) -> str:
    """What the model is told of a step that did not run, as the person who decided it reads it."""
    if not refusal.startswith(_DENIED):
        return refusal.replace("The user interrupted", "You interrupted")
    reason = refusal.removeprefix(_DENIED).replace(_REASON, " Your reason: ", 1)
    return f"You denied this step, so it did not run.{reason}"


class Approvals:
    """An "always" speaks for whoever said it, and never for another client that would decide."""

    def __init__(self) -> None:
        self._pending: ApprovalRequest | None = None
        self._answers: asyncio.Queue[tuple[Peer, Approve]] = asyncio.Queue()
        # The tool's name, by who said it and the scope.
        self._said_always: dict[tuple[Peer | str, str], str] = {}

    @property
    def pending(self) -> ApprovalRequest | None:
        return self._pending

    @property
    def always(self) -> list[str]:
        """The tools that it was said of."""
        return sorted(set(self._said_always.values()))

    def ask_again(self) -> None:
        self._said_always.clear()

    def forget(self, peer: Peer) -> bool:
        """Whether an "always" left with this client. A person's outlasts a reload."""
        its_own = [each for each in self._said_always if each[0] is peer]
        for each in its_own:
            del self._said_always[each]
        return bool(its_own)

    def answer(self, peer: Peer, answer: Approve) -> None:
        if self.pending and self.pending.call_id == answer.call_id:
            self._answers.put_nowait((peer, answer))
        elif answer.decision != "abstain":
            raise NotFoundError("That step is not waiting for approval. It was answered already.")

    async def refusal(
        self,
        request: ApprovalRequest,
        rule: Rule,
        sender: Peer | None,
        others: Callable[[], list[Peer]],
        emit: Callable[[ApprovalRequest], None],
    ) -> str | None:
        """What the model is told if the step may not run, and None if it may.

        `sender` started the turn and answers its requests. `others` can answer too.
        """
        abstained: set[Peer] = set()

        def deciding() -> list[Peer]:
            return [each for each in (sender, *others()) if each and _may_answer(each, abstained)]

        def allowed_already() -> bool:
            if sender and _may_answer(sender, abstained):
                return (_party(sender), rule.scope) in self._said_always
            return any(scope == rule.scope for _, scope in self._said_always)

        if allowed_already():
            return None
        if not deciding():
            return rule.nobody
        self._pending, self._answers = request, asyncio.Queue()
        try:
            emit(request)
            last_seen = time.monotonic()
            while time.monotonic() - last_seen < _GRACE_SECONDS:
                with suppress(TimeoutError):
                    async with asyncio.timeout(5):
                        peer, answer = await self._answers.get()
                    if answer.decision != "abstain":
                        return self._decide(peer, answer, rule, request.tool)
                    abstained.add(peer)
                    if allowed_already():
                        return None
                    if not deciding():
                        break
                if deciding():
                    last_seen = time.monotonic()
            return rule.nobody
        finally:
            self._pending = None

    def _decide(self, peer: Peer, answer: Approve, rule: Rule, tool: str) -> str | None:
        if answer.decision == "always":
            self._said_always[_party(peer), rule.scope] = tool
        if answer.decision != "deny":
            return None
        reason = _REASON + answer.reason if answer.reason.strip() else ""
        return _DENIED + reason


def _may_answer(peer: Peer, abstained: set[Peer]) -> bool:
    return not peer.gone and peer not in abstained


def _party(peer: Peer) -> Peer | str:
    """Whom an answer comes from. HTTP callers cannot be told apart from one request to the next."""
    if peer.is_the_notebook:
        return "the notebook"
    return "HTTP" if peer.root else peer
