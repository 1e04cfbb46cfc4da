"""What a client can ask of a host. A command's type argument is what it returns."""

from typing import Annotated, Any, ClassVar, Generic, Literal, TypeVar, get_args

from msgspec import UNSET, Meta, Struct, UnsetType, field

from agentkernel.agent.memory import MemoryItem
from agentkernel.checkpoints.comparison import Comparison
from agentkernel.checkpoints.results import Diff
from agentkernel.entries.base import Json
from agentkernel.entries.session import Cell
from agentkernel.explorations import Exploration
from agentkernel.markup.layout import Layout
from agentkernel.markup.turns import Remarks
from agentkernel.protocol import results
from agentkernel.protocol.attached import Attached
from agentkernel.review.results import CellChange, Review
from agentkernel.turns import Turn

R = TypeVar("R")
# A file in the session's `transfer` folder, which is how gigabytes pass between processes.
TransferName = Annotated[str, Meta(pattern="^[0-9a-f]{32}$")]
Count = Annotated[int, Meta(ge=1)]
Create = Literal["never", "if-missing", "always"]
HookName = Literal["BeforeTurnEvent", "AfterTurnEvent", "BeforeToolCallEvent", "AfterToolCallEvent"]
ResetPart = Literal["variables", "files", "packages", "conversation", "state"]


class Command(
    Struct, Generic[R], tag_field="method", forbid_unknown_fields=True, omit_defaults=True
):
    """Defaults are left out, so that an older host is sent a new field only where it is used."""

    # The first version of the protocol that has the command.
    since: ClassVar[int] = 1

    @classmethod
    def result_type(cls) -> Any:
        return get_args(cls.__orig_bases__[0])[0]  # type: ignore[attr-defined]


class Context(Struct, frozen=True):
    """What a client brings. `settings` holds only those that were given."""

    interpreter: str
    settings: Json = {}
    environ: dict[str, str] = {}
    credentials: dict[str, str] = {}


class Open(Command[results.SessionInfo], tag="open"):
    notebook: str
    name: str
    context: Context
    create: Create = "if-missing"


class ListSessions(Command[list[results.SessionInfo]], tag="list"):
    notebook: str
    settings: Json


class Locate(Command[str | None], tag="locate"):
    """The path of the notebook that one of the server's kernels belongs to."""

    kernel: str


class ReportKernel(Command[None], tag="report-kernel"):
    """The context of one of the server's kernels, for as long as this connection lasts."""

    since: ClassVar[int] = 2
    kernel: str
    context: Context


class Configure(Command[None], tag="configure"):
    """Replace this client's context, as a notebook does before each cell."""

    context: Context


class Offer(Command[None], tag="offer"):
    """What this client will answer for, while it stays attached."""

    tools: list[Json] = []
    hooks: list[HookName] = []
    variables: bool = False
    cells: bool = False
    approves: bool = False
    validates: bool = False


class Seed(Command[None], tag="seed"):
    """First values for `state`, which never replace stored ones, and its JSON schema."""

    values: Json
    schema: Json | None = None


class Close(Command[None], tag="close"):
    pass


class Describe(Command[results.Position], tag="describe"):
    pass


class Survey(Command[results.Overview], tag="survey"):
    pass


class Watch(Command[results.Watched], tag="watch"):
    limit: Count = 20


class Expected(Struct, frozen=True):
    """The JSON schema of a turn's answer. The sender is asked to check one, under `id`."""

    id: str
    schema: Json


class Run(Command[Turn], tag="run"):
    """A turn: a prompt for the model, code to execute, or values to push."""

    prompt: str
    kind: Literal["prompt", "execute", "push"] = "prompt"
    inputs: dict[str, TransferName] = {}
    outputs: list[str] = []
    cell: Cell | None = None
    # First go back to before the last turn of the first of these cells that has one.
    retry: list[str] = []
    # Whether the sender will answer this turn's approval requests.
    approves: bool = False
    attachments: list[Attached] = []
    # First go back to before this turn, and take over its attachments.
    instead_of: int | None = None
    output: Expected | None = None
    # Whether to wait for a turn that is running, and not be refused.
    wait: bool = False


