"""The commands that `%agent` and the command line share. Each returns what to print."""

import argparse
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NoReturn

from agentkernel import mcp_wording, wording
from agentkernel.client.session import Session
from agentkernel.errors import (
    AgentKernelError,
    InvalidInputError,
    NotFoundError,
    SessionNotFoundError,
)
from agentkernel.masking import excerpt
from agentkernel.protocol.results import SessionInfo
from agentkernel.review.results import visible
from agentkernel.turns import Turn

Argument = tuple[tuple[str, ...], dict[str, Any]]


class AlreadyDoneError(NotFoundError):
    """What a command would remove is not there. A cell that is run again must not stop for it."""


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        usage = " ".join(self.format_usage().split())
        raise InvalidInputError(f"{message[:1].upper()}{message[1:]}.\n{usage}")


def argument(*names: str, **options: Any) -> Argument:
    return names, options


def flag(name: str, help: str) -> Argument:
    return argument(name, action="store_true", help=help)


@dataclass(frozen=True)
class Verb:
    """`run` takes the session, then each argument by name. Its docstring is the help."""

    name: str
    run: Callable[..., str]
    arguments: tuple[Argument, ...] = ()
    # Whether it changes the session, and so must not act again when a notebook is run again.
    acts: bool = False
    # Whether it may come before a session's first turn, and so creates the one that it names.
    creates: bool = False

    @property
    def help(self) -> str:
        return self.run.__doc__ or ""

    def declare(self, parser: argparse.ArgumentParser) -> Callable[..., str]:
        """Add the arguments, and return the function from a session and their values to text."""
        names = [parser.add_argument(*names, **options).dest for names, options in self.arguments]
        return lambda session, given: self.run(session, **{n: getattr(given, n) for n in names})


def status(session: Session) -> str:
    """Show the session's status, model and isolation."""
    now = session.describe()
    tools = ", ".join(now.always_tools) or "a tool"
    always = f'. Calls of {tools} run unasked, by an "always". The command `ask` takes that back.'
    return wording.table(
        [
            ("Session", f"{now.name}, of {now.notebook}"),
            ("Status", now.status + ", in a turn" * now.busy),
            ("Turns", f"{now.turns} on this branch, now at turn {now.turn}"),
            ("Cost", f"{wording.dollars(now.cost)} on all branches"),
            ("Model", f"{now.model}, from {now.provider}. {now.model_problem or ''}".rstrip()),
            ("Python", now.interpreter or "Not known here"),
            ("Isolation", now.isolation),
            ("Approval", now.approval + always * now.always_allowed),
            *mcp_wording.rows(now.mcp_servers),
        ]
    )


def ask(session: Session) -> str:
    """Take back an "always", so that steps wait for approval again."""
    session.ask_again()
    if session.describe().approval == "ask":
        return "Steps wait for approval."
    return 'Code runs unasked, since the setting approval is "auto". Set it to "ask".'


def servers(session: Session, answer: str | None, digest: str | None) -> str:
    """Show the MCP servers, or answer the project's .mcp.json: agree DIGEST, decline DIGEST."""
    if answer and not digest:
        raise InvalidInputError("Add the digest that `servers` shows with the file.")
    if digest:
        session.agree_to_servers(digest, answer == "agree")
    now = session.describe()
    return mcp_wording.report(now.mcp_servers, now.mcp_file)


def history(session: Session) -> str:
    """List the turns of every branch."""
    rows = []
    for node in session.timeline():
        remarks = [node.status] * (node.status != "ok") + ["undone"] * (not node.on_branch)
        remarks += [f"after turn {node.parent}"] * (node.parent != node.number - 1)
        title = excerpt(node.title, 60) + f" ({', '.join(remarks)})" * bool(remarks)
        rows.append((str(node.number), title, node.effects or node.changes))
    return wording.table(rows) or "There are no turns yet."


def variables(session: Session) -> str:
    """List the agent's variables."""
    return wording.table(session.variables().items()) or "The agent has no variables."


def files(session: Session) -> str:
    """List the files that the workspace has of its own."""
    sizes = session.files().items()
    return wording.table((path, wording.size(size)) for path, size in sizes) or "There are none."


def packages(session: Session) -> str:
    """List the packages installed in this session."""
    return wording.table(session.packages().items()) or "There are none."


def diff(session: Session, what: list[str], key: list[str]) -> str:
    """Show what the last turn changed, or [VARIABLE] [OLD [NEW]], each a turn or a session."""
    return show_diff(session, *read_diff(session, what), key)


