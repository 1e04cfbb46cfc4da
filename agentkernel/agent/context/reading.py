"""The conversation for those outside the loop. Each of these may use blobs: call it in a thread."""

from agentkernel.agent.context.budget import Budget, message_tokens
from agentkernel.agent.context.images import load_images
from agentkernel.agent.context.pending import pending_blocks, read_pending
from agentkernel.agent.context.recall import without_memory_calls
from agentkernel.agent.context.view import portable, read_view, user
from agentkernel.agent.interface import Journal
from agentkernel.entries.base import Json
from agentkernel.entries.blocks import Message, alternating, public_json
from agentkernel.entries.conversation import Rebase

_AMPLE = Budget(limit=1_000_000, fixed=0)


def messages(journal: Journal) -> list[Json]:
    """The conversation as public JSON, with what the model has yet to hear.

    It leaves out what holds only here and now: memory, notes of facts, and thinking.
    """
    return _as_json(portable(with_pending(journal)), journal)


def messages_to_export(journal: Journal) -> list[Json]:
    """`messages` for other people to read: not even the calls of the memory tool remain."""
    return _as_json(without_memory_calls(portable(with_pending(journal))), journal)


def adopted_from(journal: Journal) -> Rebase:
    """The entry with which another session, that has this one's blobs, goes on from here."""
    said = alternating(portable(with_pending(journal)))
    return Rebase(reason="adopted", keep=0, messages=said, summary=summary(journal))


def summary(journal: Journal) -> str | None:
    """The summary that stands in for older messages, if there is one."""
    return read_view(journal.entries()).summary


def estimated_tokens(journal: Journal) -> int:
    """The conversation's size: the server's count where there is one, else a high estimate."""
    view = read_view(journal.entries())
    view.messages += _unsent(journal)
    uncounted = message_tokens(view.messages[view.counted :])
    return uncounted + (view.measured or message_tokens(view.messages[: view.counted]))


def with_pending(journal: Journal) -> list[Message]:
    return read_view(journal.entries()).messages + _unsent(journal)


def _as_json(stored: list[Message], journal: Journal) -> list[Json]:
    readable, images = load_images(stored, journal.get_blob)
    return public_json(alternating(readable), images)


def _unsent(journal: Journal) -> list[Message]:
    content = pending_blocks(read_pending(journal.entries()), journal, _AMPLE, new_turn=False)
    return [user(content)] if content else []
