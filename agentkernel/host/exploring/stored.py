"""Explorations as the log and its blobs have them."""

import msgspec

from agentkernel.errors import StoreDamagedError
from agentkernel.explorations import Approach, Exploration
from agentkernel.host.session.history import ExplorationSpan
from agentkernel.host.session.live import LiveSession

_CUT_OFF = "Its host stopped. Its fork has all that was done by then."


def views(session: LiveSession, spans: list[ExplorationSpan]) -> list[Exploration]:
    """It reads the disk, so call it in a thread."""
    stored = session.catalog.sessions().items() if spans else ()
    names = {folder.name: metadata.name for folder, metadata in stored}
    found = []
    for span in spans:
        approaches = _approaches(session, span)
        for each in approaches:
            each.fork = names.get(each.session)
        found.append(
            Exploration(
                number=span.number, turn=span.turn, approaches=approaches, started=span.time
            )
        )
    return found


def _approaches(session: LiveSession, span: ExplorationSpan) -> list[Approach]:
    why = _CUT_OFF
    try:
        if span.end:
            return msgspec.json.decode(
                session.journal.get_blob(span.end.results), type=list[Approach]
            )
    except StoreDamagedError as error:
        why = str(error)
    return [
        Approach(
            name=each.name,
            prompt=each.prompt,
            session=each.session,
            status="interrupted",
            error=why,
        )
        for each in span.start.approaches
    ]
