"""What a caller may attach to a prompt, as files, and the images that a tool may return."""

import io
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from agentkernel.errors import InvalidInputError, NotFoundError
from agentkernel.protocol.attached import MOST_BYTES, Attached, check_attached


def as_files(given: Iterable[object]) -> list[Attached]:
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise InvalidInputError('attachments is a list, such as ["scan.pdf"].')
    files = list(map(_as_file, given))
    check_attached(files)
    return files


def _read(path: Path) -> Attached:
    try:
        with path.expanduser().open("rb") as file:
            # One byte too many is enough to refuse it.
            return Attached(path.name, file.read(MOST_BYTES + 1))
    except OSError as error:
        kind = NotFoundError if isinstance(error, FileNotFoundError) else InvalidInputError
        raise kind(f"Cannot attach {path}: {error.strerror}. Give a file's path.") from None


def as_image(value: Any) -> Attached | None:
    """A PIL image, a matplotlib figure, IPython's `Image` or the bytes of an image, as a file."""
    if isinstance(value, str | int | float | dict | None):
        return None
    import PIL.Image
    import PIL.ImageOps

    buffer = io.BytesIO()
    if callable(getattr(type(value), "savefig", None)):
        value.savefig(buffer, format="png")
    elif isinstance(value, PIL.Image.Image):
        PIL.ImageOps.exif_transpose(value).convert("RGBA").save(buffer, "PNG")
    elif isinstance(data := _bytes_of(value), bytes):
        buffer.write(data)
    try:
        kind = str(PIL.Image.open(buffer).format).lower()
    except (OSError, PIL.Image.DecompressionBombError):
        return None
    return Attached(f"image.{kind}", buffer.getvalue())


def _bytes_of(value: Any) -> object:
    return getattr(value, "data", None) if hasattr(type(value), "_repr_mimebundle_") else value


def _as_file(value: Any) -> Attached:
    if isinstance(value, str | os.PathLike):
        return _read(Path(value))
    if isinstance(value, io.BufferedIOBase):
        name = os.path.basename(str(getattr(value, "name", "")))
        data = value.getvalue() if isinstance(value, io.BytesIO) else value.read(MOST_BYTES + 1)
        value = (name, data) if name else data
    match value:
        case (str(name), bytes(data)):
            return Attached(name, data)
        case bytes() if value.startswith(b"%PDF-"):
            return Attached("document.pdf", value)
    if image := as_image(value):
        return image
    raise InvalidInputError(
        f"This {type(value).__name__} is no image, and cannot be attached. Give a path, a PIL "
        "image, a matplotlib figure, or a pair of a file's name and its bytes. Use push() for data."
    )