class Steer(Command[None], tag="steer"):
    """More of the user's words for the running turn."""

    since: ClassVar[int] = 3
    text: str


class Choose(Command[None], tag="choose"):
    """What prompts run with in this notebook. A setting of `None` is given up."""

    since: ClassVar[int] = 3
    settings: dict[Literal["provider", "model", "base_url", "effort", "approval"], str | None]
    key: str = ""
    # Also put `key` into the system's keyring.
    keep: bool = False
    forget_key: bool = False


class Interrupt(Command[None], tag="interrupt"):
    """Stop one operation, or by default whatever is at work on the session."""

    operation: str | None = None
    # Only this approach of the exploration that is running.
    approach: str | None = None


class Withdraw(Command[None], tag="withdraw"):
    """Stop what one of the sender's own requests started, if that has not ended."""

    since: ClassVar[int] = 2
    request: int


class Approve(Command[None], tag="approve"):
    """`abstain` says that this client will not be the one to answer."""

    call_id: str
    decision: Literal["allow", "always", "deny", "abstain"]
    reason: str = ""


class AskAgain(Command[None], tag="ask-again"):
    """Take back every "always"."""

    since: ClassVar[int] = 2


class AgreeToServers(Command[None], tag="agree-to-servers"):
    """Use the project's `.mcp.json`, or decline to, for as long as it has this digest."""

    since: ClassVar[int] = 3
    digest: str
    agree: bool = True


class Turns(Command[list[Turn]], tag="turns"):
    """The current branch's finished turns, oldest first: the last `limit` before `before`."""

    before: int | None = None
    limit: Count | None = None


class GetTurn(Command[Turn], tag="turn"):
    number: int


class LayOutTurn(Command[Layout], tag="lay-out-turn"):
    """A finished turn, with what of it stays in view in its cell."""

    since: ClassVar[int] = 3
    number: int


class CodeOfTurn(Command[list[str]], tag="code-of-turn"):
    """Cells that do one step, or else the whole turn, with what that needs of earlier steps."""

    since: ClassVar[int] = 3
    number: int
    call_id: str | None = None


class DrawTurn(Command[list[Json]], tag="draw-turn"):
    """A finished turn as the outputs of its cell, for a page that has missed the kernel's."""

    since: ClassVar[int] = 3
    number: int
    remarks: Remarks


class Timeline(Command[list[results.Node]], tag="timeline"):
    """The last `limit` turns of every branch, oldest first."""

    limit: Count | None = None


class Messages(Command[list[Json]], tag="messages"):
    pass


class Recall(Command[results.Recollection], tag="recall"):
    cell: Cell


class RecordCommand(Command[None], tag="record-command"):
    cell: Cell
    said: str


class Delivered(Command[str], tag="delivered"):
    """The path of the file that holds a value stored with a turn."""

    turn: int
    name: str


class Undo(Command[results.Position], tag="undo"):
    count: Count = 1


class Redo(Command[results.Position], tag="redo"):
    pass


class Checkout(Command[results.Position], tag="checkout"):
    turn: int


class Fork(Command[results.SessionInfo], tag="fork"):
    name: str
    at: int | None = None


class Explore(Command[Exploration], tag="explore"):
    """Run each prompt at once, in a new fork of its name."""

    since: ClassVar[int] = 3
    approaches: dict[str, str]
    cell: Cell | None = None
    approves: bool = False
    # Whether to settle a clash of names by numbering one side, and not refuse it.
    replace: bool = False


class ReadApproaches(Command[dict[str, str]], tag="read-approaches"):
    """Prompts by name, from text with one approach a line."""

    since: ClassVar[int] = 3
    text: str


class Explorations(Command[list[Exploration]], tag="explorations"):
    """Those of the current branch, oldest first; or the one of this `number`, on any branch."""

    since: ClassVar[int] = 3
    number: int | None = None


class Keep(Command[Turn], tag="keep"):
    since: ClassVar[int] = 3
    name: str


class Reset(Command[Turn], tag="reset"):
    parts: list[ResetPart]


class Compare(Command[Diff], tag="diff"):
    """By default `new` is the current turn, and `old` is the state just before `new`.

    Text names a session. If only `new` does, `old` is this one.
    """

    old: int | str | None = None
    new: int | str | None = None


