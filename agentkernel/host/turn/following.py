"""Following the user's project: their edits, news of those for the model, and what a turn read."""

import asyncio
import itertools
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from agentkernel.checkpoints.bases import Originals
from agentkernel.checkpoints.changes import Change
from agentkernel.checkpoints.records import is_of_git
from agentkernel.entries import Entry
from agentkernel.entries.session import Accepted, News, StepStarted
from agentkernel.host.session.history import TurnSpan
from agentkernel.host.session.live import LiveSession
from agentkernel.host.session.waiting import named
from agentkernel.project.naming import Stamp, files_named, paths_in
from agentkernel.project.survey import changed_since
from agentkernel.review import receipts
from agentkernel.review.planning import Planner

_GIT_DROPPED = (
    "The user's git repository has moved on, and the agent's copy of it follows. What the agent "
    "committed or staged on the same branch is no longer there, but its files are as it left them."
)
_NO_DOTENV = (
    "The agent's copy of the project has no .env file, as that is hidden. To give it a value, "
    "load the value in the notebook and name it in the setting pass_env. To give it the whole "
    "file, name that in read_paths."
)
_DOTENV_READERS = {"python-dotenv", "python-decouple", "environs", "django-environ"}
_STEPS_SEARCHED = 200


async def settle(session: LiveSession) -> list[str]:
    """Bring the user's edits into those of the project's files that the workspace has too."""
    stored, checkpoint = session.kernel.checkpoints.changes, session.history.checkpoint

    def look() -> tuple[dict[str, Change], list[str]]:
        originals = Originals(session.project)
        return _with_users_edits(session, originals), _outdated_git_files(session, originals)

    # Any use of git that changes anything writes the index.
    if not stored.mergeable(checkpoint) and not stored.one(checkpoint, ".git/index").file:
        return []
    merged, of_git = await asyncio.to_thread(look)
    if merged or of_git:
        await session.kernel.change_files(merged | dict.fromkeys(of_git, Change(None, None)))
    return [_GIT_DROPPED] * (of_git not in ([], [".git/index"]))


def _with_users_edits(session: LiveSession, originals: Originals) -> dict[str, Change]:
    stored, checkpoint = session.kernel.checkpoints.changes, session.history.checkpoint
    bases = stored.mergeable(checkpoint).items()
    edited = (p for p, base in bases if not originals.is_still(p, originals.look(p), base))
    changes = {path: stored.one(checkpoint, path) for path in edited if not is_of_git(path)}
    if not (changes := {p: each for p, each in changes.items() if each.file and each.file.content}):
        return {}
    edits = Planner(session.launch.files, stored).edits(changes)
    # The project has all that the agent did to these.
    caught_up = {path: Change(None, None) for path in changes.keys() - edits.keys()}
    mergeable = {p: e for p, e in edits.items() if e.merged is not None and not e.conflict}
    if not mergeable:
        return caught_up
    with stored.revising() as (store, commit):
        merged = {p: receipts.onto_the_users(e, originals, store) for p, e in mergeable.items()}
        commit(None, merged)
    return caught_up | merged


def _outdated_git_files(session: LiveSession, originals: Originals) -> list[str]:
    """The agent's own branches and objects stay. So does its index, which git often rewrites."""
    stored, checkpoint = session.kernel.checkpoints.changes, session.history.checkpoint
    own = [stored.one(checkpoint, f".git/{name}").file for name in ("index", "logs/HEAD")]
    moves = ("HEAD", "logs/HEAD") if own[1] else ("HEAD", "logs/HEAD", "index")
    moved = max(originals.look(f".git/{name}").changed for name in moves)
    if not own[0] or moved <= min(file.modified for file in own if file):
        return []
    in_git = (path for path in stored.of(checkpoint) if path.startswith(".git/"))
    return [path for path in in_git if originals.look(path).kind == "file"]


