"""Scan the workspace for what the agent added, changed and deleted in its copy of the project."""

import os

from .. import workspace
from .chunks import Record
from .collector import Collector
from .scanning import FOLDER, Folder, Stamp

_DELETED = FOLDER | {"kind": "deleted"}


class WorkspaceFolder(Folder):
    def __init__(self) -> None:
        super().__init__("workspace")
        self._deleted: set[str] = set()

    def _walk(
        self, root: str, collector: Collector
    ) -> tuple[dict[str, Record], dict[str, Stamp | None]]:
        self._deleted = set()
        gone = (path for path, record in self._records.items() if record["kind"] == "deleted")
        covering = {os.path.dirname(path) for path in gone}
        records, stamps = super()._walk(root, collector)
        for path, record in records.items():
            was = self._records.get(path, FOLDER)["kind"]
            # A file may stand where the project has a folder.
            if record["kind"] != "folder" and (was in ("folder", "deleted") or path in covering):
                self._deleted.update(workspace.current().covered_by(path, self._records))
        deleted = set(filter(_is_storable, self._deleted))
        workspace.current().scanned(deleted)
        return dict.fromkeys(deleted, _DELETED) | records, stamps

    def _entries(
        self, root: str, folder: str, records: dict[str, Record]
    ) -> list[os.DirEntry[str]]:
        copy = workspace.current()
        copy.open_up(folder, self._records)
        unreadable = len(self.unsaved)
        entries = super()._entries(root, folder, records)
        if len(self.unsaved) == unreadable:
            for name in copy.missing_in(folder, entries):
                self._deleted |= {folder + name, *copy.covered_by(folder + name, self._records)}
        return entries

    def _is_provided(self, path: str, entry: os.DirEntry[str]) -> bool:
        copy = workspace.current()
        if entry.is_symlink():
            return copy.provides_link(path)
        if entry.is_dir():
            return copy.provides_folder(path)
        if not entry.is_file():
            return False
        status = entry.stat()
        if path in self._records and self._is_as_recorded(path, status):
            return False
        is_mapped = self._stamps.get(path, True) is None
        return copy.provides_file(path, status, lambda: self._content(path, entry), is_mapped)

    def _is_as_recorded(self, path: str, status: os.stat_result) -> bool:
        """A change stays one, even if the project comes to have the same."""
        record = self._records[path]
        looks = record["content"] and (record["content"]["size"], record["modified"])
        return bool(looks == (status.st_size, status.st_mtime_ns)) and (
            record["mode"] == status.st_mode & 0o777
        )


def _is_storable(path: str) -> bool:
    return path.isascii() or path == path.encode(errors="replace").decode()
