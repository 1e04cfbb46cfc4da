"""`%%agent`: show the turn that the log records for this cell, or take a new one."""

import dataclasses
import hashlib
import re
import shlex
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from agentkernel.client import values
from agentkernel.client.attached import as_files
from agentkernel.client.notebook import CellTurn, NotebookSession
from agentkernel.entries.session import Cell
from agentkernel.errors import AgentKernelError, InvalidInputError
from agentkernel.magics import AgentError, controls, exploring, reruns
from agentkernel.magics.asking import approver
from agentkernel.magics.display import TurnDisplay
from agentkernel.magics.identity import Identity
from agentkernel.magics.notebook import Notebook
from agentkernel.markup.turns import Remarks
from agentkernel.protocol.results import Recorded
from agentkernel.turns import Prose, Turn
from agentkernel.verbs import Parser

_FIRST_LINE = re.compile(r"(?:\s*+#.*\n)*+\s*%%agent(?!\S).*\n?")
_ONE_LINE = re.compile(
    r"(?P<flags>(?:(?:-[sioa]|--(?:session|input|output|attach|model|provider))\s+(?:\S*,\s+)*\S+\s*|-\S+\s*)*+)"
    r"(?P<prompt>[^#].*)"
)


def parser() -> Parser:
    flags = Parser(prog="%%agent", add_help=False)
    flags.add_argument("-s", "--session", metavar="NAME")
    for short, long in (("-i", "--input"), ("-o", "--output")):
        flags.add_argument(short, long, action="extend", type=names, default=[], metavar="NAMES")
    flags.add_argument("-a", "--attach", action="append", default=[], metavar="FILE")
    flags.add_argument("--model", metavar="M")
    flags.add_argument("--provider", metavar="P")
    for name in ("--again", "--retry", "--exec", "--trust", "--explore"):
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
    flags, prompt = parser(), _as_typed(notebook, body)
    if not prompt.strip() and (found := _ONE_LINE.fullmatch(line)):
        line, prompt = found["flags"], found["prompt"]
    given, extra = flags.parse_known_args(words(line))
    if extra and extra[0].startswith("-"):
        flags.error(f"There is no flag {extra[0]}")
    if extra:
        flags.error("Above a prompt, the first line takes only flags. Move this to the next line")
    if not prompt.strip():
        raise InvalidInputError("The cell is empty. Write a prompt below the line %%agent.")
    model = {name: value for name in ("model", "provider") if (value := getattr(given, name))}
    session = notebook.session(given.session, **model)
    text = [prompt.strip(), given.input, given.output, given.model, given.exec]
    # Only when they are given, so that cells recorded without them keep their identity.
    text += [given.provider] if given.provider else []
    files = as_files(given.attach)
    text += [[file.name, hashlib.sha256(file.data).hexdigest()] for file in files]
    text += ["explore"] if given.explore else []
    forced = given.again or given.retry
    identity = notebook.cells.identify(text, session.cells_with, forced=forced, turn=True)
    if given.explore:
        if given.input or given.output or given.attach or given.exec or given.retry:
            raise InvalidInputError(
                "--explore goes only with -s, --model, --provider and --again. Variables go in "
                "first, with `%agent push NAME`, and come out with `%agent pull -s APPROACH NAME`."
            )
        try:
            exploring.run(notebook, session, identity, prompt)
        finally:
            session.configure(notebook.configured())
        return
    wanted = CellTurn(
        "execute" if given.exec else "prompt",
        prompt,
        outputs=given.output,
        retry=identity.lineage if given.retry else (),
        attachments=files,
    )
    try:
        turn, undone = take(notebook, session, identity, wanted, given.input)
    finally:
        # --model and --provider were for this turn, not for the sidebar's next one.
        session.configure(notebook.configured())
    for name in given.output:
        load = partial(session.delivered, turn, name, trust=given.trust)
        if not undone:
            notebook.following.deliveries.deliver(session.id, turn.number, name, load())
        elif name in notebook.shell.user_ns:
            print(f"{name} is left as it is, since this turn is undone.")
        else:  # Later cells may compare it with what another branch gave.
            notebook.shell.user_ns[name] = load()
            print(f"{name} comes from this turn, which is undone.")


