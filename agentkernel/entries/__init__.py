"""What the log stores. A session is a pure function of its records."""

import msgspec
from msgspec import Struct

from agentkernel.entries.blocks import RedactedThinking, redacted_thinking
from agentkernel.entries.conversation import Rebase, Reply, Sent
from agentkernel.entries.exploring import ExplorationEnded, ExplorationStarted
from agentkernel.entries.proposals import CellProposed, CellsRead, CellsSettled
from agentkernel.entries.session import (
    Accepted,
    Checkpointed,
    Collected,
    CommandRan,
    Expired,
    Header,
    Moved,
    News,
    Retargeted,
    Reverted,
    SchemaSet,
    StateChanged,
    StepFinished,
    StepStarted,
    Synced,
    SystemFilled,
    SystemSet,
    TurnEnded,
    TurnStarted,
)

Entry = (
    Header
    | TurnStarted
    | Sent
    | Reply
    | Rebase
    | StepStarted
    | StepFinished
    | News
    | TurnEnded
    | Checkpointed
    | Retargeted
    | Synced
    | StateChanged
    | SystemSet
    | SystemFilled
    | SchemaSet
    | Moved
    | CommandRan
    | Expired
    | Collected
    | Accepted
    | Reverted
    | CellProposed
    | CellsSettled
    | CellsRead
    | ExplorationStarted
    | ExplorationEnded
)


class Record(Struct, frozen=True, gc=False):
    """An entry's place in the tree. `id` counts lines from 0, and the last record is the head."""

    id: int
    parent: int | None
    time: float
    entry: Entry


_decode = msgspec.json.Decoder(Record).decode


def decode_record(line: bytes) -> Record:
    record = _decode(line)
    if type(record.entry) is Reply and RedactedThinking in map(type, record.entry.content):
        # Typed decoding skips unknown fields, and redacted thinking has to keep them.
        stored = msgspec.json.decode(line)["entry"]["content"]
        for index, block in enumerate(record.entry.content):
            if isinstance(block, RedactedThinking):
                record.entry.content[index] = redacted_thinking(stored[index])
    return record
