"""The project files that the `send_files` setting chooses for a remote kernel."""

import glob
import os
from pathlib import Path

from agentkernel.errors import InvalidInputError
from agentkernel.kernel.interface import Launch


def choose(launch: Launch) -> dict[str, tuple[int, int]]:
    """Each file's path from the project, with its size and time. Dotfiles are never sent."""
    chosen = {}
    for pattern in launch.settings.send_files:
        files = [
            file
            for match in glob.glob(pattern, root_dir=launch.notebook_dir, recursive=True)
            for file in _files(Path(os.path.normpath(launch.notebook_dir / match)))
            if _is_visible(file, launch)
        ]
        if not files:
            raise InvalidInputError(
                f"{pattern!r} in the send_files setting matches no file of the project "
                f"{launch.project}. Patterns start at the notebook's folder, and skip dotfiles."
            )
        for file in files:
            status = file.stat()
            chosen[file.relative_to(launch.project).as_posix()] = status.st_size, status.st_mtime_ns
    return chosen


def read(file: Path, offset: int, size: int) -> bytes:
    try:
        with file.open("rb") as stream:
            stream.seek(offset)
            return stream.read(size)
    except OSError as error:
        raise InvalidInputError(f"Cannot send {file}: {error.strerror}.") from error


def _files(path: Path) -> list[Path]:
    below = glob.glob("**", root_dir=path, recursive=True) if path.is_dir() else [""]
    return [path / name for name in below if (path / name).is_file()]


def _is_visible(file: Path, launch: Launch) -> bool:
    """As in a sandbox, a link may lead only into the project or into `read_paths`."""
    settings, real = launch.settings, file.resolve()
    private = launch.files.private_folders()

    def shown_in(folder: Path, path: Path) -> bool:
        return path.is_relative_to(folder) and not any(
            part.startswith(".") for part in path.relative_to(folder).parts
        )

    return (
        shown_in(launch.project, file)
        and any(
            shown_in(Path(p).resolve(), real) for p in (str(launch.project), *settings.read_paths)
        )
        and not any(real.is_relative_to(folder.resolve()) for folder in private)
    )
