"""The changes of a session that wait for the user's review."""

import asyncio
import posixpath
from collections.abc import Iterable, Sequence

from agentkernel.checkpoints.changes import Change, Changes
from agentkernel.checkpoints.records import DELETED, File
from agentkernel.host.session.live import LiveSession
from agentkernel.host.session.paths import ATTACHMENTS, below_top, from_top
from agentkernel.inkernel.describe import some_of
from agentkernel.review.choosing import choose, ignored_among
from agentkernel.review.edits import Edit
from agentkernel.review.planning import Planner
from agentkernel.review.results import Review

_MOST_NAMED = 20


def named(paths: Iterable[str]) -> str:
    return some_of(sorted(paths), _MOST_NAMED)


class Waiting:
    """Creating one blocks, and so do `review` and `edits_of`."""

    def __init__(self, session: LiveSession, changes: Changes) -> None:
        self._session, self._changes = session, changes
        self.planner = Planner(session.launch.files, session.kernel.checkpoints.changes)
        self.edits = self.planner.edits(changes)
        self.ignored = ignored_among(session.project, self.edits) | self._attached()

    @classmethod
    async def of(cls, session: LiveSession) -> "Waiting":
        stored, checkpoint = session.kernel.checkpoints.changes, session.history.checkpoint
        return await asyncio.to_thread(lambda: cls(session, stored.of(checkpoint)))

    def review(self, lines: bool) -> Review:
        from agentkernel.review import showing

        stored, history = self._session.kernel.checkpoints.changes, self._session.history
        review = showing.review(self.edits, self.ignored, self.planner.originals, stored, lines)
        review.can_revert = (
            bool(history.accepts) and history.accepts[-1].receipt in history.checkpoints
        )
        return review

    def to_accept(self, given: Sequence[str]) -> dict[str, Change]:
        """With nothing `given`, all that is not ignored. An empty folder stays the agent's own."""
        chosen, empty = self._choose(given)
        return chosen | {p: each for p, each in empty.items() if each.file == DELETED}

    def edits_of(self, chosen: Changes) -> dict[str, Edit]:
        """A part is planned anew, as an edit may conflict without one that is left out."""
        return self.edits if self.edits.keys() <= chosen.keys() else self.planner.edits(chosen)

    def to_reject(self, given: Sequence[str]) -> dict[str, Change]:
        """A file cannot come back unless the folders on its way do."""
        chosen, empty = self._choose(given)
        way = _folders_of(path for path, each in chosen.items() if each.file == DELETED)
        blocking = {path: each for path, each in self._changes.items() if path in way}
        return chosen | empty | {p: c for p, c in blocking.items() if c.file != File("folder")}

    def _attached(self) -> set[str]:
        """The files that came with a prompt, unless the agent has changed them."""
        session, folder = self._session, from_top(self._session, ATTACHMENTS) + "/"
        new = {p for p, edit in self.edits.items() if p.startswith(folder) and edit.kind == "added"}
        users = session.kernel.checkpoints.users_files(session.history.checkpoint) if new else ()
        return new.intersection(users)

    def _choose(self, given: Sequence[str]) -> tuple[dict[str, Change], dict[str, Change]]:
        """The files with their folders, and what else those folders hold that is no edit."""
        names = (below_top(self._session, each) or each for each in given)
        paths = choose(names, self.edits, self.ignored, self._session.place)
        paths = paths if given else self.edits.keys() - self.ignored
        others = self.edits.keys() - paths
        others |= _folders_of(others)
        whole = paths | (_folders_of(paths) - others)
        rest = self._changes.keys() - whole - others
        return (
            {path: each for path, each in self._changes.items() if path in whole},
            {p: self._changes[p] for p in rest if not whole.isdisjoint(_folders_of([p]))},
        )


def count_since(session: LiveSession, before: str | None) -> int:
    """How many of the files that changed after that checkpoint wait. It blocks."""
    if changes := session.kernel.checkpoints.changes.between(before, session.history.checkpoint):
        waiting = Waiting(session, changes)
        return len(waiting.edits.keys() - waiting.ignored)
    return 0


def _folders_of(paths: Iterable[str]) -> set[str]:
    folders: set[str] = set()
    for path in paths:
        while (path := posixpath.dirname(path)) and path not in folders:
            folders.add(path)
    return folders
