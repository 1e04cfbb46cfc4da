"""Which cell is running, so that one which the log already records never acts twice unasked."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass
from typing import Any

from agentkernel.entries.session import Cell


@dataclass(frozen=True)
class Identity:
    cell: Cell
    # Whether this kernel has run the cell before.
    seen: bool
    # The ids under which the cell's last turn may be recorded, the likeliest first.
    lineage: list[str]


class Cells:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._runs: Counter[str] = Counter()
        self._message: object = None
        self._in_message: Counter[str] = Counter()
        self._last_turn: list[str] = []

    @property
    def request(self) -> dict[str, Any]:
        """The message that is being executed. Outside a kernel there is none."""
        return dict(self._shell.get_parent()) if hasattr(self._shell, "get_parent") else {}

    @property
    def cell_id(self) -> str | None:
        found = self.request.get("metadata", {}).get("cellId")
        return None if found is None else str(found)

    def identify(self, text: object, *, forced: bool, turn: bool) -> Identity:
        """Call once a run. `text` is what the magic was given, but for --again and --retry."""
        digest = hashlib.sha256(json.dumps(text, sort_keys=True).encode()).hexdigest()[:32]
        if self.cell_id is None:
            self._runs[digest] += 1
            count = self._runs[digest]
            name = f"{digest}#{count}"
            lineage = [name, f"{digest}#{count - 1}", *self._last_turn]
            self._last_turn = [name] if turn else self._last_turn
            return Identity(Cell(id=name, text=digest, forced=forced), False, lineage)
        # One cell may give the same command twice, as two lines of `%agent undo` do.
        message = self.request["header"]["msg_id"]
        if message != self._message:
            self._message, self._in_message = message, Counter()
        self._in_message[digest] += 1
        count = self._in_message[digest]
        name = self.cell_id if count == 1 else f"{self.cell_id}#{count}"
        key = name if turn else name + digest
        self._runs[key] += 1
        return Identity(Cell(id=name, text=digest, forced=forced), self._runs[key] > 1, [name])
