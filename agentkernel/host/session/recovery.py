"""Where the workspace and its checkpoint differ: after a power cut, a killed host or a pause."""

import asyncio
import logging
import os
from contextlib import suppress
from pathlib import Path

from agentkernel.checkpoints import Checkpoints
from agentkernel.errors import InvalidInputError, StoreDamagedError
from agentkernel.kernel.disk import stats_below
from agentkernel.kernel.interface import Kernel
from agentkernel.store import durable

log = logging.getLogger(__name__)
_BEAT_SECONDS = 1.0
_BEAT_FILE = "heartbeat"


class Heartbeat:
    """Leaves on the disk how long a turn went on, for the next host if this one is killed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._timer: asyncio.TimerHandle | None = None

    def start(self) -> None:
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_BEAT_SECONDS, self._beat)

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None

    def silent_since(self, last_heard: float) -> float:
        """By this time, a host that logged something at `last_heard` had surely stopped."""
        with suppress(OSError):
            last_heard = max(last_heard, (self.folder / _BEAT_FILE).stat().st_mtime)
        return last_heard + 2 * _BEAT_SECONDS

    def _beat(self) -> None:
        self._timer = None
        self.start()
        asyncio.get_running_loop().run_in_executor(None, self._touch)

    def _touch(self) -> None:
        with suppress(OSError):
            (self.folder / _BEAT_FILE).touch(0o600)


async def save_cut_off_turn(
    checkpoints: Checkpoints, at: str | None, kernel: Kernel, by_hand: set[str], limit: int
) -> str:
    """`at` with the folders as they are. `kernel` is new, and loads no variable."""
    edited = await checkpoints.save_hand_edits(kernel, at)
    if edited and edited != at:
        at = await asyncio.to_thread(_claim_files, checkpoints, at, edited, by_hand)
    # Only a whole save has the home folder and the packages.
    await checkpoints.restore(kernel, at, disk=at, fresh_folders=False, variables=False)
    return (await checkpoints.save(kernel, at, limit=limit)).checkpoint


def has_new_files(work: Path, saved: float) -> bool:
    """Whether the workspace may hold a file that came after it was last `saved`."""
    times = [stat.st_ctime for stat in stats_below(work / "workspace")]
    # The files of a folder that was moved in keep their times.
    with suppress(FileNotFoundError):
        times += (os.lstat(folder).st_mtime for folder, _, _ in os.walk(work / "workspace"))
    return max(times, default=0) > saved


def changed_after(work: Path, time: float) -> set[str]:
    """The workspace's paths. Ask before a kernel starts, which moves files and so changes them."""
    found, top = set(), work / "workspace"
    for place, folders, files in os.walk(top):
        for name in (*folders, *files):
            with suppress(OSError):
                if (path := Path(place, name)).lstat().st_ctime > time:
                    found.add(path.relative_to(top).as_posix())
    return found


def _claim_files(
    checkpoints: Checkpoints, before: str | None, after: str, by_hand: set[str]
) -> str:
    """`after`, in which only the paths `by_hand` are the user's edits of `before`."""
    edited = checkpoints.edited_paths(before, after)
    return checkpoints.as_the_agents(after, [path for path in edited if path not in by_hand])


def dropped_files(
    checkpoints: Checkpoints, disk: str | None, work: Path, saved: float
) -> list[str]:
    """Those that are gone or empty, though nobody has been at them since they were `saved`."""
    with suppress(StoreDamagedError):
        return [
            path
            for path, size in checkpoints.files(disk).items()
            if size and _is_void(file := work / "workspace" / path) and _modified(file) <= saved
        ]
    return []


async def put_back(
    checkpoints: Checkpoints, disk: str | None, work: Path, kernel: Kernel, paths: list[str]
) -> None:
    copy = work.with_name("transfer") / "recovered"

    def fetch(path: str) -> bool:
        # A kernel's start may have brought it back.
        if wanted := _is_void(work / "workspace" / path):
            with durable.storing(copy.parent), copy.open("wb") as file:
                file.writelines(checkpoints.read_file(disk, path))
        return wanted

    for path in paths:
        try:
            if await asyncio.to_thread(fetch, path):
                await checkpoints.write_file(kernel, path, copy)
        except (InvalidInputError, StoreDamagedError) as error:
            log.warning("A power cut seems to have cost the workspace %s. %s", path, error)
        finally:
            copy.unlink(missing_ok=True)


def _is_void(file: Path) -> bool:
    with suppress(OSError):
        return not file.lstat().st_size
    return True


def _modified(path: Path) -> float:
    """For a file that is gone, the nearest folder tells when."""
    try:
        return path.lstat().st_mtime
    except OSError:
        return _modified(path.parent)
