"""What a cell showed, as lines that are equal if the reader sees the same."""

import base64
import hashlib
import io
import json
import re
from typing import Any

from PIL import Image

from benchmarks.fidelity.runs import Output

PICTURES = {"image/png": "png", "image/jpeg": "jpg"}

# All that is left out of a comparison, but for the starting folder. docs/performance.md lists it.
_ANYWHERE = {
    "<address>": r"\b0x[0-9a-fA-F]{9,16}\b",
    "<cell>": r"[\w./-]*/ipykernel_\d+/\d+\.py|<ipython-input-\d+-\w+>|\bIn ?\[\d+\]",
    "<timing>": r"(?m)^(CPU times: .*|Wall time: .*|.* per loop \(mean .*|The slowest run took .*)",
    # The heading of a statsmodels summary, as text, HTML or LaTeX.
    "<date>": r"\bDate:[^\d\n]{1,40}\d\d \w{3} \d{4}",
    "<time>": r"\bTime:[^\d\n]{1,40}\d\d:\d\d:\d\d",
}
# Random ids of HTML and SVG elements and of widgets, and an SVG's date. Plain text keeps its ids.
_GENERATED = re.compile(
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<![0-9a-f])[0-9a-f]{32}\b|\bT_[0-9a-f]{5}"
    r'|(?<=[#"])([mp]|image)[0-9a-f]{10}\b|<dc:date>[^<]*'
)


def shown(outputs: list[Output], folder: str) -> list[str]:
    """Standard error comes last, since its place among the other outputs is a matter of timing."""
    parts: list[tuple[str, str]] = []
    warnings = ""
    for output in outputs:
        if output["output_type"] == "error":
            parts.append(("error", f"{output['ename']}: {output['evalue']}"))
        elif output["output_type"] != "stream":
            parts += [_displayed(kind, value) for kind, value in sorted(_forms(output).items())]
        elif output["name"] == "stderr":
            warnings += output["text"]
        elif parts and parts[-1][0] == "stdout":
            parts[-1] = ("stdout", parts[-1][1] + output["text"])
        else:
            parts.append(("stdout", output["text"]))
    parts.append(("stderr", warnings))
    return [f"{kind}| {line}" for kind, text in parts for line in _lines(text, folder)]


def errors(outputs: list[Output]) -> list[str]:
    return [output["ename"] for output in outputs if output["output_type"] == "error"]


def _forms(output: Output) -> dict[str, Any]:
    """A session adds a picture to an Altair chart. A front end shows the chart all the same."""
    is_altair = 'id="altair-viz-' in output["data"].get("text/html", "")
    return {k: v for k, v in output["data"].items() if not (is_altair and k == "image/png")}


def _displayed(kind: str, value: Any) -> tuple[str, str]:
    if kind in PICTURES:
        return kind, _pixels(value)
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True, indent=1)
    return kind, text if kind == "text/plain" else _GENERATED.sub("<id>", text)


def _pixels(encoded: str) -> str:
    try:
        image = Image.open(io.BytesIO(base64.b64decode(encoded))).convert("RGBA")
    except (OSError, ValueError):
        return encoded
    return f"{image.width} × {image.height} pixels, {hashlib.sha256(image.tobytes()).hexdigest()}"


def _lines(text: str, folder: str) -> list[str]:
    # After a carriage return, a front end shows only what came last.
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    text = "\n".join(lines).replace(folder, "<folder>")
    for placeholder, pattern in _ANYWHERE.items():
        text = re.sub(pattern, placeholder, text)
    return text.split("\n") if text else []
