"""The entries that record turns, steps, checkpoints and moves through history."""

from typing import Literal

from msgspec import Struct

from agentkernel.entries.base import Json, Tagged
from agentkernel.entries.proposals import CellEdit

FORMAT_VERSION = 1

TurnKind = Literal["prompt", "execute", "push", "reset", "load"]
TurnStatus = Literal["ok", "error", "interrupted", "limit", "refused"]


class Cell(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """The notebook cell that caused a change: its identity, and digests of what it gave."""

    id: str
    text: str
    values: dict[str, str] = {}
    # Whether it held --again or --retry.
    forced: bool = False


class Failure(Struct, frozen=True):
    """Why a turn did not end well."""

    code: str
    message: str


class Header(Tagged, tag="header", frozen=True):
    """The first entry of every log."""

    format: int


class TurnStarted(Tagged, tag="turn-started", frozen=True):
    """`prompt` is the code for `execute`, and a short description for the other kinds."""

    number: int
    kind: TurnKind
    prompt: str
    cell: Cell | None = None
    # The names of the values that came with it.
    inputs: list[str] = []
    attachments: list[str] = []
    # Their blobs, where there was no kernel and so no workspace to hold them.
    attached: list[str] = []
    # For a keep: the kept session's name, and the turns of this branch that it never had.
    kept: str = ""
    replaces: list[int] = []


class StepStarted(Tagged, tag="step-started", frozen=True):
    """The intent to run a call, durable before it runs, so that it never runs twice."""

    call_id: str
    tool: str
    input: Json


class StepFinished(Tagged, tag="step-finished", frozen=True):
    """A call's result: `text` for the model, and nbformat outputs for people."""

    call_id: str
    text: str
    is_error: bool = False
    seconds: float = 0.0
    outputs: list[Json] = []
    # Outputs past a few kilobytes are a JSON list in this blob instead.
    outputs_blob: str | None = None


class News(Tagged, tag="news", frozen=True):
    """Something that the model must hear with its next message. `shown` tells the user too."""

    text: str
    shown: bool = True


class TurnEnded(Tagged, tag="turn-ended", frozen=True):
    status: TurnStatus
    error: Failure | None = None
    changes: str = ""
    effects: str = ""
    # Digests of the notebook's values that the model fetched, by name.
    fetched: dict[str, str] = {}
    # The blobs that hold what the cell's `-o` delivered, by name.
    delivered: dict[str, str] = {}
    # The blobs that hold the values that were pushed in or fetched, by name.
    received: dict[str, str] = {}
    # How many of the files that it changed were then waiting for review.
    to_review: int = 0
    # For a cell's turn: the size and time of each of the project's files that its code names.
    read: dict[str, tuple[int, int]] = {}


class Checkpointed(Tagged, tag="checkpointed", frozen=True):
    """The kernel and the working folders were saved as this checkpoint."""

    checkpoint: str
    unsaved: dict[str, str] = {}
    # A remote kernel's save says nothing about the working folders on this machine.
    remote: bool = False


class Retargeted(Tagged, tag="retargeted", frozen=True):
    """The session should now be at this checkpoint, which a reset or an import made."""

    checkpoint: str | None


class Synced(Tagged, tag="synced", frozen=True):
    """The working folders were brought to this checkpoint."""

    checkpoint: str | None


class Accepted(Tagged, tag="accepted", frozen=True):
    """These paths were written to the project. `receipt` is a checkpoint of what they replaced."""

    # Tells a host that finds the plan of an accept whether that was completed.
    token: str
    receipt: str
    paths: list[str]
    # Whether edits of the user's were replaced, which the agent's version knows nothing of.
    overwrote: bool = False
    cells: list[CellEdit] = []
    # A blob that holds each deleted cell with its outputs, by id.
    deleted_cells: str | None = None


class Reverted(Tagged, tag="reverted", frozen=True):
    """The last accept that still stood, on whatever branch, was taken back."""

    token: str


class StateChanged(Tagged, tag="state-changed", frozen=True):
    values: Json = {}
    removed: list[str] = []


class SystemSet(Tagged, tag="system-set", frozen=True):
    """The user's `system` setting. It holds on every branch."""

    template: str


class SystemFilled(Tagged, tag="system-filled", frozen=True):
    """The values that `{{NAME}}` stood for when this branch first used the template."""

    template: str
    values: Json = {}


class SchemaSet(Tagged, tag="schema-set", frozen=True):
    """The JSON schema of `state`, and its fields' first values. It holds on every branch."""

    schema: Json
    initial: Json


class Moved(Tagged, tag="moved", frozen=True):
    """A move through history. The record's parent is the place that was moved to."""

    how: Literal["undo", "redo", "checkout"]


class CommandRan(Tagged, tag="command-ran", frozen=True):
    """A `%agent` command changed the session, and said this. Run All shows it again."""

    cell: Cell
    said: str


class Expired(Tagged, tag="expired", frozen=True):
    """The session gave up its working folders, until the next `Synced`."""


class Collected(Tagged, tag="collected", frozen=True):
    """These checkpoints were given up to bound the disk."""

    checkpoints: list[str]
