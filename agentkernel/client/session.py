"""`Session`: the blocking face of agentkernel. It drives an `AsyncSession`, and adds nothing."""

from __future__ import annotations

import builtins
import inspect
import textwrap
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar

from agentkernel.client.approvals import Approver
from agentkernel.client.async_session import AsyncSession, StrPath
from agentkernel.client.feed import OnEvent, blocking_events
from agentkernel.client.waiting import drive
from agentkernel.events import AnyEvent
from agentkernel.protocol import commands
from agentkernel.settings import FIELDS
from agentkernel.turns import Turn

if TYPE_CHECKING:
    from pydantic import BaseModel

    from agentkernel.client.memory import Memory
    from agentkernel.client.state import State
    from agentkernel.protocol.results import Node, SessionInfo, Status

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])


def _blocking(
    method: Callable[Concatenate[AsyncSession, P], Coroutine[Any, Any, R]],
) -> Callable[Concatenate[Session, P], R]:
    def call(self: Session, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return drive(method(self._async, *args, **kwargs))

    # Not `functools.wraps`: `mock` and others would follow it, and take this for a coroutine.
    for name in ("__name__", "__doc__", "__annotations__"):
        setattr(call, name, getattr(method, name))
    call.__qualname__ = f"Session.{method.__name__}"
    call.__signature__ = inspect.signature(method)  # type: ignore[attr-defined]
    return call


def _listing_settings(function: F) -> F:
    lines = (f"{name}: {setting.metadata['help']}" for name, setting in FIELDS.items())
    listed = textwrap.indent("\n".join(lines), " " * 4)
    function.__doc__ = f"{inspect.cleandoc(function.__doc__ or '')}\n\nSettings:\n{listed}"
    return function


class Session:
    """A conversation with its own kernel, files and packages. Get one from `Session.open`."""

    def __init__(self, driven: AsyncSession) -> None:
        self._async = driven

    @classmethod
    @_listing_settings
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
        """Create a notebook's session, or continue it.

            with Session.open("analysis.ipynb", max_steps=10) as session:
                print(session.run("Plot monthly revenue").text)

        Args:
            notebook: The notebook that the session belongs to. The file need not exist.
            name: Which of its sessions: 1 to 64 letters, digits, `_`, `-` or `.`.
            tools: Typed, documented functions that the model may call. They run in this process.
            hooks: Functions that are called with the event that their parameter is annotated
                with, such as `BeforeToolCallEvent`.
            state: First values for `session.state`. They never replace stored ones.
            state_schema: A pydantic model that the state must fit.
            approve: With `approval="ask"`, called with each step's request. It returns True,
                "always", False, or a reason to deny the step.
            create: If false, a session that does not exist is a `SessionNotFoundError`.
            **settings: Any of those below. Each holds for this `open`.
        """
        opening = AsyncSession.open(
            notebook,
            name,
            tools=tools,
            hooks=hooks,
            state=state,
            state_schema=state_schema,
            approve=approve,
            create=create,
            **settings,
        )
        return cls(drive(opening))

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
        return cls(drive(AsyncSession.from_notebook(source, notebook, name, run=run, **options)))

    @staticmethod
    def list(notebook: StrPath, **settings: Any) -> builtins.list[SessionInfo]:
        """The notebook's sessions, oldest first, each with `name`, `status` and `size`."""
        return drive(AsyncSession.list(notebook, **settings))

    @property
    def id(self) -> str:
        return self._async.id

    @property
    def name(self) -> str:
        return self._async.name

    @property
    def closed(self) -> bool:
        """Whether this was closed, or its session was deleted."""
        return self._async.closed

    @property
    def status(self) -> Status:
        """Whether the session is "active", "paused" or "expired"."""
        return drive(self._async.status)

    @property
    def workspace(self) -> Path:
        """The folder with the agent's files from beside the notebook. One you put here is kept."""
        return drive(self._async.workspace)

    @property
    def turns(self) -> builtins.list[Turn]:
        """The finished turns of the current branch."""
        return drive(self._async.turns)

    @property
    def state(self) -> State:
        return self._async.state

    @property
    def memory(self) -> Memory:
        return self._async.memory

    def stream(
        self,
        prompt: str,
        *,
        attachments: Iterable[object] = (),
        output_type: Any = None,
        wait: bool = False,
    ) -> Iterator[AnyEvent]:
        """Like `run`, but yield the turn's events. Leaving the loop early interrupts the turn."""
        run = commands.Run(prompt, approves=True, wait=wait)
        return blocking_events(self._async._prompted(run, attachments, output_type))

    def fork(self, name: str, at: int | Turn | Node | None = None) -> Self:
        """A new session that begins as this one is now, or was `at` a turn."""
        return type(self)(drive(self._async.fork(name, at)))

    def explore(
        self, approaches: Mapping[str, str], *, on_event: OnEvent | None = None
    ) -> dict[str, Self]:
        forks = drive(self._async.explore(approaches, on_event=on_event))
        return {name: type(self)(fork) for name, fork in forks.items()}

    explore.__doc__ = AsyncSession.explore.__doc__
    explorations = _blocking(AsyncSession.explorations)
    keep = _blocking(AsyncSession.keep)
    describe = _blocking(AsyncSession.describe)
    run = _blocking(AsyncSession.run)
    execute = _blocking(AsyncSession.execute)
    steer = _blocking(AsyncSession.steer)
    interrupt = _blocking(AsyncSession.interrupt)
    approve = _blocking(AsyncSession.approve)
    ask_again = _blocking(AsyncSession.ask_again)
    agree_to_servers = _blocking(AsyncSession.agree_to_servers)
    messages = _blocking(AsyncSession.messages)
    push = _blocking(AsyncSession.push)
    pull = _blocking(AsyncSession.pull)
    variables = _blocking(AsyncSession.variables)
    files = _blocking(AsyncSession.files)
    packages = _blocking(AsyncSession.packages)
    timeline = _blocking(AsyncSession.timeline)
    undo = _blocking(AsyncSession.undo)
    redo = _blocking(AsyncSession.redo)
    checkout = _blocking(AsyncSession.checkout)
    diff = _blocking(AsyncSession.diff)
    compare = _blocking(AsyncSession.compare)
    review = _blocking(AsyncSession.review)
    accept = _blocking(AsyncSession.accept)
    reject = _blocking(AsyncSession.reject)
    revert = _blocking(AsyncSession.revert)
    apply = _blocking(AsyncSession.apply)
    reset = _blocking(AsyncSession.reset)
    pause = _blocking(AsyncSession.pause)
    restore = _blocking(AsyncSession.restore)
    compact = _blocking(AsyncSession.compact)
    end = _blocking(AsyncSession.end)
    inspect = _blocking(AsyncSession.inspect)
    take_snapshot = _blocking(AsyncSession.take_snapshot)
    load_snapshot = _blocking(AsyncSession.load_snapshot)
    export = _blocking(AsyncSession.export)
    rename = _blocking(AsyncSession.rename)
    verify = _blocking(AsyncSession.verify)
    gc = _blocking(AsyncSession.gc)
    delete = _blocking(AsyncSession.delete)
    close = _blocking(AsyncSession.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return repr(self._async).replace("AsyncSession", "Session", 1)