def show_diff(session: Session, name: str | None, sides: list[int | str], key: list[str]) -> str:
    if name:
        return str(session.compare(name, *sides, key=key))
    if key:
        raise InvalidInputError("--key is for a variable. Name one, as in: diff sales --key id")
    return str(session.diff(*sides))


def read_diff(session: Session, words: list[str]) -> tuple[str | None, list[int | str]]:
    """The variable, if one is named, and the sides. Two names of sessions mean those."""
    sides: list[int | str] = [int(word) if word.isdecimal() else word for word in words]
    name = None
    if sides and isinstance(first := sides[0], str):
        is_variable = len(sides) == 3 or (len(sides) == 1 and first in session.variables())
        if is_variable or not _is_session(session, first):
            name, sides = first, sides[1:]
    if len(sides) > 2:
        raise InvalidInputError("diff takes a variable and two turns or sessions at most.")
    return name, sides


def undo(session: Session, count: int) -> str:
    """Go back a turn, or several: conversation, variables, files and packages."""
    return _arrived(session, session.undo(count))


def redo(session: Session) -> str:
    """Reverse the last undo."""
    return _arrived(session, session.redo())


def checkout(session: Session, turn: int) -> str:
    """Go to the end of a turn on any branch."""
    return _arrived(session, session.checkout(turn))


def fork(session: Session, name: str, at: int | None) -> str:
    """Start another session from this one."""
    session.fork(name, at).close()
    return f"Forked {session.name} as {name}. Use it with -s {name}."


def explorations(session: Session) -> str:
    """Compare the approaches of this branch's last exploration."""
    found = session.explorations()
    return str(found[-1]) if found else "This branch has no exploration."


def keep(session: Session, name: str) -> str:
    """Go on from a fork: its conversation, variables and files. Undo reverses it."""
    return _as_turn(f"Kept {name}", session.keep(name))


def _as_turn(deed: str, turn: Turn) -> str:
    """Raises if it failed, so that a script or Run All stops there."""
    if turn.error:
        raise AgentKernelError.from_code(turn.error_code or "", turn.error)
    return f"{deed}, as turn {turn.number}. {turn.effects}".strip()


def review(session: Session) -> str:
    """Show the agent's changes to your project that wait for you."""
    return str(session.review()).removesuffix("\n")


def accept(session: Session, paths: list[str]) -> str:
    """Write the agent's changes into your project: all, or these paths, patterns or cell ids."""
    return _listed("Accepted", session.accept(*paths)) or "Nothing waits for review."


def reject(session: Session, paths: list[str]) -> str:
    """Drop the agent's changes: all, or these paths, patterns or cell ids. Undo reverses it."""
    return _as_turn("Rejected", session.reject(*paths))


def revert(session: Session) -> str:
    """Take the last accept back out of your project."""
    return _listed("Reverted", session.revert()) or "The project is already as it was before."


def apply(session: Session, file: str, overwrite: bool) -> str:
    """Copy a workspace file to your own folder."""
    return f"Wrote {session.apply(file, overwrite=overwrite)}."


def pause(session: Session) -> str:
    """Stop the kernel. The next turn resumes it."""
    session.pause()
    return f"Paused {session.name}."


def restore(session: Session) -> str:
    """Resume now, even after expiry."""
    return _arrived(session, session.restore())


def reset(session: Session, parts: list[Any]) -> str:
    """Clear variables, files, packages, conversation or state; by default all. Undo reverses it."""
    turn = session.reset(*parts)
    return _as_turn(turn.prompt, turn)


def compact(session: Session) -> str:
    """Replace the older turns by a summary in the model's view."""
    return session.compact() or "There is nothing to compact."


def end(session: Session) -> str:
    """Leave a summary in memory for later sessions, and pause."""
    return f"Ended {session.name}.\n{session.end() or ''}".strip()


def state(session: Session) -> str:
    """Show the turn's scratch, the session's state and memory, with their sizes."""
    turn, held, remembered = session.inspect().values()
    conversation = f"{held['messages']} messages, about {held['tokens']:,} tokens"
    sections = {
        f"Turn ({wording.size(turn['bytes'])})": turn["scratch"],
        f"Session ({wording.size(held['bytes'])}; {conversation})": held["state"],
        f"Memory ({wording.size(remembered['bytes'])})": remembered["items"]
        | remembered["summaries"],
    }
    lines = []
    for title, values in sections.items():
        shown = [(f"  {name}", excerpt(repr(v), 100)) for name, v in values.items()]
        lines += [title, wording.table(shown) or "  empty"]
    return "\n".join(lines)


