"""Break into pickling or unpickling that has stopped making progress."""

import faulthandler
import math
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

# Seconds without progress. A big object may need long to gather its state, so memory adds more.
PATIENCE = 10.0
# Loading includes imports, which can be slow.
EXTRA_TO_LOAD = 110.0
_SECONDS_PER_GB = 5
_INSISTENCE = 0.1


class HungError(BaseException):
    def __str__(self) -> str:
        return f"pickling it made no progress for {self.args[0]:.0f} seconds"


class Watchdog:
    """Needs SIGALRM, so on Windows it does nothing.

    While `loading`, all that the kernel holds is stored. So a hang that no exception breaks into
    ends the kernel, and the host goes on without its cause.
    """

    def __init__(self, loading: bool) -> None:
        self.loading = loading
        self.patience = PATIENCE + (EXTRA_TO_LOAD if loading else 0)
        self._deadline = math.inf

    def __enter__(self) -> "Watchdog":
        if sys.platform != "win32":
            import resource

            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            self.patience += _SECONDS_PER_GB * (
                peak // 10 ** (9 if sys.platform == "darwin" else 6)
            )
            self._users_handler = signal.signal(signal.SIGALRM, self._ring)
            self._users_timer = signal.setitimer(signal.ITIMER_REAL, self.patience)
            self._put_off_the_end()
        return self

    def __exit__(self, *_: object) -> None:
        if sys.platform != "win32":
            signal.setitimer(signal.ITIMER_REAL, 0)
            if self.loading:
                faulthandler.cancel_dump_traceback_later()
            signal.signal(signal.SIGALRM, self._users_handler or signal.SIG_DFL)
            signal.setitimer(signal.ITIMER_REAL, *self._users_timer)

    @contextmanager
    def watching(self) -> Iterator[None]:
        outer = self._deadline
        self.resume()
        try:
            yield
        finally:
            self.pause() if outer == math.inf else self.resume()

    @contextmanager
    def paused(self) -> Iterator[None]:
        outer = self._deadline
        self.pause()
        try:
            yield
        finally:
            if outer != math.inf:
                self.resume()

    def pause(self) -> None:
        self._deadline = math.inf

    def resume(self) -> None:
        self._deadline = time.monotonic() + self.patience

    def _ring(self, *_: object) -> None:
        left = self._deadline - time.monotonic()
        signal.setitimer(signal.ITIMER_REAL, min(max(left, _INSISTENCE), self.patience))
        if left <= 0:
            raise HungError(self.patience)
        self._put_off_the_end()

    def _put_off_the_end(self) -> None:
        # The next ring is due within `patience`. faulthandler's timer runs without the GIL.
        if self.loading:
            faulthandler.dump_traceback_later(2 * self.patience, file=2, exit=True)
