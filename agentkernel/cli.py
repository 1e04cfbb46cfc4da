"""The `agentkernel` command."""

import argparse
import asyncio
import json
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any, TextIO

from agentkernel import __version__, events, verbs, wording
from agentkernel.client.approvals import Approver, Decision, ask_person, asked
from agentkernel.client.session import Session
from agentkernel.errors import (
    DISTRIBUTION,
    AgentKernelError,
    InvalidInputError,
    SessionNotFoundError,
)
from agentkernel.explorations import read_approaches
from agentkernel.masking import excerpt
from agentkernel.progress import call_text
from agentkernel.verbs import Parser

# A model or an output must not be able to drive the user's terminal.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# The settings that have a flag of their own.
_FLAGS = ("model", "provider")
Arguments = argparse.Namespace


def main(argv: Sequence[str] | None = None) -> int:
    """0 is success, 1 a failed prompt or cell or a problem found, and 2 any other error."""
    try:
        given = _parser().parse_args(argv)
        return int(given.perform(given))
    except AgentKernelError as error:
        _say(f"agentkernel: {error} [{error.code}]", sys.stderr)
        return 2
    except KeyboardInterrupt:
        _say("Interrupted.", sys.stderr)
        return 130


def _parser() -> Parser:
    parser = Parser(prog="agentkernel", description="An AI agent for Jupyter that keeps its state.")
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, perform: Callable[[Arguments], int], help: str = "") -> Parser:
        help = help or perform.__doc__ or ""
        command = subparsers.add_parser(name, help=help, description=help)
        command.set_defaults(perform=perform)
        if name == "import":
            command.add_argument("source", help="an export, or any notebook")
        if name != "doctor":
            command.add_argument("notebook", help="the notebook that the session belongs to")
            command.add_argument("-s", "--session", metavar="NAME", help='by default "default"')
        command.add_argument(
            "--set", action="append", default=[], metavar="NAME=VALUE", help="give a setting"
        )
        return command

    run = add("run", _run, "Give the agent a prompt, and print its reply.")
    run.add_argument("text", metavar="PROMPT", help="- reads it from standard input")
    run.add_argument("--model")
    run.add_argument("--provider")
    run.add_argument("--attach", action="append", default=[], metavar="FILE")
    run.set_defaults(kind="prompt")
    execute = add("exec", _run, "Run code in the agent's kernel, and print its output.")
    execute.add_argument("text", metavar="CODE", help="- reads it from standard input")
    execute.set_defaults(kind="execute")
    explore = add("explore", _explore)
    explore.add_argument("approaches", nargs="+", metavar='"NAME: PROMPT"')
    add("steer", _steer).add_argument("text", metavar="TEXT")
    printing = [run, execute, add("list", _list)]
    for verb in verbs.VERBS:
        command = add(verb.name, _verb, verb.help)
        command.set_defaults(verb=verb.declare(command))
        if verb.name == "history":
            command.set_defaults(perform=_history)
            printing.append(command)
    for command in printing:
        command.add_argument("--json", action="store_true", help="print JSON")
    add("import", _import).add_argument("--run", action="store_true", help="run its cells")
    add("mcp", _serve_mcp)
    add("verify", _verify)
    add("gc", _collect)
    doctor = add("doctor", _doctor)
    help = "also make one small real turn, which is paid for, with this model or the usual one"
    doctor.add_argument("--model", nargs="?", const="", metavar="MODEL", help=help)
    doctor.add_argument("--provider")
    return parser


def _settings(given: Arguments) -> dict[str, Any]:
    settings: dict[str, Any] = {name: getattr(given, name, None) or None for name in _FLAGS}
    for pair in given.set:
        name, equals, value = pair.partition("=")
        if not equals:
            raise InvalidInputError(f"--set takes NAME=VALUE, not {pair!r}.")
        settings[name.strip()] = value
    return settings


def _open(
    given: Arguments,
    name: str | None = None,
    *,
    create: bool = False,
    approve: Approver | None = None,
) -> Session:
    name = name or ("default" if given.session is None else given.session)
    return Session.open(given.notebook, name, create=create, approve=approve, **_settings(given))


def _run(given: Arguments) -> int:
    text = sys.stdin.read().removeprefix("\ufeff") if given.text == "-" else given.text
    with _open(given, create=True, approve=_ask if sys.stdin.isatty() else None) as session:
        if given.kind == "prompt":
            turn = session.run(text, attachments=given.attach, on_event=_narrate)
        else:
            turn = session.execute(text, on_event=_narrate)
    if given.json:
        print(json.dumps(turn.to_dict()))
    elif turn.text:
        _say(turn.text.removesuffix("\n"))
    if turn.status != "ok" and not given.json:
        _say(turn.error or "The turn was interrupted.", sys.stderr)
    return int(turn.status != "ok")