def take(
    notebook: Notebook,
    session: NotebookSession,
    identity: Identity,
    wanted: CellTurn,
    input_names: list[str],
) -> tuple[Turn, bool]:
    """Show the cell's turn, recorded or new, and say if it is undone. A bad one stops the cell."""
    inputs, cell = _passing(notebook, identity.cell, input_names)
    nodes = session.timeline()
    show = partial(_display, notebook, session, cell, wanted)
    if not (cell.forced and identity.seen):
        for recorded in session.recall(cell).turns:
            if _stands_for(recorded, cell.forced, cell.values, notebook.shell.user_ns):
                turn, undone = session.turn(recorded.number), not recorded.on_branch
                before = reruns.branch_before(nodes, nodes[turn.number - 1])
                notes = reruns.attempts(nodes, identity.earlier, before) + reruns.outdated(recorded)
                show(notes, replayed=True).finish(turn, undone=undone)
                notebook.replayed[session.id] = turn.number
                if turn.number == max((n.number for n in nodes if n.on_branch), default=0):
                    controls.show(notebook, session, turn)
                return turn, undone
    notebook.replayed.pop(session.id, None)
    notes, branch = [], {node.number for node in nodes if node.on_branch}
    if last := reruns.last_turn(nodes, wanted.retry):
        branch = reruns.branch_before(nodes, last)
        notes = reruns.retried(nodes, last) + notebook.following.move(session, branch)
        # What the cell passes may be a variable that its last turn had replaced.
        inputs, cell = _passing(notebook, cell, input_names)
    notes += reruns.attempts(nodes, identity.earlier, branch)
    wanted = dataclasses.replace(wanted, inputs=inputs)
    try:
        return _act(notebook, session, cell, wanted, show(notes), notes), False
    finally:
        notebook.say(notebook.catch_up())


def _passing(notebook: Notebook, cell: Cell, names: list[str]) -> tuple[dict[str, Any], Cell]:
    inputs = {name: notebook.get(name) for name in names}
    digests = {name: values.fingerprint(name, value) for name, value in inputs.items()}
    return inputs, msgspec.structs.replace(cell, values=digests)


def _display(
    notebook: Notebook,
    session: NotebookSession,
    cell: Cell,
    wanted: CellTurn,
    notes: list[str],
    *,
    replayed: bool = False,
) -> TurnDisplay:
    remarks = Remarks(replayed=replayed, notes=notes, delivers=[*wanted.outputs])
    display = TurnDisplay(session, remarks, in_place=hasattr(notebook.shell, "kernel"))
    notebook.following.add(session, cell.id, display)
    return display


def _act(
    notebook: Notebook,
    session: NotebookSession,
    cell: Cell,
    wanted: CellTurn,
    display: TurnDisplay,
    notes: list[str],
) -> Turn:
    ask = approver(notebook, session, display)
    notebook.close_controls()
    act = partial(session.take, wanted, cell, ask, display.add, display.tick)
    try:
        turn = notebook.restoring(session, act)
    except KeyboardInterrupt:
        if display.turn is None or display.turn.status == "running":
            display.abandon()
            raise
        turn = display.turn
    except BaseException:
        display.abandon()
        raise
    if not turn.number or _take_back_unanswered(session, turn):
        display.erase()
        notebook.say(notes + [part.text for part in turn.parts if isinstance(part, Prose)])
        raise AgentError(
            f"{turn.error}\nThe prompt was not kept." if turn.error else "Interrupted."
        )
    display.finish(turn)
    controls.show(notebook, session, turn)
    if turn.status != "ok":
        raise AgentError(turn.error or "Interrupted. The session keeps what was done so far.")
    return turn


def _take_back_unanswered(session: NotebookSession, turn: Turn) -> bool:
    """A prompt that the model never got to answer, as for want of a key, would go with the next."""
    answered = any(not isinstance(part, Prose) or part.kind != "notice" for part in turn.parts)
    if answered or (turn.kind, turn.status) != ("prompt", "error"):
        return False
    with suppress(AgentKernelError):
        if session.describe().turn == turn.number:
            session.undo()
            return True
    return False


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
    code = notebook.cells.request.get("content", {}).get("code", "")
    found = _FIRST_LINE.match(code)
    return str(code[found.end() :]) if found else body.removesuffix("\n")
