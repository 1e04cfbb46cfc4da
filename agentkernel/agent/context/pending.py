"""What the model has yet to hear, worked out from the log alone, however the last turn ended."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from agentkernel.agent.context import images, notes
from agentkernel.agent.context.budget import Budget
from agentkernel.agent.context.recall import is_memory_call, whole_lines
from agentkernel.agent.context.view import calls_in
from agentkernel.agent.interface import Journal
from agentkernel.agent.text import share, tokens
from agentkernel.entries import Entry
from agentkernel.entries.blocks import Block, ToolUse
from agentkernel.entries.conversation import FINISHED, Rebase, Reply, Sent
from agentkernel.entries.session import News, StepFinished, StepStarted, TurnEnded
from agentkernel.errors import StoreDamagedError

_CUT_SHORT = (
    "The last turn was interrupted or failed before you finished. Go back to it only if asked."
)
_SMALLEST_SIDE = 200

_log = logging.getLogger(__name__)


@dataclass
class Pending:
    calls: list[ToolUse] = field(default_factory=list)
    started: set[str] = field(default_factory=set)
    finished: dict[str, StepFinished] = field(default_factory=dict)
    news: list[str] = field(default_factory=list)
    # How many of `news` were logged after the last `Sent`.
    fresh_news: int = 0
    # Whether the model was left in the middle of something.
    unfinished: bool = False


def read_pending(entries: Sequence[Entry]) -> Pending:
    pending = Pending()
    since, sent = _back_to_sent(earlier := reversed(entries))
    pending.news = [entry.text for entry in since if isinstance(entry, News)]
    pending.fresh_news = len(pending.news)
    if sent:
        before = [entry.text for entry in _back_to_sent(earlier)[0] if isinstance(entry, News)]
        pending.news[:0] = before[sent.news :]
        pending.unfinished = not all(map(notes.note_kind, sent.content))
    has_ended = False
    for entry in since:
        if isinstance(entry, Reply) and entry.stop != "discarded":
            pending.calls = calls_in(entry.content)
            pending.unfinished = bool(pending.calls) or entry.stop not in FINISHED
        elif isinstance(entry, StepStarted):
            pending.started.add(entry.call_id)
        elif isinstance(entry, StepFinished):
            pending.finished[entry.call_id] = entry
        elif isinstance(entry, TurnEnded) and not has_ended:
            # A fork from the middle of a turn ends it well. Later turns say nothing of that one.
            pending.unfinished, has_ended = pending.unfinished and entry.status != "ok", True
    return pending


def pending_blocks(
    pending: Pending, journal: Journal, budget: Budget, *, new_turn: bool, sees_images: bool = True
) -> list[Block]:
    """A result for each call, then the news. Reads and writes blobs."""
    news = [_CUT_SHORT] if new_turn and pending.unfinished else []
    news += pending.news
    told = [notes.note("news", notes.listing(news, budget.news))] if news else []
    return [*_results(pending, journal, budget.results, sees_images), *told]


def _back_to_sent(earlier: Iterator[Entry]) -> tuple[list[Entry], Sent | None]:
    """The entries since the last `Sent`, oldest first, and that one, unless the view began anew."""
    since: list[Entry] = []
    for entry in earlier:
        if isinstance(entry, Sent):
            return since[::-1], entry
        if isinstance(entry, Rebase) and entry.reason == "adopted":
            break
        since.append(entry)
    return since[::-1], None


def _images_of(step: StepFinished, journal: Journal) -> list[str]:
    """Every later turn would meet the same damage, and the step's text is in the log."""
    try:
        return list(images.displayed(journal.outputs(step)))
    except StoreDamagedError as error:
        _log.warning("A step's images are left out of the conversation: %s", error)
        return []


def _results(pending: Pending, journal: Journal, limit: int, sees_images: bool) -> list[Block]:
    steps = [pending.finished.get(call.id) for call in pending.calls]
    texts = [notes.inert(step.text) if step else "" for step in steps]
    shown = [_images_of(step, journal) if step else [] for step in steps]
    clipped = share(texts, limit // 2 if any(shown) else limit)

    image_limit = max(0, limit - sum(map(tokens, clipped)))
    affordable = image_limit // math.ceil(_SMALLEST_SIDE / images.PATCH) ** 2
    spare = min(sum(map(len, shown)), images.MAX_PER_MESSAGE, affordable) if sees_images else 0
    side = min(images.LONGEST_SIDE, images.PATCH * math.isqrt(image_limit // max(spare, 1)))

    results: list[Block] = []
    after: list[Block] = []
    for call, step, whole, text, found in zip(
        pending.calls, steps, texts, clipped, shown, strict=True
    ):
        if step is None:
            text = notes.MAY_HAVE_RUN if call.id in pending.started else notes.NOT_RUN
        elif is_memory_call(call) and text != whole:
            text = whole_lines(whole, tokens(text))
        stored = []
        for encoded in found[:spare]:
            with suppress(ValueError):
                stored.append(images.store_image(encoded, journal.put_blob, side))
        spare -= len(stored)
        if missing := len(found) - len(stored):
            text += f"\n[{missing} of this call's images could not be shown to you.]"
        result, rest = notes.result_blocks(call.id, text, stored, not step or step.is_error)
        results.append(result)
        after += rest
    return results + after
