"""A disk that fails when told to, and knows what a power cut would leave of it."""

import os
import stat
from collections import defaultdict
from contextlib import contextmanager

from agentkernel.store import durable


class Disk:
    """Only a sync makes a file's content, or a folder's names, last. One that fails drops them."""

    def __init__(self, monkeypatch):
        self.before_each = lambda: None
        self._write, self._rename = durable.write, durable.rename
        self._fails = lambda: None
        self._unsynced = defaultdict(list)
        self._content = defaultdict(bytearray)
        self._names = {}
        self._pins = {}
        for name in ("write", "sync", "rename"):
            monkeypatch.setattr(durable, name, getattr(self, name))

    def close(self):
        for descriptor in self._pins.values():
            os.close(descriptor)

    @contextmanager
    def failing(self, nth, number, *, persistently):
        """Yields a list, which is not empty once the fault has struck."""
        struck, count = [], 0

        def fails():
            nonlocal count
            count += 1
            if count == nth or (persistently and count > nth):
                struck.append(count)
                return OSError(number, os.strerror(number))
            return None

        self._fails = fails
        try:
            yield struck
        finally:
            self._fails = lambda: None

    def write(self, descriptor, data):
        self.before_each()
        error = self._fails()
        data = bytes(data[: len(data) // 2] if error else data)
        self._unsynced[self._pin(descriptor)].append((os.lseek(descriptor, 0, os.SEEK_CUR), data))
        self._write(descriptor, data)
        if error:
            raise error

    def sync(self, descriptor):
        self.before_each()
        inode, status = self._pin(descriptor), os.fstat(descriptor)
        writes = self._unsynced.pop(inode, ())
        if error := self._fails():
            raise error
        if stat.S_ISDIR(status.st_mode):
            with os.scandir(descriptor) as entries:
                self._names[inode] = {each.name: (each.inode(), each.is_dir()) for each in entries}
        content = self._content[inode]
        for offset, data in writes:
            content += bytes(max(offset - len(content), 0))
            content[offset : offset + len(data)] = data
        del content[status.st_size :]

    def rename(self, source, target):
        self.before_each()
        if error := self._fails():
            raise error
        self._rename(source, target)

    def cut_power(self, folder, copy):
        """Make `copy` what `folder` would be after a power cut now."""
        self._lay_out(folder.stat().st_ino, copy)

    def _lay_out(self, folder, copy):
        copy.mkdir()
        for name, (inode, is_folder) in self._names.get(folder, {}).items():
            if is_folder:
                self._lay_out(inode, copy / name)
            else:
                (copy / name).write_bytes(self._content[inode])
        os.utime(copy, (0, 0))

    def _pin(self, descriptor):
        """An open file's number is given to no other."""
        inode = os.fstat(descriptor).st_ino
        if inode not in self._pins:
            self._pins[inode] = os.dup(descriptor)
        return inode
