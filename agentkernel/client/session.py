"""`Session`: the one synchronous face of agentkernel."""

from __future__ import annotations

import builtins
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, get_args

import msgspec

from agentkernel.client import snapshots, values
from agentkernel.client.answers import Answers, hook_table, tool_table
from agentkernel.client.attachment import Attachment, list_sessions
from agentkernel.client.link import finish
from agentkernel.client.state import State, first_values
from agentkernel.client.turns import Approver, Decision, answer, turn_events
from agentkernel.errors import InvalidInputError
from agentkernel.events import AnyEvent, ApprovalRequest, Notice
from agentkernel.protocol import commands
from agentkernel.turns import Turn

if TYPE_CHECKING:
    from pydantic import BaseModel

    from agentkernel.checkpoints.results import Diff
    from agentkernel.client.memory import Memory
    from agentkernel.protocol.results import ExportReport, SessionInfo, Status

log = logging.getLogger(__name__)
StrPath = str | os.PathLike[str]
Json = dict[str, Any]


class Session:
    """A conversation with its own kernel, files and packages. Get one from `Session.open`."""

    def __init__(self, attachment: Attachment, state: State, approve: Approver | None) -> None:
        self._attachment = attachment
        self._call = attachment.call
        self._answers = Answers(attachment, state)
        self._approve = approve
        self._initial_state: Mapping[str, Any] = {}

    @classmethod
    def open(
        cls,
        notebook: StrPath,
        name: str = "default",
        *,
        tools: Iterable[Callable[..., Any]] = (),
        hooks: Iterable[Callable[..., Any]] = (),
        state: Mapping[str, Any] | None = None,
        state_schema: type[BaseModel] | None = None,
        approve: Approver | None = None,
        create: bool = True,
        **settings: Any,
    ) -> Self:
        """Create a notebook's session, or continue it. The notebook file need not exist."""
        mode: commands.Create = "if-missing" if create else "never"
        return cls._open(
            notebook, name, mode, tools, hooks, state, state_schema, approve, **settings
        )

    @classmethod
    def _open(
        cls,
        notebook: StrPath,
        name: str,
        create: commands.Create,
        /,
        tools: Iterable[Callable[..., Any]] = (),
        hooks: Iterable[Callable[..., Any]] = (),
        state: Mapping[str, Any] | None = None,
        state_schema: type[BaseModel] | None = None,
        approve: Approver | None = None,
        **settings: Any,
    ) -> Self:
        offered, hooked, initial = tool_table(tools), hook_table(hooks), dict(state or {})
        if state_schema is not None and create != "never":
            try:
                first_values(state_schema, initial)
            except InvalidInputError:
                # Only a session that exists can do without its inputs.
                if name not in (info.name for info in cls.list(notebook, **settings)):
                    raise
        attachment = Attachment(notebook, name, settings, create)
        session = cls(attachment, State(attachment, state_schema), approve)
        session._answers.tools, session._answers.hooks = offered, hooked
        session._initial_state = initial
        try:
            session._answers.offer()
            session.state._seed(initial)
        except BaseException:
            session.close()
            raise
        return session

    @classmethod
    def from_notebook(
        cls,
        source: StrPath,
        notebook: StrPath | None = None,
        name: str = "default",
        *,
        run: bool = False,
        **options: Any,
    ) -> Self:
        """Start a new session of `notebook` from an export, or with any notebook as its context.

        Nothing is run unless `run` is true. `options` are those of `open`.
        """
        session = cls._open(notebook or source, name, "always", **options)
        try:
            importing = commands.Import(os.path.abspath(source), run=run)
            finish(session._attachment.exchange(importing), _warn_of_notices)
        except BaseException:
            if not session.turns:
                session.delete()
            session.close()
            raise
        return session

    @staticmethod
    def list(notebook: StrPath, **settings: Any) -> builtins.list[SessionInfo]:
        """The notebook's sessions, oldest first, each with `name`, `status` and `size`."""
        return list_sessions(notebook, settings)

    @property
    def id(self) -> str:
        return self._attachment.info.id

    @property
    def name(self) -> str:
        return self._attachment.info.name

    @property
    def status(self) -> Status:
        """Whether the session is "active", "paused" or "expired"."""
        return self._call(commands.Describe()).session.status

    @property
    def workspace(self) -> Path:
        """The folder that the agent's code starts in. A file that you put here is kept."""
        return Path(self._call(commands.Workspace()))

    @property
    def turns(self) -> builtins.list[Turn]:
        """The finished turns of the current branch."""
        return self._call(commands.Turns())

    @property
    def state(self) -> State:
        return self._answers.agent.state

    @property
    def memory(self) -> Memory:
        return self._answers.agent.memory

    def run(self, prompt: str) -> Turn:
        """Give the agent a prompt, and wait for the turn's end."""
        return self._turn(commands.Run(prompt, approves=self._approve is not None))

    def stream(self, prompt: str) -> Iterator[AnyEvent]:
        """Yield a turn's events as they happen. Leaving the loop early interrupts the turn."""
        return turn_events(self._attachment, commands.Run(prompt, approves=True), {}, self._approve)

    def execute(self, code: str) -> Turn:
        """Run your own code in the agent's kernel, as a turn. No model is called."""
        return self._turn(commands.Run(code, kind="execute"))

    def interrupt(self) -> None:
        """Stop the running turn, if there is one. Any thread may call this."""
        self._call(commands.Interrupt())

    def approve(self, request: ApprovalRequest, decision: Decision = True) -> None:
        """Answer an `approval-request` event: True, "always", False, or a reason to deny it."""
        self._call(answer(request.call_id, decision))

    def messages(self) -> builtins.list[Json]:
        """The conversation as the model has it, in the Messages API's JSON, without memory."""
        return self._call(commands.Messages())

    def push(self, /, **variables: Any) -> Turn:
        """Copy values into the agent's kernel, as a turn."""
        if not variables:
            raise InvalidInputError("Name what to push, as in push(df=df).")
        return self._turn(commands.Run("Push " + ", ".join(variables), kind="push"), variables)

    def pull(self, name: str, *, trust: bool = False) -> Any:
        """Copy a variable out. Without `trust`, only data that needs no code to load comes."""
        with self._attachment.parcel() as parcel:
            self._call(commands.Pull(name, parcel.name))
            return values.unpack(name, parcel, trust=trust)

    def variables(self) -> dict[str, str]:
        """The agent's variables, each with a short description."""
        return self._call(commands.GetContents()).variables

    def undo(self, count: int = 1) -> builtins.list[str]:
        """Go back a turn, or several. Like every move, returns what could not be brought back."""
        return self._call(commands.Undo(count)).notices

    def redo(self) -> builtins.list[str]:
        """Reverse the last undo."""
        return self._call(commands.Redo()).notices

    def checkout(self, turn: int | Turn) -> builtins.list[str]:
        """Go to the end of a turn on any branch. 0 is the initial state."""
        return self._call(commands.Checkout(_number(turn) or 0)).notices

    def diff(self, old: int | Turn | None = None, new: int | Turn | None = None) -> Diff:
        """What changed from one turn to another. By default, what the current turn changed."""
        return self._call(commands.Compare(_number(old), _number(new)))

    def apply(self, path: StrPath, *, overwrite: bool = False) -> Path:
        """Copy a workspace file to the same place in your folder, and return that place."""
        return Path(self._call(commands.Apply(os.fspath(path), overwrite)))

    def fork(self, name: str, at: int | Turn | None = None) -> Self:
        """A new session that begins as this one is now, or was `at` a turn."""
        info = self._call(commands.Fork(name, _number(at)))
        settings = {key: value for key, value in self._attachment.given.items() if key != "system"}
        attachment = Attachment(info.notebook, name, settings, "never")
        other = type(self)(attachment, State(attachment, self.state._schema), self._approve)
        other._answers.tools, other._answers.hooks = dict(self._answers.tools), self._answers.hooks
        other._initial_state = self._initial_state
        other._answers.offer()
        return other

    def reset(self, *parts: commands.ResetPart) -> Turn:
        """Clear "variables", "files", "packages", "conversation" or "state"; by default all."""
        known = get_args(commands.ResetPart)
        if unknown := [part for part in parts if part not in known]:
            raise InvalidInputError(
                f"Cannot reset {unknown[0]!r}. Choose from: {', '.join(known)}."
            )
        turn = self._call(commands.Reset(builtins.list(parts or known)))
        if "state" in (parts or known):
            self.state._seed(self._initial_state)
        return turn

    def pause(self) -> None:
        """Stop the kernel. The next turn resumes it."""
        self._call(commands.Pause())

    def restore(self, messages: Iterable[Json] | None = None) -> builtins.list[str]:
        """Resume now, even after expiry. `messages` replaces the conversation."""
        if messages is not None:
            self.load_snapshot({"messages": builtins.list(messages)})
        return self._call(commands.Restore()).notices

    def compact(self) -> str | None:
        """Replace the older turns by a summary in the model's view, and return the summary."""
        return finish(self._attachment.exchange(commands.Compact()))

    def end(self) -> str | None:
        """Leave a summary in memory for later sessions, pause, and return the summary."""
        return finish(self._attachment.exchange(commands.End()))

    def inspect(self) -> Json:
        """The three lifetimes, "turn", "session" and "memory", each with its size in bytes."""
        scratch = dict(self._answers.agent.scratch)
        size = len(msgspec.json.encode(scratch, enc_hook=repr)) if scratch else 0
        return {"turn": {"scratch": scratch, "bytes": size}, **self._call(commands.Inspect())}

    def take_snapshot(
        self,
        preset: str | None = None,
        *,
        include: Iterable[str] = (),
        exclude: Iterable[str] = (),
    ) -> Json:
        """The session as plain JSON: the preset "session" is all of it, or name the parts."""
        return snapshots.select(self._call(commands.TakeSnapshot()), preset, include, exclude)

    def load_snapshot(self, snapshot: Mapping[str, Any]) -> Turn:
        """Continue from the parts that a snapshot holds, as a turn that can be undone."""
        return self._call(commands.LoadSnapshot(snapshot))  # type: ignore[arg-type]

    def export(
        self,
        path: StrPath,
        *,
        at: int | Turn | None = None,
        clean: bool = False,
        state: bool = False,
        overwrite: bool = False,
    ) -> ExportReport:
        """Write the session as a notebook. `clean` proves that it runs; `state` adds its data."""
        exporting = commands.Export(os.path.abspath(path), _number(at), clean, state, overwrite)
        return finish(self._attachment.exchange(exporting))

    def delete(self) -> None:
        """Remove the session and all that it stored. Its forks live on."""
        self._call(commands.Delete())
        self.close()

    def close(self) -> None:
        """Detach. A session hosted in this process is paused."""
        self._attachment.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Session {self.name!r} of {self._attachment.info.notebook}>"

    def _turn(self, run: commands.Run, inputs: Mapping[str, Any] | None = None) -> Turn:
        return finish(turn_events(self._attachment, run, inputs or {}, self._approve))


def _warn_of_notices(event: AnyEvent) -> None:
    if isinstance(event, Notice):
        log.warning("%s", event.text)


def _number(turn: int | Turn | None) -> int | None:
    return turn.number if isinstance(turn, Turn) else turn
