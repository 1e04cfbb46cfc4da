"""The model's copies of images: small enough for any request, and stored as blobs."""

import base64
import io
import logging
import math
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from agentkernel.agent.context.drawings import as_png
from agentkernel.agent.context.notes import note
from agentkernel.entries.base import Json
from agentkernel.entries.blocks import (
    Block,
    Document,
    Image,
    ImageBlob,
    Media,
    Message,
    Text,
    ToolResult,
)
from agentkernel.errors import AgentKernelError
from agentkernel.models.interface import Abilities

LONGEST_SIDE = 1568
MAX_BYTES = 1_000_000
MAX_PER_MESSAGE = 30
# An image is reckoned at a token for each square of this many pixels a side.
PATCH = 28
# Of one step. Each takes a process.
_MOST_DRAWINGS = 6
_ORIENTATION = 0x0112
_GONE = "(An image is left out here.)"
_FORMATS = {"image/png": "PNG", "image/jpeg": "JPEG", "image/gif": "GIF", "image/webp": "WEBP"}

_log = logging.getLogger(__name__)


def displayed(outputs: list[Json]) -> Iterator[str]:
    """The base64 of each image in nbformat outputs."""
    drawings = 0
    for output in outputs:
        data = output.get("data", {})
        if found := next((data[kind] for kind in _FORMATS if kind in data), None):
            yield "".join(map(str, found)) if isinstance(found, list) else str(found)
        elif svg := data.get("image/svg+xml"):
            drawings += 1
            # The caller counts an empty one among those that could not be shown.
            drawn = as_png("".join(svg)) if drawings <= _MOST_DRAWINGS else b""
            yield base64.b64encode(drawn).decode()


def store_image(encoded: str, put_blob: Callable[[bytes], str], side: int = LONGEST_SIDE) -> Image:
    """An image block for a copy within `side` pixels. Raises `ValueError` if it is no image."""
    import PIL.Image
    import PIL.ImageOps

    try:
        data = base64.b64decode(encoded)
        formats = list(_FORMATS.values())
        image: PIL.Image.Image = PIL.Image.open(io.BytesIO(data), formats=formats)
        image.load()
        kind = image.format
        # A phone stores a photo on its side, and says so in a tag that models do not read.
        is_turned = image.getexif().get(_ORIENTATION, 1) != 1
        is_large = max(image.size) > side or len(data) > MAX_BYTES
        if kind not in ("PNG", "JPEG") or is_large or is_turned:
            PIL.ImageOps.exif_transpose(image, in_place=True)
            if image.mode not in ("RGB", "RGBA"):
                image = image.convert("RGBA")
            image.thumbnail((side, side))
            flat = PIL.Image.new("RGB", image.size, "white")
            flat.paste(image, mask=image if image.mode == "RGBA" else None)
            for kind in ("PNG", "JPEG"):
                flat.save(buffer := io.BytesIO(), kind)
                if len(data := buffer.getvalue()) <= MAX_BYTES:
                    break
    except (OSError, SyntaxError, PIL.Image.DecompressionBombError) as error:
        raise ValueError("not a PNG, JPEG, GIF or WebP image that can be read") from error
    media_type = f"image/{kind}".lower()
    return Image(ImageBlob(put_blob(data), media_type, image.width, image.height, len(data)))


def image_tokens(image: Image) -> int:
    return math.ceil(image.source.width / PATCH) * math.ceil(image.source.height / PATCH)


def images_in(messages: list[Message]) -> list[Media]:
    """PDFs count among them, as they take the same room in a request."""
    return [
        part
        for message in messages
        for block in message.content
        for part in (block.content if isinstance(block, ToolResult) else [block])
        if isinstance(part, Media)
    ]


def images_to_keep(messages: list[Message], abilities: Abilities) -> int | None:
    """`None` if a request can hold all the images. Else few enough to leave room for more."""
    sizes = [image.source.size for image in images_in(messages)]
    if sizes and not abilities.sees_images:
        return 0
    if len(sizes) <= abilities.max_images and sum(sizes) <= abilities.max_image_bytes:
        return None
    kept = sizes[-MAX_PER_MESSAGE:]
    while len(kept) > abilities.max_images or sum(kept) > abilities.max_image_bytes // 2:
        del kept[0]
    return len(kept)


def with_last_images(messages: list[Message], count: int) -> list[Message]:
    position = iter(range(len(images_in(messages)), 0, -1))
    return _keeping(messages, lambda image: next(position) <= count)


def load_images(
    messages: list[Message], get_blob: Callable[[str], bytes]
) -> tuple[list[Message], dict[str, bytes]]:
    """The messages without the images that cannot be read, and the bytes of the others."""
    loaded: dict[str, bytes] = {}

    def load(image: Media) -> bool:
        try:
            loaded[image.source.name] = get_blob(image.source.name)
        except (AgentKernelError, OSError) as error:
            _log.warning("An image is left out of the conversation: %s", error)
            return False
        return True

    return _keeping(messages, load), loaded


def _keeping(messages: list[Message], stays: Callable[[Media], bool]) -> list[Message]:
    """Ask of each image, in order, whether it stays. A few words take the place of the others."""

    def goes(block: Block) -> bool:
        return isinstance(block, Media) and not stays(block)

    def changed(block: Block) -> Block:
        if isinstance(block, ToolResult):
            parts = [Text(_GONE) if goes(part) else part for part in block.content]
            return replace(block, content=parts)
        if not goes(block):
            return block
        return Text(block.text, "news") if isinstance(block, Document) else note("news", _GONE)

    return [Message(message.role, list(map(changed, message.content))) for message in messages]