def memory(session: Session, action: str, key: str | None, text: list[str], user: bool) -> str:
    """List what is remembered, or: set KEY TEXT, forget KEY."""
    if action == "list":
        items = session.memory.entries()
        return wording.table((i.key, i.scope, i.text) for i in items) or "Nothing is remembered."
    if key is None:
        raise InvalidInputError(f"Name the key to {action}.")
    if action == "forget":
        if session.memory.pop(key, None) is None:
            raise AlreadyDoneError(f"Nothing is remembered as {key!r}.")
        return f"Forgot {key}."
    if not user:
        session.memory[key] = " ".join(text)
        return f"Remembered {key}."
    session.memory.remember(key, " ".join(text), "user")
    hidden = any((each.key, each.scope) == (key, "project") for each in session.memory.entries())
    return f"Remembered {key}." + " Here, this project's own fact of that key wins." * hidden


def export(session: Session, file: str, **options: Any) -> str:
    """Write the session as a notebook."""
    report = session.export(file, **options)
    lines = [f"Wrote {path}." for path in (report.path, report.state_path) if path]
    return "\n".join(lines + report.notes)


def rename(session: Session, name: str) -> str:
    """Give the session another name."""
    session.rename(name)
    return f"The session is now named {name}."


def delete(session: Session) -> str:
    """Remove the session and all that it stored. This cannot be undone."""
    session.delete()
    return f"Deleted {session.name}."


def listing(sessions: Iterable[SessionInfo]) -> str:
    rows = [
        (s.name, s.status, wording.size(s.size or 0), wording.moment(s.updated)) for s in sessions
    ]
    return wording.table(rows) or "There are no sessions yet."


def _is_session(session: Session, name: str) -> bool:
    try:
        session.diff(name, name)
    except (SessionNotFoundError, InvalidInputError):
        return False
    return True


def _listed(done: str, names: list[str]) -> str:
    return "\n".join([f"{done}:", *(f"  {visible(each, '')}" for each in names)]) if names else ""


def _arrived(session: Session, notices: list[str]) -> str:
    turn = session.describe().turn
    return "\n".join([f"Now at turn {turn}." if turn else "Now at the start.", *notices])


_AT = argument("--at", type=int, metavar="TURN", help="from this turn, and not from now")
_OVERWRITE = flag("--overwrite", "replace a file that is there")
_PATHS = argument("paths", nargs="*", metavar="PATH", help="from the project's top")
DIFF_ARGUMENTS = (
    argument("what", nargs="*"),
    argument("--key", action="append", default=[], help="match rows by this column"),
)
VERBS = (
    Verb("status", status),
    Verb("ask", ask),
    Verb(
        "servers",
        servers,
        (
            argument("answer", nargs="?", choices=["agree", "decline"]),
            argument("digest", nargs="?"),
        ),
        creates=True,
    ),
    Verb("history", history),
    Verb("vars", variables),
    Verb("files", files),
    Verb("packages", packages),
    Verb("diff", diff, DIFF_ARGUMENTS),
    Verb("undo", undo, (argument("count", nargs="?", type=int, default=1),), acts=True),
    Verb("redo", redo, acts=True),
    Verb("checkout", checkout, (argument("turn", type=int),), acts=True),
    Verb("fork", fork, (argument("name"), _AT), acts=True),
    Verb("explorations", explorations),
    Verb("keep", keep, (argument("name"),), acts=True),
    Verb("review", review),
    Verb("accept", accept, (_PATHS,), acts=True),
    Verb("reject", reject, (_PATHS,), acts=True),
    Verb("revert", revert, acts=True),
    Verb("apply", apply, (argument("file"), _OVERWRITE), acts=True),
    Verb("pause", pause),
    Verb("restore", restore),
    Verb("reset", reset, (argument("parts", nargs="*"),), acts=True),
    Verb("compact", compact, acts=True),
    Verb("end", end, acts=True),
    Verb("state", state),
    Verb(
        "memory",
        memory,
        (
            argument("action", nargs="?", choices=["list", "set", "forget"], default="list"),
            argument("key", nargs="?"),
            argument("text", nargs="*"),
            flag("--user", "remember it for every project"),
        ),
    ),
    Verb(
        "export",
        export,
        (
            argument("file"),
            _AT,
            flag("--clean", "drop failed steps, and prove the result in a fresh kernel"),
            flag("--state", "also write the variables, files and packages beside it"),
            _OVERWRITE,
        ),
    ),
    Verb("rename", rename, (argument("name"),), acts=True),
    Verb("delete", delete, acts=True),
)
