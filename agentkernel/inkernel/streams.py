"""Carry all that a cell and its children print to the host, in order and in bounded pieces."""

import _thread
import codecs
import io
import os
import select
import sys
import threading
import time
from contextlib import suppress

_PIECE = 256 * 1024
# Seconds to wait for each byte and each flush, which bounds what the host has to keep up with.
_pace = {"byte": 4e-8, "flush": 0.0}


class _Tap:
    """Paces one of ipykernel's streams, and feeds it what is written to its file descriptor."""

    def __init__(self, name: str, descriptor: int) -> None:
        self._name, stream = name, getattr(sys, name)
        self._stream = stream
        self._write, self._flush = stream.write, stream.flush
        self._descriptor = descriptor
        self._process = os.getpid()
        self._unsent = self._unpaid = 0
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._reading = threading.Lock()
        self._pipe, inlet = os.pipe()
        os.set_blocking(self._pipe, False)
        os.dup2(inlet, descriptor)
        os.close(inlet)
        stream.write, stream.flush, stream.fileno = self.write, self.flush, lambda: descriptor
        stream.close = self.flush
        # ipykernel 6 would credit all that a `Thread` prints to the cell that started it.
        _thread.start_new_thread(self._watch, ())

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        if os.getpid() != self._process:
            # ipykernel's way home from a fork is TCP, which a sandbox may deny.
            with open(self._descriptor, "wb", closefd=False) as pipe:
                pipe.write(text.encode(errors="replace"))
            return len(text)
        for start in range(0, len(text), _PIECE):
            piece = text[start : start + _PIECE]
            self._write(piece)
            self._unsent += len(piece)
            self._unpaid += len(piece.encode(errors="replace"))
            if self._unpaid >= _PIECE:
                owed, self._unpaid = self._unpaid, 0
                self.flush()
                time.sleep(owed * _pace["byte"])
        return len(text)

    def flush(self) -> None:
        if self._unsent and os.getpid() == self._process:
            self._unsent = 0
            self._flush()
            if _pace["flush"]:
                time.sleep(_pace["flush"])

    def drain(self) -> bool:
        """Pass on what the pipe holds. False once nothing can write to it any more."""
        with self._reading, suppress(BlockingIOError):
            data = os.read(self._pipe, _PIECE)
            # Under %%capture the stream has a stand-in.
            current = getattr(sys, self._name)
            (current if isinstance(current, io.StringIO) else self).write(self._decode(data))
            return bool(data)
        return True

    def replace_closed(self) -> None:
        if getattr(getattr(sys, self._name), "closed", False):
            setattr(sys, self._name, self._stream)

    def _watch(self) -> None:
        while select.select([self._pipe], [], []) and self.drain():
            pass


_taps: list[_Tap] = []


def capture() -> None:
    _taps.extend([_Tap("stdout", 1), _Tap("stderr", 2)])
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)


def replace_closed() -> None:
    """A closed file left as `sys.stdout` would keep ipykernel from ever finishing a request."""
    for tap in _taps:
        tap.replace_closed()


def slow_down() -> None:
    """Stay under the 1 MB and 1,000 messages a second past which a gateway drops output."""
    _pace.update(byte=1.4e-6, flush=0.0012)


def drain() -> None:
    """Send what child processes have printed so far."""
    for tap in _taps:
        tap.drain()
        tap.flush()
