"""`%agent`: the shared commands, and those that need the notebook's own variables."""

import difflib
import keyword
from collections.abc import Collection
from functools import partial

from agentkernel import verbs, wording
from agentkernel.client.notebook import CellTurn, NotebookSession
from agentkernel.client.session import Session
from agentkernel.errors import InvalidInputError
from agentkernel.magics import AgentError, cells, controls
from agentkernel.magics.notebook import Notebook
from agentkernel.magics.once import act_once
from agentkernel.turns import Prose
from agentkernel.verbs import AlreadyDoneError, Parser, Verb, argument, flag


def all_verbs(notebook: Notebook) -> dict[str, Verb]:
    def sessions(session: None) -> str:
        """List this notebook's sessions."""
        return verbs.listing(Session.list(notebook.catalog().notebook, **notebook.configured()))

    def use(session: Session, name: str) -> str:
        """Make a session the default of the cells that follow."""
        new = "" if notebook.catalog().find(name) else "new "
        notebook.default_session = notebook.session(name).name
        return f"Cells now use the {new}session {name}."

    def push(session: NotebookSession, variables: list[str], again: bool) -> str:
        """Copy variables to the agent's kernel."""
        wanted = cells.names(" ".join(variables))
        identity = notebook.cells.identify(
            ["push", wanted], session.cells_with, forced=again, turn=False
        )
        run = CellTurn("push", "Push " + ", ".join(wanted))
        cells.take(notebook, session, identity, run, wanted)
        return ""

    def pull(session: Session, variables: list[str], trust: bool) -> str:
        """Copy variables from the agent's kernel. NAME as OTHER gives one another name here."""
        wanted = _with_new_names(cells.names(" ".join(variables)))
        for name, here in wanted:
            notebook.pull(session.name, name, trust=trust, overwrite=True, here=here)
        listed = ", ".join(name + f" as {here}" * (here != name) for name, here in wanted)
        said, turn = f"Pulled {listed}.", session.describe().turn
        if turn > (replayed := notebook.replayed.get(session.id, turn)):
            said += (
                f" That is as of turn {turn}, and this run has replayed only up to turn {replayed}."
                " Use -o to get the same value on every run."
            )
        return said

    def diff(session: Session, what: list[str], key: list[str]) -> str:
        """Show what the last turn changed, or [VARIABLE] [OLD [NEW]], each a turn or a session."""
        replayed, (name, sides) = notebook.replayed.get(session.id), verbs.read_diff(session, what)
        if sides or not replayed or replayed == session.describe().turn:
            return verbs.show_diff(session, name, sides, key)
        # In a Run All, the cell is about the turn above it, wherever the session has gone since.
        if name:
            return str(session.compare(name, new=replayed, key=key))
        return f"{session.diff(new=replayed)}\n(Of turn {replayed}, the last replayed.)"

    def start_from(session: NotebookSession, file: str, run: bool) -> str:
        """Continue from an export, or take any notebook as context, in a session with no turns."""
        turn = session.start_from(file, run=run)
        notices = [p.text for p in turn.parts if isinstance(p, Prose) and p.kind == "notice"]
        if turn.status != "ok":
            raise AgentError("\n".join([*notices, turn.error or "Interrupted."]))
        using = f"Use it with -s {session.name}." * (session.name != notebook.default_session)
        return "\n".join([f"Started {session.name} from {file}. {using}".strip(), *notices])

    def tools(session: NotebookSession, functions: list[str], remove: bool) -> str:
        """Offer this notebook's functions to the model as tools, or list those on offer."""
        wanted = cells.names(" ".join(functions))
        if remove:
            offered = session.change_tools(remove=wanted)
        else:
            offered = session.change_tools(add=map(notebook.get, wanted))
        return f"Tools on offer: {', '.join(offered) or 'none'}."

    def verify(session: Session) -> str:
        """Check the session's stored data against its checksums."""
        return f"{session.name}: {wording.verdict(session.verify())}"

    def gc(session: Session) -> str:
        """Free the checkpoints that history_limit no longer allows."""
        return f"Freed {wording.size(session.gc())}."

    def panel(session: NotebookSession) -> str:
        """Show the session in a small view with buttons."""
        controls.show_panel(session)
        return ""

    named = argument("variables", nargs="+")
    own = (
        Verb("sessions", sessions),
        Verb("diff", diff, verbs.DIFF_ARGUMENTS),
        Verb("use", use, (argument("name"),)),
        Verb("push", push, (named, flag("--again", "push anew")), creates=True),
        Verb("pull", pull, (named, flag("--trust", "allow objects that are not plain data"))),
        Verb(
            "tools",
            tools,
            (argument("functions", nargs="*"), flag("--remove", "take back")),
            creates=True,
        ),
        Verb(
            "import",
            start_from,
            (argument("file"), flag("--run", "also run its cells")),
            acts=True,
            creates=True,
        ),
        Verb("verify", verify),
        Verb("gc", gc),
        Verb("panel", panel),
    )
    return {verb.name: verb for verb in (*verbs.VERBS, *own)}


def _with_new_names(words: list[str]) -> list[tuple[str, str]]:
    pairs = []
    while words:
        renamed = words[1:2] == ["as"] and len(words) > 2
        name, here, words = words[0], words[2 * renamed], words[1 + 2 * renamed :]
        if not here.isidentifier() or keyword.iskeyword(here):
            raise InvalidInputError(f"{here!r} is no variable's name. Write: pull model as ridge")
        pairs.append((name, here))
    return pairs


def parser(verb: Verb) -> Parser:
    flags = Parser(prog=f"%agent {verb.name}", add_help=False)
    flags.set_defaults(perform=verb.declare(flags))
    flags.add_argument("-s", "--session", metavar="NAME")
    if verb.acts:
        flags.add_argument("--again", action="store_true")
    return flags


def run(notebook: Notebook, line: str) -> None:
    known, first = all_verbs(notebook), line.split()[:1]
    if line.endswith("?") and (asked := known.get(line.rstrip("? "))):
        print(asked.help, parser(asked).format_usage(), sep="\n", end="")
        return
    if first and first[0][0] not in "-#" and first[0].lower() not in (*known, "help", "?"):
        raise _no_command(first[0], line, known)
    words = cells.words(line)
    if words[:1] in (["-s"], ["--session"]):
        words = words[2:] + words[:2]
    if not words or words[0] in ("help", "?", "-h", "--help"):
        print(wording.table((name, verb.help) for name, verb in known.items()))
        return
    if words[0].lower() not in known:
        raise _no_command(words[0], line, known)
    verb = known[words[0].lower()]
    given = parser(verb).parse_args(words[1:])
    if verb.acts:
        said = act_once(notebook, verb, given)
    elif verb.name in ("sessions", "use"):
        said = given.perform(None, given)
    else:
        session = notebook.session_for(verb, given.session)
        try:
            said = notebook.restoring(session, partial(given.perform, session, given))
        except AlreadyDoneError as error:
            said = str(error)
    notebook.say([*filter(None, [said]), *notebook.catch_up()])


def _no_command(word: str, line: str, known: Collection[str]) -> InvalidInputError:
    """A slip in a command must not cost a turn, so a prompt is only shown where it goes."""
    near = difflib.get_close_matches(word, known, 1, 0.7)
    return InvalidInputError(
        f"%agent has no command {word!r}. "
        + (f"Did you mean {near[0]}? " if near else "")
        + f"To send this as a prompt, begin the cell with two percent signs:\n\n%%agent {line}\n\n"
        + f"The commands are: {', '.join(known)}."
    )
