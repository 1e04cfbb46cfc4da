"""What commands return."""

from typing import Any, Literal

import msgspec
from msgspec import Struct

from agentkernel.entries.base import Json
from agentkernel.entries.session import TurnKind, TurnStatus
from agentkernel.protocol.mcp import McpFile, McpServer
from agentkernel.turns import Turn

Status = Literal["active", "paused", "expired"]


class SessionInfo(Struct, kw_only=True):
    """A session as a listing shows it. Times are seconds since the epoch, `size` is bytes."""

    id: str
    name: str
    notebook: str
    folder: str
    status: Status
    # Whether a turn is running, and the id of that or of the other long operation that is.
    busy: bool = False
    operation: str | None = None
    # Whether someone has answered "always", so that steps which would wait run unasked.
    always_allowed: bool = False
    created: float
    updated: float
    # Only listings pay for the walk over the disk.
    size: int | None = None

    def to_dict(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self)


class Position(Struct, kw_only=True):
    """Where a session is in its history. `turn` is 0 before the first turn."""

    session: SessionInfo
    turn: int
    can_redo: bool
    # Whether any cell edit has been proposed and not yet decided on.
    has_proposals: bool = False
    # What holds the session outside a turn, such as "an export", if that may take long.
    busy_with: str | None = None
    # What the move that led here could not bring back, or put aside.
    notices: list[str] = []
    # It rises whenever the overview's `mcp_servers` or `mcp_file` is changed by the host.
    mcp_revision: int = 0
    # How many explorations it has begun, on any branch.
    explorations: int = 0
    # The tools for which someone has answered "always".
    always_tools: list[str] = []


class Overview(Struct, kw_only=True):
    """A session as this client's settings would run it."""

    position: Position
    turns: int
    cost: float
    model: str
    has_model: bool
    isolation: str
    approval: str
    pending: Json | None
    # Whether the settings are those of the notebook's kernel as it is now.
    has_kernel_settings: bool = False
    provider: str = "anthropic"
    # Why `has_model` is false, with the fix.
    model_problem: str | None = None
    # The Python that the agent's kernel runs on. It is empty for a gateway's.
    interpreter: str = ""
    effort: str | None = None
    # Where the key that was typed into the sidebar is, if one is in use.
    key_source: Literal["memory", "keyring"] | None = None
    mcp_servers: list[McpServer] = []
    mcp_file: McpFile | None = None


class Watched(Struct, kw_only=True):
    """All that a display needs to begin. Every later event follows it, with none repeated."""

    position: Position
    turns: list[Turn]
    more: bool
    running: Turn | None


class Node(Struct, kw_only=True):
    """A turn in the tree. `parent` is the number of the turn before it, and 0 for a first one."""

    number: int
    parent: int
    kind: TurnKind
    title: str
    status: TurnStatus | Literal["running"]
    changes: str
    started: float
    on_branch: bool
    # False once gc has given up the turn's checkpoint.
    reachable: bool
    # The id under which the notebook's cell that took it is recorded.
    cell: str | None = None
    # `changes` in plain words. A turn of an earlier release has none.
    effects: str = ""


class Recorded(Struct, kw_only=True):
    """A turn that a cell ran before, with the digests of the values that it depended on."""

    number: int
    passed: dict[str, str]
    fetched: dict[str, str]
    forced: bool
    on_branch: bool
    # The project's files that it read, and that have changed since.
    outdated: list[str] = []


class Recollection(Struct, kw_only=True):
    """What the log holds of a cell: its good turns, newest first, or what its command said."""

    turns: list[Recorded]
    said: str | None
    said_at: int
    # The ids of all cells that are recorded with this one's text, oldest first.
    cells: list[str] = []
    # The number of its last exploration that ran to its end.
    exploration: int | None = None


class Contents(Struct, kw_only=True):
    """What the last checkpoint holds: descriptions, sizes in bytes, and versions."""

    variables: dict[str, str]
    files: dict[str, int]
    packages: dict[str, str]
    # The files that are the user's own, each with its path from the project's top.
    uploads: dict[str, str] = {}


class ValueView(Struct, kw_only=True):
    """A page of a table, whose first column holds the rows' labels; or a picture; or text."""

    columns: list[str] = []
    rows: list[list[str]] = []
    row_count: int = 0
    column_count: int = 0
    png: str = ""
    text: str = ""


class FilePart(Struct, kw_only=True):
    data: bytes
    size: int


class ExportReport(Struct, kw_only=True):
    """What was written. After `clean`, how each code cell compared, by its index."""

    path: str
    state_path: str | None = None
    same: list[int] = []
    different: dict[int, str] = {}
    notes: list[str] = []

    def __fspath__(self) -> str:
        return self.path