def _explore(given: Arguments) -> int:
    """Run prompts at the same time, each in a fork, and compare them."""
    with _open(given, create=True, approve=_ask if sys.stdin.isatty() else None) as session:
        for fork in session.explore(read_approaches(given.approaches)).values():
            fork.close()
        found = session.explorations()[-1]
    _say(str(found))
    return int(any(each.status != "ok" for each in found.approaches))


def _narrate(event: events.AnyEvent) -> None:
    """Standard output is for the reply. Notices always show, and steps where a person watches."""
    if isinstance(event, events.Notice):
        _say(event.text, sys.stderr)
    elif isinstance(event, events.ToolInputAvailable) and sys.stderr.isatty():
        first_line = call_text(event.tool, event.input).strip().partition("\n")[0]
        _say(f"[{event.tool}] {excerpt(first_line, 70)}", sys.stderr)
    elif isinstance(event, events.Finish) and sys.stderr.isatty():
        _say(" · ".join(wording.footer(event.turn)), sys.stderr)


def _ask(request: events.ApprovalRequest) -> Decision | None:
    def read(question: str) -> str:
        print(question, end="", file=sys.stderr, flush=True)
        return input()

    _say(f"\n{asked(request)}\n", sys.stderr)
    return ask_person(read)


def _steer(given: Arguments) -> int:
    """Add to the prompt that is running under a Jupyter server."""
    with _open(given) as session:
        session.steer(given.text)
    return 0


def _verb(given: Arguments) -> int:
    with _open(given) as session:
        _say(given.verb(session, given))
    return 0


def _history(given: Arguments) -> int:
    if not given.json:
        return _verb(given)
    with _open(given) as session:
        print(json.dumps([turn.to_dict() for turn in session.turns]))
    return 0


def _list(given: Arguments) -> int:
    """List a notebook's sessions."""
    found = Session.list(given.notebook, **_settings(given))
    _say(json.dumps([info.to_dict() for info in found]) if given.json else verbs.listing(found))
    return 0


def _import(given: Arguments) -> int:
    """Start a session from an export, or with any notebook as its context."""
    name, settings = given.session or "default", _settings(given)
    with Session.from_notebook(
        given.source, given.notebook, name, run=given.run, **settings
    ) as new:
        turn = new.turns[-1]
    _say(turn.error or turn.text or f"Started the session {name} from {given.source}.")
    return int(turn.status != "ok")


def _serve_mcp(given: Arguments) -> int:
    """Give another agent the session's kernel, as an MCP server on standard input and output."""
    try:
        from agentkernel.mcp_server.serving import serve
    except ImportError as error:
        raise InvalidInputError(
            f"This needs the package mcp 2.4 or newer ({error}). Run: "
            f'pip install "{DISTRIBUTION}[mcp]"'
        ) from None
    asyncio.run(serve(given.notebook, given.session or "default", _settings(given)))
    return 0


def _verify(given: Arguments) -> int:
    """Check the stored data of a notebook's sessions against their checksums."""

    def check(session: Session) -> tuple[str, bool]:
        problems = session.verify()
        return wording.verdict(problems), bool(problems)

    return _each_session(given, check)


def _collect(given: Arguments) -> int:
    """Expire idle sessions, and free the data that history_limit no longer allows."""
    return _each_session(given, lambda session: (f"freed {wording.size(session.gc())}", False))


def _each_session(given: Arguments, work: Callable[[Session], tuple[str, bool]]) -> int:
    names = [given.session] if given.session else []
    names = names or [info.name for info in Session.list(given.notebook, **_settings(given))]
    if not names:
        raise SessionNotFoundError(f"{given.notebook} has no sessions. Check its path.")
    any_failed = False
    for name in names:
        try:
            with _open(given, name) as session:
                report, failed = work(session)
        except AgentKernelError as error:
            report, failed = str(error), True
        _say(f"{name}: {report}")
        any_failed |= failed
    return int(any_failed)


def _doctor(given: Arguments) -> int:
    """Say what works on this machine, and what is really enforced."""
    from agentkernel.doctor import examine

    findings = examine(_settings(given), try_model=given.model is not None)
    _say(wording.table((f"{'ok' if fine else '!!'}  {what}", how) for fine, what, how in findings))
    return int(not all(fine for fine, what, _ in findings if what in ("Kernel", "Model turn")))


def _say(text: str, stream: TextIO | None = None) -> None:
    print(_CONTROLS.sub("�", text.replace("\r\n", "\n")), file=stream, flush=True)