async def news(session: LiveSession) -> list[str]:
    """For the model alone: the project's files that have changed since its last turn."""
    history = session.history
    earlier = [history.turns[number] for number in history.branch.turns[:-1]]
    first = earlier[0] if earlier else history.turns[history.turn]
    last = next((span for span in reversed(earlier) if span.start.kind == "prompt"), first)
    since = int(history.records[last.first].time * 1e9)
    # It has heard of what was accepted, unless that was on another branch.
    told = {
        path: int(record.time * 1e9)
        for record in history.records[last.first :]
        if isinstance(record.entry, Accepted) and record.entry in history.branch.entries
        for path in record.entry.paths
    }
    found = await asyncio.to_thread(
        changed_since, session.launch.files, since, _words(session), session.seen
    )
    changed = [path for path, time in found.changed.items() if time > told.get(path, 0)]
    stored = session.kernel.checkpoints.changes
    originals = Originals(session.project)

    def is_behind(path: str) -> bool:
        file, base = stored.one(history.checkpoint, path)
        if file:
            return not (base and originals.is_still(path, originals.look(path), base))
        folders = (stored.one(history.checkpoint, str(p)).file for p in PurePosixPath(path).parents)
        return any(each and each.kind != "folder" for each in folders)

    both = await asyncio.to_thread(lambda: [path for path in changed if is_behind(path)])
    said = {
        "The user has added or changed these files, and you see the new versions. What you "
        "loaded or imported from them is out of date": set(changed).difference(both),
        "The user has changed these in a way that conflicts with your changes, and you still see "
        "your own versions": both,
        "The user has deleted these files": set(found.gone).difference(told),
    }
    return [
        f"{what} (from the project's top): {named(paths)}." for what, paths in said.items() if paths
    ]


def notices(session: LiveSession) -> list[str]:
    """For the user and the model, as a turn begins."""
    if not session.kernel.running:
        return []
    kernel, said = session.kernel.current, []
    if outdated := kernel.view.outdated:
        said.append(
            f"The project has a new version of {named(outdated)}, but the agent's kernel keeps the "
            "old one open, and sees no other until that is closed."
        )
    if kernel.view.links and kernel.isolation.mode == "none":
        links = (
            f"Too large to copy: {named(kernel.view.links)}. With no isolation, a write to these "
            "changes the user's own files, with no review and no undo."
        )
        said += [links] * (News(text=links) not in session.history.branch.entries)
    return said


async def of_dotenv(session: LiveSession) -> list[str]:
    """Once on a branch, after code that looks for such a file, as that fails in silence."""
    if not session.kernel.running:
        return []
    if not any(path.rpartition("/")[2] == ".env" for path in session.kernel.current.view.hidden):
        return []
    history = session.history
    imported = await asyncio.to_thread(session.kernel.checkpoints.imported, history.checkpoint)
    is_wanted = not _DOTENV_READERS.isdisjoint(imported) or ".env" in _words(session)
    return [_NO_DOTENV] * (is_wanted and News(text=_NO_DOTENV) not in history.branch.entries)


def files_read(session: LiveSession, span: TurnSpan) -> dict[str, Stamp]:
    """The project's files that a turn's code names, but for the agent's own versions. It blocks."""
    history, stored = session.history, session.kernel.checkpoints.changes
    codes = list(_codes(record.entry for record in history.records[span.first :]))
    found = files_named(session.launch.files, codes) if codes else {}
    return {p: stamp for p, stamp in found.items() if not stored.one(history.checkpoint, p).file}


def _words(session: LiveSession) -> list[str]:
    """What may be a path or a module in the latest steps."""
    latest = _codes(reversed(session.history.branch.entries[-20 * _STEPS_SEARCHED :]))
    return paths_in(itertools.islice(latest, _STEPS_SEARCHED))


def _codes(entries: Iterable[Entry]) -> Iterator[str]:
    for entry in entries:
        if isinstance(entry, StepStarted) and isinstance(code := entry.input.get("code"), str):
            yield code
