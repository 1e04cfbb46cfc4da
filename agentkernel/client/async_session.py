"""`AsyncSession`: all that a program can do with a session. `Session` drives it."""

from __future__ import annotations

import builtins
import logging
import os
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, get_args

import msgspec

from agentkernel.client import snapshots, values
from agentkernel.client.answers import Answers, hook_table, tool_table
from agentkernel.client.approvals import Approver, Decision, answer
from agentkernel.client.attached import as_files
from agentkernel.client.attachment import Attachment, list_sessions
from agentkernel.client.description import Description
from agentkernel.client.feed import Events, Feed, OnEvent
from agentkernel.client.outputs import Output
from agentkernel.client.state import State, first_values
from agentkernel.client.waiting import offload
from agentkernel.errors import InvalidInputError
from agentkernel.events import AnyEvent, ApprovalRequest, Notice
from agentkernel.protocol import commands
from agentkernel.turns import Turn

if TYPE_CHECKING:
    from pydantic import BaseModel

    from agentkernel.checkpoints.comparison import Comparison
    from agentkernel.checkpoints.results import Diff
    from agentkernel.client.memory import Memory
    from agentkernel.explorations import Exploration
    from agentkernel.protocol.results import ExportReport, Node, SessionInfo, Status
    from agentkernel.review.results import Review

    Place = int | str | Turn | Node | None

log = logging.getLogger(__name__)
R = TypeVar("R")
StrPath = str | os.PathLike[str]
Json = dict[str, Any]


