"""`%%agent`: show the turn that the log records for this cell, or take a new one."""

import shlex
from pathlib import Path
from typing import Any

import msgspec

from agentkernel.client import values
from agentkernel.client.link import finish
from agentkernel.client.session import Session
from agentkernel.client.turns import turn_events
from agentkernel.errors import InvalidInputError
from agentkernel.magics import AgentError, controls
from agentkernel.magics.asking import approver
from agentkernel.magics.display import TurnDisplay
from agentkernel.magics.identity import Identity
from agentkernel.magics.notebook import Notebook
from agentkernel.protocol import commands
from agentkernel.protocol.results import Recorded
from agentkernel.turns import Turn
from agentkernel.verbs import Parser


def parser() -> Parser:
    flags = Parser(prog="%%agent", add_help=False)
    flags.add_argument("-s", "--session", metavar="NAME")
    for short, long in (("-i", "--input"), ("-o", "--output")):
        flags.add_argument(short, long, action="extend", type=names, default=[], metavar="NAMES")
    flags.add_argument("--model", metavar="M")
    for name in ("--again", "--retry", "--exec", "--trust"):
        flags.add_argument(name, action="store_true")
    return flags


def names(text: str) -> list[str]:
    return text.replace(",", " ").split()


def words(line: str) -> list[str]:
    try:
        split = shlex.split(line, comments=True)
    except ValueError as error:
        raise InvalidInputError(f"The line cannot be read: {error}.") from None
    joined: list[str] = []
    for word in split:  # People write `-i a, b`.
        if joined and joined[-1].endswith(",") and word.isidentifier():
            joined[-1] += " " + word
        else:
            joined.append(word)
    return joined


def run(notebook: Notebook, line: str, body: str) -> None:
    flags = parser()
    given, extra = flags.parse_known_args(words(line))
    if extra and extra[0].startswith("-"):
        flags.error(f"There is no flag {extra[0]}")
    if extra:
        flags.error("The first line takes only flags. Begin the prompt on the next line")
    prompt = _as_typed(notebook, body)
    if not prompt.strip():
        raise InvalidInputError("The cell is empty. Write a prompt below the line %%agent.")
    model = {"model": given.model} if given.model else {}
    session = notebook.session(given.session, **model)
    text = [prompt.strip(), given.input, given.output, given.model, given.exec]
    identity = notebook.cells.identify(text, forced=given.again or given.retry, turn=True)
    run = commands.Run(prompt, "execute" if given.exec else "prompt", outputs=given.output)
    try:
        turn = take(notebook, session, identity, run, given.input, retry=given.retry)
    finally:
        # --model was for this turn, not for the sidebar's next one.
        session._attachment.configure(notebook.configured())
    for name in given.output:
        path = Path(session._call(commands.Delivered(turn.number, name)))
        notebook.shell.user_ns[name] = values.unpack(name, path, trust=given.trust)


def take(
    notebook: Notebook,
    session: Session,
    identity: Identity,
    run: commands.Run,
    input_names: list[str],
    *,
    retry: bool = False,
) -> Turn:
    """Show the cell's turn, recorded or new. One that did not end well stops the cell."""
    inputs = {name: notebook.get(name) for name in input_names}
    digests = {name: values.fingerprint(name, value) for name, value in inputs.items()}
    cell = msgspec.structs.replace(identity.cell, values=digests)
    display = TurnDisplay(session.name)
    if not (cell.forced and identity.seen):
        for recorded in session._call(commands.Recall(cell)).turns:
            if _stands_for(recorded, cell.forced, digests, notebook.shell.user_ns):
                turn = session._call(commands.GetTurn(recorded.number))
                display.finish(turn, "replayed" if recorded.on_branch else "undone")
                notebook.replayed[session.id] = turn.number
                return turn
    notebook.replayed.pop(session.id, None)
    ask = approver(notebook, session, display)
    run = msgspec.structs.replace(
        run, cell=cell, retry=identity.lineage if retry else [], approves=ask is not None
    )
    notebook.close_controls()

    def act() -> Turn:
        return finish(turn_events(session._attachment, run, inputs, ask, display.tick), display.add)

    try:
        turn = notebook.restoring(session, act)
    except KeyboardInterrupt:
        if display.turn is None:
            raise
        turn = session._call(commands.GetTurn(display.turn.number))
    except BaseException:
        display.abandon()
        raise
    display.finish(turn)
    if turn.status != "ok":
        raise AgentError(turn.error or "Interrupted. The session keeps what was done so far.")
    if notebook.served and notebook.cells.cell_id:
        controls.show(notebook, session, turn)
    return turn


def _stands_for(
    recorded: Recorded, forced: bool, passed: dict[str, str], namespace: dict[str, Any]
) -> bool:
    """A flag that was typed since the turn asks for a new one. One that was left in does not."""
    return (
        (recorded.forced or not forced)
        and recorded.passed == passed
        and all(
            name in namespace and values.fingerprint(name, namespace[name]) == digest
            for name, digest in recorded.fetched.items()
        )
    )


def _as_typed(notebook: Notebook, body: str) -> str:
    """IPython strips `>>>` prompts and adds a line break before a magic sees the cell."""
    first, _, rest = (
        notebook.cells.request.get("content", {}).get("code", "").lstrip().partition("\n")
    )
    return str(rest) if first.split()[:1] == ["%%agent"] else body.removesuffix("\n")