class CompareValues(Command[Comparison], tag="compare"):
    """Like `diff`, but by default `old` is from before the variable's last change."""

    since: ClassVar[int] = 3
    name: str
    old: int | str | None = None
    new: int | str | None = None
    key: list[str] = []


class GetContents(Command[results.Contents], tag="contents"):
    """File paths, here and in the commands below, start at the notebook's folder."""


class Glance(Command[dict[str, str]], tag="glance"):
    """The start of each plain value, if a kernel is running and free."""

    since: ClassVar[int] = 3


class ViewValue(Command[results.ValueView], tag="view-value"):
    since: ClassVar[int] = 3
    name: str
    start: Annotated[int, Meta(ge=0)] = 0


class ImportedCells(Command[list[Json]], tag="imported-cells"):
    """The cells of the export that a turn read, each with `kind`, `source` and `outputs`."""

    since: ClassVar[int] = 3
    number: int


class Workspace(Command[str], tag="workspace"):
    pass


class ReadFile(Command[results.FilePart], tag="read-file"):
    """The start of a file, for a preview."""

    path: str
    limit: Annotated[int, Meta(ge=1, le=16 * 2**20)] = 2**20


class Upload(Command[None], tag="upload"):
    path: str
    data: bytes


class Apply(Command[str], tag="apply"):
    path: str
    overwrite: bool = False


class GetReview(Command[Review], tag="review"):
    lines: bool = True


class ReviewCells(Command[list[CellChange]], tag="review-cells"):
    pass


class Accept(Command[list[str]], tag="accept"):
    """Paths, folders or patterns from the project's top, or cell ids. None is all that waits."""

    paths: list[str] = []


class Reject(Command[Turn], tag="reject"):
    paths: list[str] = []


class Revert(Command[list[str]], tag="revert"):
    pass


class Pull(Command[None], tag="pull"):
    name: str
    file: TransferName = field(name="parcel")


class Pause(Command[results.Position], tag="pause"):
    pass


class Restore(Command[results.Position], tag="restore"):
    pass


class Rename(Command[results.SessionInfo], tag="rename"):
    name: str


class Delete(Command[None], tag="delete"):
    pass


class Collect(Command[int], tag="gc"):
    pass


class Verify(Command[list[str]], tag="verify"):
    pass


class GetState(Command[Json], tag="get-state"):
    """The whole state, or just `name` if it is there."""

    name: str | None = None


class SetState(Command[None], tag="set-state"):
    """With no `value`, remove the key. With `expected`, refuse if the key now holds another."""

    name: str
    value: Any | UnsetType = UNSET
    expected: Any | UnsetType = UNSET


class GetStateText(Command[dict[str, str]], tag="get-state-text"):
    """Each value as JSON text, for a client that would round 2**63 or take 2.0 for 2."""

    since: ClassVar[int] = 3


class SetStateText(Command[None], tag="set-state-text"):
    """Like `set-state`, with both values as JSON text."""

    since: ClassVar[int] = 3
    name: str
    text: str
    expected: str


class ListMemory(Command[list[MemoryItem]], tag="list-memory"):
    pass


class Remember(Command[None], tag="remember"):
    key: str
    text: str
    scope: Literal["user", "project"] = "project"


class Forget(Command[bool], tag="forget"):
    """With no `scope`, from both."""

    key: str
    scope: Literal["user", "project"] | None = None


class Compact(Command[str | None], tag="compact"):
    pass


class End(Command[str | None], tag="end"):
    pass


class Inspect(Command[Json], tag="inspect"):
    pass


class TakeSnapshot(Command[Json], tag="take-snapshot"):
    pass


class LoadSnapshot(Command[Turn], tag="load-snapshot"):
    snapshot: Json


class Export(Command[results.ExportReport], tag="export"):
    path: str
    at: int | None = None
    clean: bool = False
    state: bool = False
    overwrite: bool = False


class Import(Command[Turn], tag="import"):
    """Continue from a notebook. `run` also runs the cells of an ordinary one."""

    path: str
    run: bool = False
