"""What the model is told unasked of the user's project and notebook."""

import asyncio

from agentkernel.host.session.live import LiveSession
from agentkernel.host.session.peer import Peer, UnansweredError
from agentkernel.host.turn.active import ActiveTurn
from agentkernel.masking import shorten
from agentkernel.project import tree
from agentkernel.project.instructions import instructions
from agentkernel.protocol.messages import DescribeVariables, NotebookNews, ReadNews

DETACHED = "The notebook's kernel is busy or not attached, so its variables cannot be read now."
_SECONDS = 10
_ERROR_CHARACTERS = 3000
# Each is hashed by the notebook's kernel, before every turn.
_MOST_COPIES = 20


async def project_instructions(session: LiveSession) -> str:
    settings = session.profile.settings
    if not (settings.sees_project and settings.project_instructions):
        return ""
    return await asyncio.to_thread(instructions, session.launch.files, session.secrets)


async def facts(turn: ActiveTurn) -> dict[str, str]:
    session = turn.session
    if not turn.operation.settings.works_in_project:
        return {}
    if not turn.operation.settings.notebook_access:
        listing = await asyncio.to_thread(tree.listing, session.catalog.notebook_dir)
        return {"the user's files": f"The user's folder holds: {listing}"} if listing else {}
    return await asyncio.to_thread(_of_project, session) | await _of_kernel(turn)


def _of_project(session: LiveSession) -> dict[str, str]:
    told, notebook = {}, session.catalog.notebook
    where = "the top of the project" if session.place == "." else f"the project's {session.place}/"
    if not notebook.is_dir():
        told["the notebook's place"] = f"You work beside the notebook {notebook.name}, in {where}."
    elif session.place != ".":
        told["the notebook's place"] = f"You work in {where}."
    for path, names in tree.listings(session.launch.files).items():
        if path == ".":
            told["the user's files"] = f"The user's folder holds: {names}"
        else:
            told[f"the folder {path}"] = f"{path}/ holds: {names}"
    return told


async def _of_kernel(turn: ActiveTurn) -> dict[str, str]:
    operation = turn.operation
    peers = turn.offering(lambda offer: offer.variables)
    if not peers:
        return {"notebook kernel": DETACHED} if operation.starter.peer.watching else {}
    try:
        asking = operation.question(peers[0], DescribeVariables(), dict[str, str])
        variables = await operation.answer_to(asking, _SECONDS)
    except UnansweredError:
        return {"notebook kernel": DETACHED}
    told = await _news(turn, peers[0]) if peers[0].protocol >= ReadNews.since else {}
    return told | {
        f"notebook variable {name}": f"The user's notebook has {name}: {description}"
        for name, description in variables.items()
    }


async def _news(turn: ActiveTurn, peer: Peer) -> dict[str, str]:
    operation, secrets = turn.operation, turn.session.secrets
    copies = await asyncio.to_thread(_copies, turn)
    try:
        question = ReadNews({name: digest for name, (_, digest) in copies.items()})
        news = await operation.answer_to(operation.question(peer, question, NotebookNews), _SECONDS)
    except UnansweredError:
        unknown = f"Your copies of {', '.join(copies)} could not be compared with the notebook's."
        return {"your copies": unknown} if copies else {}
    told = {
        f"your copy of {name}": f"The notebook's {name} has changed since turn {number}, and yours "
        "is from then. Fetch it again before you answer about the user's data."
        for name, (number, _) in copies.items()
        if name in news.changed
    }
    if news.error:
        error = shorten(news.error, _ERROR_CHARACTERS, secrets)
        told["the notebook's last error"] = f"The last error in the user's notebook:\n{error}"
    if news.cell:
        told["the prompt's cell"] = f"This prompt is in the notebook's cell {news.cell}."
    return told


def _copies(turn: ActiveTurn) -> dict[str, tuple[int, str]]:
    """Each variable that both kernels have: when it last passed, and its digest if it came in."""
    session, history = turn.session, turn.session.history
    passed: dict[str, tuple[int, str]] = {}
    for span in map(history.span, history.branch.turns):
        digests = dict(span.start.cell.values) if span.start.cell else {}
        if span.end:
            digests |= span.end.fetched | dict.fromkeys(span.end.delivered, "")
        for name, digest in digests.items():
            passed.pop(name, None)
            passed[name] = span.start.number, digest
    held = session.kernel.checkpoints.variables(history.checkpoint) if passed else {}
    old = [item for item in passed.items() if item[0] in held and item[1][0] != turn.view.number]
    return dict(old[-_MOST_COPIES:])
