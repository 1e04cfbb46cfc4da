"""Images, big outputs and delivered values: files named by their SHA-256."""

import hashlib
import re
from pathlib import Path

from agentkernel.errors import StoreDamagedError
from agentkernel.store import durable
from agentkernel.store.packs import link_or_copy


class Blobs:
    def __init__(self, session_folder: Path) -> None:
        self.folder = session_folder / "blobs"

    def put(self, data: bytes) -> str:
        name = hashlib.sha256(data).hexdigest()
        with durable.storing(self.folder):
            durable.make_folder(self.folder)
            durable.write_file(self.folder / name, data)
        return name

    def take(self, source: Path) -> str:
        """Move in a file that may be too big for memory."""
        with durable.storing(self.folder), source.open("r+b") as file:
            name = hashlib.file_digest(file, "sha256").hexdigest()
            durable.sync(file.fileno())
        with durable.storing(self.folder):
            durable.make_folder(self.folder)
            durable.rename(source, self.folder / name)
        return name

    def get(self, name: str) -> bytes:
        return self.verified(name).read_bytes()

    def verified(self, name: str) -> Path:
        path = self.folder / name
        if not re.fullmatch("[0-9a-f]{64}", name) or not path.is_file():
            raise StoreDamagedError(f"The stored output {path} is missing.")
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != name:
                raise StoreDamagedError(f"The stored output {path} fails its checksum.")
        return path

    def names(self) -> set[str]:
        return {path.name for path in self.folder.glob("[0-9a-f]*")}

    def size(self, names: set[str]) -> int:
        return sum((self.folder / name).stat().st_size for name in names & self.names())

    def discard(self, names: set[str]) -> int:
        """Returns the bytes freed."""
        freed = self.size(names)
        with durable.storing(self.folder):
            for name in names & self.names():
                (self.folder / name).unlink()
        return freed

    def share(self, other: "Blobs") -> None:
        """Give `other` every blob, by hard link where the file system has them."""
        with durable.storing(other.folder):
            durable.make_folder(other.folder)
            for name in self.names():
                link_or_copy(self.folder / name, other.folder / name)
            durable.sync_folder(other.folder)
