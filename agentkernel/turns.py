"""A turn as people see it: the one view that the library, the cell and the sidebar all show."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import msgspec
from msgspec import Struct

from agentkernel.entries.base import Json
from agentkernel.entries.conversation import Usage
from agentkernel.entries.session import TurnKind, TurnStatus

if TYPE_CHECKING:
    from nbformat import NotebookNode


class Prose(Struct, tag="prose", kw_only=True):
    """The model's answer or its reasoning, in markdown, or in plain text a notice or a steer."""

    kind: Literal["text", "reasoning", "notice", "user"]
    text: str
    block: str = ""


class Step(Struct, tag="step", kw_only=True):
    """One tool call. For the `python` tool, `code` is the cell; else the arguments as JSON."""

    call_id: str
    tool: str
    code: str = ""
    status: Literal["writing", "waiting", "running", "ok", "error"] = "writing"
    outputs: list[Json] = []
    seconds: float = 0.0
    block: str = ""


class Turn(Struct, kw_only=True, dict=True):
    """One prompt and all that followed from it, or one change that the user made directly."""

    number: int
    kind: TurnKind
    prompt: str
    status: TurnStatus | Literal["running"] = "running"
    text: str = ""
    error: str | None = None
    error_code: str | None = None
    parts: list[Prose | Step] = []
    usage: Usage = Usage()
    cost: float | None = 0.0
    changes: str = ""
    # How many of the files that it changed were left for the user to review.
    to_review: int = 0
    # How many edits of the notebook's cells it proposed, and their diff.
    cells_to_review: int = 0
    cell_diff: str = ""
    started: float = 0.0
    seconds: float = 0.0
    # While the turn runs: what it is doing now.
    activity: str = ""
    # The paths of the files that came with the prompt, from the notebook's folder.
    attachments: list[str] = []
    # `changes` as a sentence.
    effects: str = ""
    # The last reply alone, where `text` is all that the model said.
    answer: str = ""
    # For a keep, the name of the session whose work it shows, and the turns that it replaces.
    kept: str = ""
    replaces: list[int] = []

    @cached_property
    def output(self) -> Any:
        """The object that `output_type` asked for. Only the call that asked for it has it."""
        return None

    @property
    def steps(self) -> list[Step]:
        return [part for part in self.parts if isinstance(part, Step)]

    @property
    def outputs(self) -> list["NotebookNode"]:
        """The nbformat outputs of every step, in order."""
        from nbformat import from_dict

        return [from_dict(output) for step in self.steps for output in step.outputs]

    def to_dict(self) -> dict[str, Any]:
        outputs = [output for step in self.steps for output in step.outputs]
        return {**msgspec.to_builtins(self), "outputs": outputs}