class AsyncSession:
    """`Session` for asyncio. Await its methods, and `status`, `workspace` and `turns`.

        async with await AsyncSession.open("analysis.ipynb") as session:
            turn = await session.run("Plot monthly revenue")

    Cancelling a call interrupts what it started.
    """

    def __init__(self, attachment: Attachment, state: State, approve: Approver | None) -> None:
        self._attachment = attachment
        self._answers = Answers(attachment, state)
        self._approve = approve
        self._initial_state: Mapping[str, Any] = {}

    @classmethod
    async def open(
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
        """Create a notebook's session, or continue it. `Session.open` describes the arguments."""
        mode: commands.Create = "if-missing" if create else "never"
        given = (tools, hooks, state, state_schema, approve)
        return await cls._open(notebook, name, mode, *given, **settings)

    @classmethod
    async def _open(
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
                if name not in [info.name for info in await cls.list(notebook, **settings)]:
                    raise
        attachment = await offload(Attachment, notebook, name, settings, create)
        session = cls(attachment, State(attachment, state_schema), approve)
        session._answers.tools, session._answers.hooks = offered, hooked
        session._initial_state = initial
        try:
            await session._answers.offer()
            await offload(session.state._seed, initial)
        except BaseException:
            await session.close()
            raise
        return session

    @classmethod
    async def from_notebook(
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
        session = await cls._open(notebook or source, name, "always", **options)
        try:
            importing = commands.Import(os.path.abspath(source), run=run)
            await session._follow(importing, _warn_of_notices)
        except BaseException:
            if not await session.turns:
                await session.delete()
            await session.close()
            raise
        return session

    @staticmethod
    async def list(notebook: StrPath, **settings: Any) -> builtins.list[SessionInfo]:
        """The notebook's sessions, oldest first, each with `name`, `status` and `size`."""
        return await list_sessions(notebook, settings)

    @property
    def id(self) -> str:
        return self._attachment.info.id

    @property
    def name(self) -> str:
        return self._attachment.info.name

    @property
    def closed(self) -> bool:
        """Whether this was closed, or its session was deleted."""
        return self._attachment.gone

    @property
    async def status(self) -> Status:
        """Whether the session is "active", "paused" or "expired"."""
        return (await self._call(commands.Describe())).session.status

    @property
    async def workspace(self) -> Path:
        """The folder with the agent's files from beside the notebook. One you put here is kept."""
        return Path(await self._call(commands.Workspace()))

    @property
    async def turns(self) -> builtins.list[Turn]:
        """The finished turns of the current branch."""
        return await self._call(commands.Turns())

    @property
    def state(self) -> State:
        return self._answers.agent.state

    @property
    def memory(self) -> Memory:
        return self._answers.agent.memory

    async def describe(self) -> Description:
        """The session's turn, cost, model, isolation and approval mode."""
        return Description._of(await self._call(commands.Survey()))

    async def run(
        self,
        prompt: str,
        *,
        attachments: Iterable[object] = (),
        output_type: Any = None,
        wait: bool = False,
        on_event: OnEvent | None = None,
    ) -> Turn:
        """Give the agent a prompt, and wait for the turn's end.

            invoice = session.run("Read this", attachments=["scan.pdf"], output_type=Invoice).output

        Args:
            attachments: Paths, PIL images, matplotlib figures, or pairs of a name and bytes. The
                model is shown images and PDFs. All become files in its `attachments` folder.
            output_type: A pydantic model, a dataclass or another type. `turn.output` is then a
                validated one. The model is asked again, twice at most, if its answer does not fit.
            wait: If a turn is running, queue behind it and do not raise `SessionBusyError`.
            on_event: Called with each event.
        """
        run = commands.Run(prompt, approves=self._approve is not None, wait=wait)
        return await self._prompted(run, attachments, output_type).follow(on_event)

    def stream(
        self,
        prompt: str,
        *,
        attachments: Iterable[object] = (),
        output_type: Any = None,
        wait: bool = False,
    ) -> Events:
        """Like `run`, but yield the turn's events. Leaving the loop early interrupts the turn."""
        run = commands.Run(prompt, approves=True, wait=wait)
        return Events(self._prompted(run, attachments, output_type))

    async def steer(self, text: str) -> None:
        """Add to the running prompt, before the model's next request. Any thread may call this.

        Raises `NotFoundError` if no model is at work.
        """
        await self._attachment.call(commands.Steer(text))

    async def execute(self, code: str, *, on_event: OnEvent | None = None) -> Turn:
        """Run your own code in the agent's kernel, as a turn. No model is called."""
        return await self._follow(commands.Run(code, kind="execute"), on_event)

    async def interrupt(self, approach: str | None = None) -> None:
        """Stop whatever is at work, or one approach of an exploration. Any thread may call this."""
        await self._attachment.call(commands.Interrupt(approach=approach))

    async def approve(self, request: ApprovalRequest, decision: Decision = True) -> None:
        """Answer an `approval-request` event: True, "always", False, or a reason to deny it."""
        await self._call(answer(request.call_id, decision))

    async def ask_again(self) -> None:
        """Take back "always", whoever said it, so that steps wait for approval again."""
        await self._call(commands.AskAgain())

    async def agree_to_servers(self, digest: str, agree: bool = True) -> None:
        """Use the project's `.mcp.json`, or decline to, until it changes.

        `digest` is that of `describe().mcp_file`, whose `text` says what will run.
        """
        await self._call(commands.AgreeToServers(digest, agree))

    async def messages(self) -> builtins.list[Json]:
        """The conversation as the model has it, in the Messages API's JSON, without memory."""
        return await self._call(commands.Messages())

    async def push(self, /, **variables: Any) -> Turn:
        """Copy values into the agent's kernel, as a turn."""
        if not variables:
            raise InvalidInputError("Name what to push, as in push(df=df).")
        run = commands.Run("Push " + ", ".join(variables), kind="push")
        return await self._with_inputs(run, variables, self._follow)

    async def pull(self, name: str, *, trust: bool = False) -> Any:
        """Copy a variable out. Without `trust`, only data that needs no code to load comes."""
        with self._attachment.new_transfer_file() as file:
            await self._call(commands.Pull(name, file.name))
            return await offload(partial(values.unpack, name, file, trust=trust))

    async def variables(self) -> dict[str, str]:
        """The agent's variables, each with a short description."""
        return (await self._call(commands.GetContents())).variables

    async def files(self) -> dict[str, int]:
        """The workspace's own files: each one's path from the notebook, and its size in bytes."""
        return (await self._call(commands.GetContents())).files

    async def packages(self) -> dict[str, str]:
        """The packages that were installed in this session, with their versions."""
        return (await self._call(commands.GetContents())).packages

    async def timeline(self) -> builtins.list[Node]:
        """Every turn of every branch, oldest first, each with its `number` and `parent`."""
        return await self._call(commands.Timeline())

    async def undo(self, count: int = 1) -> builtins.list[str]:
        """Go back a turn, or several. Like every move, returns what could not be brought back."""
        return (await self._call(commands.Undo(count))).notices

    async def redo(self) -> builtins.list[str]:
        """Reverse the last undo."""
        return (await self._call(commands.Redo())).notices

    async def checkout(self, turn: int | Turn | Node) -> builtins.list[str]:
        """Go to the end of a turn on any branch. 0 is the initial state."""
        return (await self._call(commands.Checkout(_number(turn) or 0))).notices

    async def diff(self, old: Place = None, new: Place = None) -> Diff:
        """What changed from one turn to another. By default, what the current turn changed.

        Either may be the name of another session, such as a fork.
        """
        return await self._call(commands.Compare(_place(old), _place(new)))

    async def compare(
        self, name: str, old: Place = None, new: Place = None, *, key: str | Iterable[str] = ()
    ) -> Comparison:
        """How a frame, a series or an array differs: its rows, columns, types, nulls and cells.

            print(session.compare("sales", old=2, new=3))

        Each side is a turn, or the name of a session. By default they are the variable's last two
        versions. Rows are matched by the `key` columns, or else as `matched_by` says.
        """
        keys = [key] if isinstance(key, str) else [*map(str, key)]
        return await self._call(commands.CompareValues(name, _place(old), _place(new), keys))

    async def review(self) -> Review:
        """The agent's changes that wait for you. It is falsy if none does, and prints as a diff."""
        return await self._call(commands.GetReview())

    async def accept(self, *paths: StrPath) -> builtins.list[str]:
        """Write the agent's changes into your project, and return the paths that changed there.

        Name files, folders or patterns from the project's top, cells by id, or nothing for all:

            session.accept("src", "reports/*.xlsx")

        Your own edits are merged in. Where they cannot be, `ConflictError` says so, and nothing
        is written.
        """
        return await self._call(commands.Accept([os.fspath(each) for each in paths]))

    async def reject(self, *paths: StrPath) -> Turn:
        """Give the agent your versions again, of these paths or of all. It is a turn, to undo."""
        return await self._follow(commands.Reject([os.fspath(each) for each in paths]))

    async def revert(self) -> builtins.list[str]:
        """Take the last accept or apply back out of your project. Its changes wait again."""
        return await self._call(commands.Revert())

    async def apply(self, path: StrPath, *, overwrite: bool = False) -> Path:
        """Copy a workspace file to the same place in your folder, and return that place."""
        return Path(await self._call(commands.Apply(os.fspath(path), overwrite)))

    async def fork(self, name: str, at: int | Turn | Node | None = None) -> Self:
        """A new session that begins as this one is now, or was `at` a turn."""
        await self._call(commands.Fork(name, _number(at)))
        return await self._open_fork(name)

    async def explore(
        self, approaches: Mapping[str, str], *, on_event: OnEvent | None = None
    ) -> dict[str, Self]:
        """Run prompts at the same time, each in a new fork of its name, and return those forks.

            forks = session.explore({"ridge": "Fit a ridge model", "forest": "Fit a forest"})
            print(session.explorations()[-1])
            session.keep("forest")

        One that fails costs only itself: look at its `turns[-1].status`. `max_cost`, `memory_limit`
        and `max_kernels` cover them all together. This session stays as it is.
        """
        if not isinstance(approaches, Mapping):
            raise InvalidInputError('Give prompts by name, as in {"ridge": "Fit a ridge model"}.')
        exploring = commands.Explore(dict(approaches), approves=self._approve is not None)
        found = await self._follow(exploring, on_event)
        return {each.name: await self._open_fork(each.name) for each in found.approaches}

    async def explorations(self) -> builtins.list[Exploration]:
        """This branch's explorations, oldest first. Each prints as a comparison."""
        return await self._call(commands.Explorations())

    async def keep(self, name: str) -> Turn:
        """Become as a fork is: conversation, state, variables and files. It is a turn, to undo."""
        return await self._follow(commands.Keep(name))

    async def reset(self, *parts: commands.ResetPart) -> Turn:
        """Clear "variables", "files", "packages", "conversation" or "state"; by default all."""
        known = get_args(commands.ResetPart)
        if unknown := [part for part in parts if part not in known]:
            raise InvalidInputError(
                f"Cannot reset {unknown[0]!r}. Choose from: {', '.join(known)}."
            )
        turn = await self._follow(commands.Reset(builtins.list(parts or known)))
        if "state" in (parts or known):
            await offload(self.state._seed, self._initial_state)
        return turn

    async def pause(self) -> None:
        """Stop the kernel. The next turn resumes it."""
        await self._call(commands.Pause())

    async def restore(self, messages: Iterable[Json] | None = None) -> builtins.list[str]:
        """Resume now, even after expiry. `messages` replaces the conversation."""
        if messages is not None:
            await self.load_snapshot({"messages": builtins.list(messages)})
        return (await self._follow(commands.Restore())).notices

    async def compact(self) -> str | None:
        """Replace the older turns by a summary in the model's view, and return the summary."""
        return await self._follow(commands.Compact())

    async def end(self) -> str | None:
        """Leave a summary in memory for later sessions, pause, and return the summary."""
        return await self._follow(commands.End())

    async def inspect(self) -> Json:
        """The three lifetimes, "turn", "session" and "memory", each with its size in bytes."""
        scratch = dict(self._answers.agent.scratch)
        size = len(msgspec.json.encode(scratch, enc_hook=repr)) if scratch else 0
        return {"turn": {"scratch": scratch, "bytes": size}, **await self._call(commands.Inspect())}

    async def take_snapshot(
        self,
        preset: str | None = None,
        *,
        include: Iterable[str] = (),
        exclude: Iterable[str] = (),
    ) -> Json:
        """The session as plain JSON: the preset "session" is all of it, or name the parts."""
        return snapshots.select(await self._call(commands.TakeSnapshot()), preset, include, exclude)

    async def load_snapshot(self, snapshot: Mapping[str, Any]) -> Turn:
        """Continue from the parts that a snapshot holds, as a turn that can be undone."""
        return await self._follow(commands.LoadSnapshot(snapshot))  # type: ignore[arg-type]

    async def export(
        self,
        path: StrPath,
        *,
        at: int | Turn | Node | None = None,
        clean: bool = False,
        state: bool = False,
        overwrite: bool = False,
    ) -> ExportReport:
        """Write the session as a notebook. `clean` proves that it runs; `state` adds its data."""
        exporting = commands.Export(os.path.abspath(path), _number(at), clean, state, overwrite)
        return await self._follow(exporting)

    async def rename(self, name: str) -> None:
        """Give the session another name. Its id, its history and its kernel stay."""
        await self._call(commands.Rename(name))

    async def verify(self) -> builtins.list[str]:
        """Check all stored data against its checksums. Returns a sentence for each problem."""
        return await self._call(commands.Verify())

    async def gc(self) -> int:
        """Give up the oldest checkpoints past `history_limit`. Returns the bytes freed."""
        return await self._call(commands.Collect())

    async def delete(self) -> None:
        """Remove the session and all that it stored. Its forks live on."""
        await self._call(commands.Delete())
        await self.close()

    async def close(self) -> None:
        """Detach. A session hosted in this process is paused."""
        await self._attachment.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def __repr__(self) -> str:
        return f"<AsyncSession {self.name!r} of {self._attachment.info.notebook}>"

    async def _call(self, command: commands.Command[R]) -> R:
        await self._attachment.settled()
        return await self._attachment.call(command)

    async def _open_fork(self, name: str) -> Self:
        settings = {key: value for key, value in self._attachment.given.items() if key != "system"}
        notebook = self._attachment.info.notebook
        attachment = await offload(Attachment, notebook, name, settings, "never")
        other = type(self)(attachment, State(attachment, self.state._schema), self._approve)
        other._answers.tools, other._answers.hooks = dict(self._answers.tools), self._answers.hooks
        other._initial_state = self._initial_state
        await other._answers.offer()
        return other

    def _prompted(
        self, run: commands.Run, attachments: Iterable[object], output_type: Any
    ) -> Feed[Turn]:
        run.attachments, output = as_files(attachments), None
        if output_type is not None:
            output = Output(output_type)
            run.output, self._answers.outputs[output.expected.id] = output.expected, output
        return Feed(self._attachment, run, self._approve, output)

    async def _follow(self, command: commands.Command[R], on_event: OnEvent | None = None) -> R:
        return await Feed(self._attachment, command, self._approve).follow(on_event)

    async def _with_inputs(
        self,
        run: commands.Run,
        inputs: Mapping[str, Any],
        follow: Callable[[commands.Run], Awaitable[Turn]],
    ) -> Turn:
        with ExitStack() as cleanup:
            files = {n: cleanup.enter_context(self._attachment.new_transfer_file()) for n in inputs}
            for name, file in files.items():
                await offload(values.pack, name, inputs[name], file)
            names = {name: file.name for name, file in files.items()}
            return await follow(msgspec.structs.replace(run, inputs=names))


def _warn_of_notices(event: AnyEvent) -> None:
    if isinstance(event, Notice):
        log.warning("%s", event.text)


def _number(turn: int | Turn | Node | None) -> int | None:
    return getattr(turn, "number", turn)  # type: ignore[arg-type]


def _place(given: Place) -> int | str | None:
    """A turn's number, or a session's name."""
    return getattr(given, "number", getattr(given, "name", given))
