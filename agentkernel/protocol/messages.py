"""The envelopes on a connection, and the questions that a host can put to a client."""

import functools
import math
from typing import TYPE_CHECKING, Any, ClassVar, Union

import msgspec
from msgspec import Struct, field

from agentkernel.entries.base import Json
from agentkernel.entries.session import Failure
from agentkernel.errors import InvalidInputError
from agentkernel.events import AnyEvent
from agentkernel.masking import excerpt
from agentkernel.protocol.commands import Command, HookName
from agentkernel.protocol.results import Position
from agentkernel.review.results import CellChange

MESSAGE_LIMIT = 256 * 2**20

if TYPE_CHECKING:
    AnyCommand = Command[Any]
else:
    AnyCommand = Union[tuple(Command.__subclasses__())]  # noqa: UP007


class Question(Struct, tag_field="question"):
    pass


class CallTool(Question, tag="tool"):
    """Answered with the result as text, or with `Illustrated` text."""

    name: str
    input: Json


class Illustrated(Struct):
    text: str
    # In base64.
    images: list[str]


class CheckOutput(Question, tag="output"):
    """Answered with what is wrong with a turn's answer, which is empty if nothing is."""

    id: str
    answer: str


class CallHook(Question, tag="hook"):
    """Answered with the event's fields as the hooks left them."""

    event: HookName
    fields: Json


class ValidateState(Question, tag="validate"):
    """Answered with the value as the schema's own validators leave it."""

    name: str
    value: Any


class DescribeVariables(Question, tag="variables"):
    """Answered with {name: description}."""


class FetchVariable(Question, tag="fetch"):
    """Answered, once the value is in the transfer file, with its fingerprint."""

    name: str
    file: str = field(name="parcel")


class ReadCells(Question, tag="cells"):
    """Answered with the notebook as it is on the screen, in nbformat."""


class EditCells(Question, tag="edit-cells"):
    """Made from the last, and only if all fit. Answered with the deleted cells, by id."""

    changes: list[CellChange]
    # How many cells the notebook had when the changes were planned.
    count: int
    # By id: whole cells to add, in place of bare sources.
    restored: dict[str, Json]


class ReadNews(Question, tag="news"):
    """Answered with `NotebookNews`. A digest is empty for a value that came from the agent."""

    since: ClassVar[int] = 3
    digests: dict[str, str]


class NotebookNews(Struct, kw_only=True):
    # Of the variables asked about, those that no longer have their digest.
    changed: list[str]
    error: str
    # The id of the cell that holds the prompt.
    cell: str


class ReadContext(Question, tag="context"):
    """Put to a kernel that has reported its context. Answered with that as it is now."""


AnyQuestion = (
    CallTool
    | CheckOutput
    | CallHook
    | ValidateState
    | DescribeVariables
    | FetchVariable
    | ReadCells
    | EditCells
    | ReadNews
    | ReadContext
)


class Envelope(Struct, tag_field="kind", omit_defaults=True):
    pass


class Request(Envelope, tag="request"):
    """The command stays raw until its id is known, so that a bad one gets an answer."""

    id: int
    command: msgspec.Raw
    # The sender's version. The first one did not say.
    protocol: int = 1


class Response(Envelope, tag="response"):
    """A host's reply to a request, or a client's to an ask."""

    id: int
    result: Any = None
    error: Failure | None = None
    protocol: int = 1


class Ask(Envelope, tag="ask"):
    """`request` is the client's own request that started the turn, if it did."""

    id: int
    question: AnyQuestion
    turn: int
    request: int | None = None


class Broadcast(Envelope, tag="event"):
    event: AnyEvent
    request: int | None = None


class Changed(Envelope, tag="changed"):
    """The session moved, or changed its status or its name. With no position, it is gone."""

    position: Position | None = None


FromClient = Request | Response
FromHost = Response | Ask | Broadcast | Changed


@functools.cache
def _decoder(expected: Any) -> "msgspec.json.Decoder[Any]":
    return msgspec.json.Decoder(expected)


def decode(data: bytes | str | msgspec.Raw, expected: Any) -> Any:
    try:
        return _decoder(expected).decode(data)
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(
            f"An argument or a message cannot be used: {excerpt(str(error), 300)}"
        ) from None


def refuse_non_finite(value: Any, where: str) -> None:
    """JSON has no NaN or infinity, and the encoder would turn them into null without a word."""
    waiting = [(where, value)]
    while waiting:
        where, value = waiting.pop()
        if isinstance(value, float) and not math.isfinite(value):
            raise InvalidInputError(
                f"{excerpt(where, 200)} is {value}, which is not JSON. Replace it, by None or text."
            )
        if isinstance(value, dict | list | tuple):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            deeper = (pair for pair in items if isinstance(pair[1], float | dict | list | tuple))
            waiting += ((f"{where}[{key!r}]", item) for key, item in deeper)
