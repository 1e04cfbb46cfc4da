"""Images that a tool returns, as the outputs that a cell would have displayed."""

import base64
import io
from collections.abc import Sequence

from agentkernel.entries.base import Json
from agentkernel.host.session.views import stream_output
from agentkernel.host.turn.steps import StepResult

MOST_IMAGES = 20
MOST_BYTES = 10 * 2**20


def with_pictures(text: str, images: Sequence[str], is_error: bool) -> StepResult:
    shown = list(filter(None, map(_display, images[:MOST_IMAGES])))
    if lost := len(images) - len(shown):
        text += (
            f"\n[{lost} of its images are left out. A call may give {MOST_IMAGES}, as PNG, JPEG, "
            f"GIF or WebP of up to {MOST_BYTES // 2**20} MiB.]"
        )
    said = [stream_output(text, failed=is_error)] if text.strip() else []
    return StepResult(text, is_error, said + shown)


def _display(encoded: str) -> Json | None:
    """The type is what the bytes are, whatever their sender called them."""
    import PIL.Image

    try:
        data = base64.b64decode(encoded)
        image = PIL.Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "GIF", "WEBP"])
    except (OSError, ValueError, PIL.Image.DecompressionBombError):
        return None
    if len(data) > MOST_BYTES:
        return None
    kind = "jpeg" if image.format == "MPO" else str(image.format).lower()
    bundle = {
        f"image/{kind}": base64.b64encode(data).decode(),
        "text/plain": f"<An image of {image.width} × {image.height} pixels>",
    }
    return {"output_type": "display_data", "data": bundle, "metadata": {}}
