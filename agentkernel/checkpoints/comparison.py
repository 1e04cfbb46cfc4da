"""How a frame, a series or an array differs between two turns."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct

from agentkernel import wording
from agentkernel.inkernel.describe import some_of

_MOST_COLUMNS = 30


class ChangedCell(Struct, frozen=True):
    """Both values are text, as a person would read them."""

    row: str
    column: str
    old: str
    new: str


class Comparison(Struct, frozen=True, kw_only=True):
    """It is falsy if nothing differs. Each pair is (before, after)."""

    name: str = ""
    # What was compared, such as "turn 2" or "the session ridge".
    old: str = ""
    new: str = ""
    kinds: tuple[str, str]
    # How rows were told to be the same: "the index", "the key id", "position", or what they hold.
    matched_by: str
    rows_before: int
    rows_after: int
    rows_added: int
    rows_removed: int
    rows_changed: int
    # Of the added rows, those that match a row which another has taken, as after a bad join.
    rows_repeated: int = 0
    reordered: bool = False
    columns_added: list[str] = []
    columns_removed: list[str] = []
    # Those of both in which the type or a matched cell differs.
    columns_changed: list[str] = []
    # By column, where they differ.
    types: dict[str, tuple[str, str]] = {}
    nulls: dict[str, tuple[int, int]] = {}
    cells_changed: dict[str, int] = {}
    sample: list[ChangedCell] = []
    # A heading, then some of the rows.
    added_sample: list[list[str]] = []
    removed_sample: list[list[str]] = []

    def __bool__(self) -> bool:
        rows = self.rows_added or self.rows_removed or self.reordered
        columns = self.columns_added or self.columns_removed or self.columns_changed
        return bool(rows or columns or self.kinds[0] != self.kinds[1])

    def __str__(self) -> str:
        title = f"{self.name}, from {self.old} to {self.new}"
        if not self:
            return f"{title}: nothing changed."
        cells = [(each.row, each.column, each.old, each.new) for each in self.sample]
        sections = [
            f"{title}\n{_indented(self._facts())}",
            _section("Columns", [("", "type", "nulls", "cells changed"), *self._columns()]),
            _section("Some changed cells", [("row", "column", "before", "after"), *cells]),
            _section("Some added rows", self.added_sample),
            _section("Some removed rows", self.removed_sample),
        ]
        return "\n\n".join(filter(None, sections))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _facts(self) -> list[tuple[str, str]]:
        repeats = f" ({self.rows_repeated:,} of them repeat another)" * bool(self.rows_repeated)
        counts = [
            f"{self.rows_added:,} added{repeats}" * bool(self.rows_added),
            f"{self.rows_removed:,} removed" * bool(self.rows_removed),
            f"{self.rows_changed:,} changed" * bool(self.rows_changed),
            "in another order" * self.reordered,
        ]
        rows = f"{self.rows_before:,} → " * (self.rows_before != self.rows_after)
        facts = [
            ("Kind", " → ".join(self.kinds) * (self.kinds[0] != self.kinds[1])),
            ("Rows", ", ".join(filter(None, [f"{rows}{self.rows_after:,}", *counts]))),
            ("Matched by", self.matched_by),
            ("Added columns", some_of(self.columns_added, _MOST_COLUMNS)),
            ("Removed columns", some_of(self.columns_removed, _MOST_COLUMNS)),
        ]
        return [(what, text) for what, text in facts if text]

    def _columns(self) -> list[tuple[str, ...]]:
        names = list(dict.fromkeys([*self.columns_changed, *self.nulls]))
        rows: list[tuple[str, ...]] = [
            (
                name,
                " → ".join(self.types.get(name, ())),
                " → ".join(f"{count:,}" for count in self.nulls.get(name, ())),
                f"{self.cells_changed[name]:,}" if name in self.cells_changed else "",
            )
            for name in names[:_MOST_COLUMNS]
        ]
        more = len(names) - _MOST_COLUMNS
        return rows + [(f"and {more:,} more", "", "", "")] * (more > 0)


def _section(title: str, rows: Sequence[Sequence[str]]) -> str:
    return f"{title}\n{_indented(rows)}" if len(rows) > 1 else ""


def _indented(rows: Iterable[Sequence[str]]) -> str:
    return wording.table(("", *row) for row in rows)
