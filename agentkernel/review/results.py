"""What a review shows."""

from typing import Literal

from msgspec import Struct


class FileChange(Struct, kw_only=True):
    """One file that the agent added, changed or deleted. `path` starts at the project's top."""

    path: str
    kind: Literal["added", "changed", "deleted"]
    # Why it cannot be accepted as things stand.
    conflict: str | None = None
    # Why it deserves a closer look, such as that it runs by itself.
    caution: str | None = None
    summary: str = ""
    # What an accept would do: by line for text, by cell for a notebook, and empty for the rest.
    diff: str = ""

    def __str__(self) -> str:
        remarks = {"Conflict": self.conflict, "Caution": self.caution}
        lines = [
            f"{self.kind.capitalize()} {self.path}" + f" ({self.summary})" * bool(self.summary)
        ]
        lines += [f"{what}: {text}" for what, text in remarks.items() if text]
        return "".join(f"# {visible(line, '')}\n" for line in lines) + self.diff


class CellChange(Struct, kw_only=True):
    """One cell of your notebook that the agent proposes to add, change or delete."""

    cell_id: str
    kind: Literal["added", "changed", "deleted"]
    # What the cell would hold, and what it held when that was proposed.
    source: str = ""
    before: str = ""
    conflict: str | None = None
    cell_type: str = "code"
    diff: str = ""
    # Its place in the notebook as that is now, from 0. A new cell goes above the one that is there.
    index: int | None = None

    def __str__(self) -> str:
        lines = [f"{self.kind.capitalize()} {self.cell_type} cell {self.cell_id}"]
        lines += [f"Conflict: {self.conflict}"] * bool(self.conflict)
        return "".join(f"# {visible(line, '')}\n" for line in lines) + self.diff


class Review(Struct, kw_only=True):
    """What waits for you. It is falsy when nothing does, and its text is a unified diff."""

    files: list[FileChange] = []
    cells: list[CellChange] = []
    # Those that git ignores, that you attached, or that may never be accepted. Only naming one
    # accepts it.
    ignored: list[FileChange] = []
    can_revert: bool = False

    def __bool__(self) -> bool:
        return bool(self.files or self.cells)

    def __str__(self) -> str:
        text = "".join(map(str, [*self.files, *self.cells])) or "Nothing waits for review.\n"
        if not self.ignored:
            return text
        names = [visible(each.path, "") for each in self.ignored[:5]]
        more = f", and {len(self.ignored) - len(names):,} more" * (len(self.ignored) > len(names))
        return f"{text}# Ignored unless you name them: {', '.join(names)}{more}\n"


# These could hide or reorder text in a terminal or a page.
_UNSEEN = [*range(32), *range(127, 160), *range(0x202A, 0x202F), *range(0x2066, 0x206A)]


def visible(text: str, kept: str = "\t\n") -> str:
    escapes = {code: ascii(chr(code))[1:-1] for code in _UNSEEN if chr(code) not in kept}
    return text.translate(escapes)
