"""The shapes in a manifest. Decoding checks them, as they come from kernels and archives."""

from collections.abc import Callable
from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from agentkernel.inkernel.state.chunks import NAME_LENGTH, split_names

# Format 2 adds deleted files, and the table of the versions that changes start from.
FORMAT = 2

ChunkName = Annotated[str, Meta(pattern=r"^[0-9a-f]{32}\Z")]
Name = Annotated[str, Meta(min_length=1, max_length=4096)]
Text = Annotated[str, Meta(max_length=4096)]
_Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
# Relative, with no empty, `.` or `..` part.
PATH_PATTERN = r"^(?!(?:[^/]*/)*\.{0,2}(?:/|\Z))[^\x00]+\Z"
RelativePath = Annotated[str, Meta(pattern=PATH_PATTERN, max_length=4096)]


class Blob(Struct, frozen=True):
    """Bytes, as the names of their chunks run together."""

    size: _Count
    chunks: Annotated[str, Meta(pattern=r"^[0-9a-f]*\Z")]

    def __post_init__(self) -> None:
        if len(self.chunks) % NAME_LENGTH:
            raise ValueError("A chunk's name is cut short")

    def names(self) -> list[str]:
        return split_names(self.chunks)

    def is_whole(self, length_of: Callable[[str], int | None]) -> bool:
        lengths = [length_of(name) for name in self.names()]
        return None not in lengths and sum(filter(None, lengths)) == self.size


class Pickled(Struct, frozen=True):
    stream: Blob
    buffers: list[Blob]

    def blobs(self) -> list[Blob]:
        return [self.stream, *self.buffers]


class Description(Struct, frozen=True):
    text: Text
    # For arrays and frames: the sizes, as people read them.
    shape: Text = ""
    # A frame's columns and their dtypes.
    columns: dict[Text, Text] = {}
    # Where they were counted: the columns that have any. A series or an array is the column "".
    nulls: dict[Text, _Count] | UnsetType = UNSET


class Variable(Struct, frozen=True):
    description: Description
    # None if it could not be saved, and then `reason` says why.
    value: Pickled | None = None
    # The classes, functions and arrays that its pickle refers to by their variables' names.
    uses: list[Name] = []
    reason: Text = ""
    live: bool = False
    # Tells one unsaved object from the next under the same name.
    binding: Text = ""

    def blobs(self) -> list[Blob]:
        return self.value.blobs() if self.value else []


class Group(Struct, frozen=True):
    """Variables that share objects, pickled one after another with one memo."""

    names: list[Name]
    parts: list[Pickled]

    def __post_init__(self) -> None:
        if len(self.names) != len(self.parts):
            raise ValueError("A group needs one pickle for each name")

    def blobs(self) -> list[Blob]:
        return [blob for part in self.parts for blob in part.blobs()]


class File(Struct, frozen=True):
    kind: Literal["file", "folder", "link", "deleted"]
    content: Blob | None = None
    # Where a link points. For a file with hard links, the first of its names if this is another.
    target: Text = ""
    mode: Annotated[int, Meta(ge=0, le=0o777)] = 0
    modified: int = 0

    def __post_init__(self) -> None:
        if (self.kind == "file") != (self.content is not None):
            raise ValueError("Files have content, and nothing else does")

    def blobs(self) -> list[Blob]:
        return [self.content] if self.content else []


DELETED = File("deleted")


class Base(Struct, frozen=True, omit_defaults=True):
    """What the project had at a path. Times are in nanoseconds."""

    kind: Literal["file", "folder", "link", "absent", "unknown"]
    size: _Count = 0
    mode: Annotated[int, Meta(ge=0, le=0o777)] = 0
    modified: int = 0
    changed: int = 0
    target: Text = ""
    # Unless `is_stored`, it only tells whether a file still has that content.
    content: Blob | None = None
    is_stored: bool = False

    def blobs(self) -> list[Blob]:
        return [self.content] if self.content and self.is_stored else []


def is_of_git(path: str) -> bool:
    """What git keeps in the copy is saved and undone, but is nobody's work to look at."""
    return "/.git/" in f"/{path}/"


def same_file(a: File | None, b: File | None) -> bool:
    """Equal, but for the time of the last change."""
    if a is None or b is None:
        return a is b
    return (a.kind, a.content, a.target, a.mode) == (b.kind, b.content, b.target, b.mode)


class Root(Struct, frozen=True):
    format: int = 1
    tables: dict[Name, ChunkName] = {}
    imported: dict[Name, Text] = {}


class Report(Struct):
    """A kernel's answer to a save: for each table, the changed records and None for the gone."""

    token: Text
    # True when the tables are whole, not changes since the token that the host gave.
    whole: bool
    variables: dict[Name, Variable | None] = {}
    groups: dict[Name, Group | None] = {}
    process: dict[Name, Pickled | None] = {}
    workspace: dict[RelativePath, File | None] = {}
    home: dict[RelativePath, File | None] = {}
    packages: dict[RelativePath, File | None] = {}
    imported: dict[Name, Text] = {}
    unsaved: dict[Name, Text] = {}
    live: list[Name] = []
