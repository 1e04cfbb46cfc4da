"""The turn in which a session becomes as another is: conversation, state, variables and files."""

import asyncio
from collections.abc import Iterator

from msgspec.structs import replace

from agentkernel.agent import context
from agentkernel.agent.interface import Outcome
from agentkernel.entries import Entry
from agentkernel.entries.blocks import Text
from agentkernel.entries.conversation import Reply, Sent, Usage
from agentkernel.entries.proposals import CellProposed, CellsRead, CellsSettled
from agentkernel.entries.session import News, Retargeted, StateChanged, StepFinished, StepStarted
from agentkernel.errors import InvalidInputError, TrustRequiredError
from agentkernel.host.exploring import stored
from agentkernel.host.session import lifecycle, travel
from agentkernel.host.session.accepting import what
from agentkernel.host.session.history import History, TurnSpan
from agentkernel.host.session.live import LiveSession
from agentkernel.host.session.operation import CHANGE, Starter
from agentkernel.host.session.peer import Peer, nobody
from agentkernel.host.turn.active import ActiveTurn
from agentkernel.host.turn.frame import Body
from agentkernel.inkernel.describe import some_of
from agentkernel.masking import excerpt, shorten

_LONGEST_FINDING = 1000


class Keep(Body):
    """The fork's replies and steps are copied into it, so it reads and exports as any prompt."""

    kind = "prompt"

    def __init__(self, session: LiveSession, fork: LiveSession) -> None:
        if fork is session:
            raise InvalidInputError(f"{fork.name} is this session. Name one of its forks.")
        if fork.metadata.user != session.metadata.user and fork.metadata.user:
            raise InvalidInputError(f"The session {fork.name!r} belongs to another user.")
        self._fork, self.kept = fork, fork.name
        first = next(iter(_own_turns(fork.history, session.history)), None)
        self.prompt = f"Keep {fork.name}" + (f": {first.start.prompt}" if first else "")
        self._entries: list[Entry] = []
        self._spans: list[TurnSpan] = []

    async def prepare(self, turn: ActiveTurn) -> list[str]:
        session, fork, operation = turn.session, self._fork, turn.operation
        trusted = operation.settings.trust_stored or fork.made_here() or not session.made_here()
        if not trusted:
            raise TrustRequiredError(
                f"The session {fork.name!r} was stored by another user or machine, and loading it "
                "runs code. Set trust_stored=True if you trust its source."
            )
        if session.needs_kernel:
            saving = session.kernel.save_if_changed(session.launch)
            await lifecycle.unless_interrupted(session, operation, saving)
        starter = Starter(Peer(nobody), operation.profile, withdrawn=operation.stop)
        async with fork.operate(CHANGE, starter) as held:
            await lifecycle.save_files(fork, held)
            travel.check_reachable(fork.history, fork.history.head)
            self._spans = _own_turns(fork.history, session.history)
            self.replaces = tuple(
                each.start.number for each in _own_turns(session.history, fork.history)
            )
            self._entries = await asyncio.to_thread(self._take_over, session)
            return list(self._warnings(session))

    def _warnings(self, session: LiveSession) -> Iterator[str]:
        fork, history = self._fork, session.history
        if self.replaces:
            turns = (
                f"turn{'s' * (len(self.replaces) > 1)} {some_of([*map(str, self.replaces)], 10)}"
            )
            yield f"This replaces {turns}, which {fork.name} never had. Undo takes that back."
        accepts = (each for each in history.accepts if each in history.branch.entries)
        if stay := [each for each in accepts if each not in fork.history.branch.entries]:
            yield f"What was accepted stays in the project until a revert: {what(*stay)}."
        if (end := self._spans[-1].end if self._spans else None) and end.status != "ok":
            yield f"This is as far as {fork.name} got: its last turn did not finish ({end.status})."
        if unsaved := ", ".join(fork.kernel.unsaved):
            yield f"These could not be saved, and stay behind in {fork.name}: {unsaved}."

    async def act(self, turn: ActiveTurn) -> Outcome:
        session = turn.session
        for end in filter(None, (span.end for span in self._spans)):
            turn.fetched |= end.fetched
            turn.received |= end.received
        kernel = session.kernel
        users = await asyncio.to_thread(kernel.checkpoints.users_files, session.history.checkpoint)
        await session.journal.append(*self._entries)
        if kernel.running or users:
            await turn.sync_kernel()
            # The user's files have stayed, and so belong in this turn's checkpoint.
            await kernel.save_changes(session.launch)
        return Outcome("ok")

    def _take_over(self, session: LiveSession) -> list[Entry]:
        fork, ours = self._fork, session.history.branch
        session.kernel.checkpoints.take_over(fork.kernel.checkpoints)
        fork.journal.blobs.share(session.journal.blobs)
        theirs = fork.history.branch
        return [
            *self._work(),
            context.adopted_from(fork.journal),
            StateChanged(
                values=dict(theirs.state), removed=[*ours.state.keys() - theirs.state.keys()]
            ),
            CellsSettled(cell_ids=list(ours.proposals)),
            *(CellProposed(edit=edit) for edit in theirs.proposals.values()),
            CellsRead(digests=dict(theirs.cells_read)),
            Retargeted(checkpoint=fork.history.checkpoint),
            session.for_model(self._findings(session)),
        ]

    def _work(self) -> Iterator[Entry]:
        for span in self._spans:
            if span is not self._spans[0] and span.start.kind == "prompt":
                yield Sent(content=[Text(span.start.prompt)], steered=1)
            for record in self._fork.history.records[span.first : span.last]:
                match entry := record.entry:
                    case Reply():  # The exploration has counted its cost.
                        yield replace(entry, usage=Usage(), cost=0.0)
                    case StepStarted() | StepFinished() | News(shown=True):
                        yield entry

    def _findings(self, session: LiveSession) -> str:
        said = [f"The user kept the approach {self._fork.name}, and the session goes on from it."]
        own = self._fork.folder.name
        spans = [
            span
            for span in session.history.explorations
            if any(each.session == own for each in span.start.approaches)
        ]
        for exploration in stored.views(session, spans):
            for each in (each for each in exploration.approaches if each.session != own):
                scalars = "".join(f" {name} = {value!r}." for name, value in each.scalars.items())
                found = shorten(f"{each.error or each.answer}{scalars}", _LONGEST_FINDING)
                said.append(
                    f"Not kept: {each.name} ({excerpt(each.prompt, 200)}), {each.state}: {found}"
                )
        return "\n".join(said)


def _own_turns(history: History, other: History) -> list[TurnSpan]:
    """The turns whose work stands in one session, and not in the other."""

    def marks(of: History) -> dict[tuple[int, float], TurnSpan]:
        spans = map(of.span, of.standing(of.branch.turns))
        return {(span.start.number, of.records[span.first].time): span for span in spans}

    shared = marks(other)
    return [span for mark, span in marks(history).items() if mark not in shared]
