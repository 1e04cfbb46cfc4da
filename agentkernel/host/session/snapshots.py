"""A session's conversation and state as plain JSON, and the entries that continue from that."""

from collections.abc import Callable
from typing import Any

import msgspec

from agentkernel.agent import context
from agentkernel.agent.interface import Journal
from agentkernel.entries import Entry
from agentkernel.entries.base import Json
from agentkernel.entries.session import News, StateChanged, SystemSet
from agentkernel.errors import InvalidInputError
from agentkernel.host.session import state
from agentkernel.host.session.live import LiveSession

SNAPSHOT_VERSION = 1


class Snapshot(msgspec.Struct, kw_only=True):
    """A part that is absent is left as it is when the snapshot is loaded."""

    version: int = SNAPSHOT_VERSION
    messages: list[Json] | msgspec.UnsetType = msgspec.UNSET
    state: Json | msgspec.UnsetType = msgspec.UNSET
    compaction: dict[str, str | None] | None = None
    pending: Json | None = None
    system: str | msgspec.UnsetType | None = msgspec.UNSET


def snapshot_at(
    session: LiveSession, record: int, messages: Callable[[Journal], list[Json]] = context.messages
) -> Json:
    branch = session.history.branch_at(record)
    journal = session.journal.on(branch)
    summary = context.summary(journal)
    snapshot = Snapshot(
        messages=messages(journal),
        state=session.history.state_of(branch),
        compaction={"summary": summary} if summary else None,
        system=session.history.template or None,
    )
    return dict(session.secrets.mask(msgspec.to_builtins(snapshot)))


def snapshot_entries(session: LiveSession, given: Any) -> list[Entry]:
    """Check a snapshot, and give the entries that make the session continue from it."""
    try:
        snapshot = msgspec.convert(session.secrets.mask(given), Snapshot)
    except msgspec.ValidationError as error:
        raise InvalidInputError(f"This is not a snapshot from take_snapshot(): {error}") from None
    if snapshot.version > SNAPSHOT_VERSION:
        raise InvalidInputError(
            f"The snapshot has version {snapshot.version}. Upgrade jupyter-agentkernel to load it."
        )
    history = session.history
    entries: list[Entry] = []
    if snapshot.messages is not msgspec.UNSET:
        summary = (snapshot.compaction or {}).get("summary")
        entries.append(context.take_in(snapshot.messages, session.journal.put_blob, summary))
    if snapshot.pending:
        entries.append(News(text="A step was waiting for approval, and was not run."))
    if snapshot.state is not msgspec.UNSET:
        fixed = state.inputs(history)
        values = {name: value for name, value in snapshot.state.items() if name not in fixed}
        for name, value in values.items():
            state.check(session, name, value)
        removed = [name for name in history.branch.state if name not in values]
        entries.append(StateChanged(values=values, removed=removed))
    if snapshot.system is not msgspec.UNSET:
        entries.append(SystemSet(template=snapshot.system or ""))
    if not entries:
        raise InvalidInputError("The snapshot holds no messages, state or system prompt.")
    return entries
