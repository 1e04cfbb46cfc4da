"""A kernel's outputs with only what is harmless in a trusted notebook."""

import base64
import re

from agentkernel.entries.base import Json
from agentkernel.markup.maths import inert_tex
from agentkernel.markup.rendering import markdown_html
from agentkernel.markup.sanitizing import is_passive_svg, is_too_deep, sanitized, with_inline_styles
from agentkernel.markup.source import inert_markdown

_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_DATA = re.compile(r"application/(?:json|vnd\.plotly\.v1\+json|vnd\.vegalite\.v\d+[+.]json)")
_BASE64 = re.compile(r"[A-Za-z0-9+/=\s]+")
_INTERACTIVE = re.compile(r"<(?:script|iframe|input)\b", re.IGNORECASE)
_DEFAULT_REPR = re.compile(r"<[\w.]+ (?:object|at 0x\w+|object at 0x\w+)>")
_VISIBLE = re.compile(r"(?:^|>)\s*+[^<]|src=")


def inert_output(output: Json) -> Json:
    """A copy of an nbformat output. Streams and errors are text in every front end."""
    if output["output_type"] not in ("display_data", "execute_result"):
        return dict(output)
    given = {
        kind: "".join(value) if isinstance(value, list) and not kind.endswith("json") else value
        for kind, value in output["data"].items()
    }
    plain = given.get("text/plain", "")
    says_something = bool(plain.strip()) and not _DEFAULT_REPR.fullmatch(plain)
    data: Json = {}
    for kind, value in given.items():
        if kind == "text/html" and says_something and _INTERACTIVE.search(value):
            continue  # What is left of such a page reads worse than its plain form.
        data = _harmless(kind, value) | data
    if not says_something and not data:
        kinds = ", ".join(kind for kind in given if kind != "text/plain")
        plain = f"[Not shown, since it could run code or load content: {kinds}]" if kinds else plain
    data["text/plain"] = plain or f"[{', '.join(data) or 'An empty output'}]"
    return {**output, "data": data, "metadata": _metadata(output.get("metadata", {}))}


def _harmless(kind: str, value: str) -> Json:
    if _DATA.fullmatch(kind) or (kind in _IMAGES and _BASE64.fullmatch(value)):
        return {kind: value}
    match kind:
        case "text/latex":
            return {kind: inert_tex(value)}
        case "text/markdown":
            # JupyterLab puts maths back after rendering, where a quote can end a link's attribute.
            if '"' in value and re.search(r"[$\\]", value):
                return {"text/html": markdown_html(value)}
            return {kind: inert_markdown(value)}
        case "text/html" if not is_too_deep(value):
            markup = inert_tex(sanitized(with_inline_styles(value)))
            return {kind: markup} if _VISIBLE.search(markup) else {}
        case "image/svg+xml":
            if is_passive_svg(value):
                return {kind: value}
            # A browser runs and fetches nothing for an SVG that is an image's source.
            encoded = base64.b64encode(value.encode(errors="replace")).decode()
            return {"text/html": f'<img src="data:image/svg+xml;base64,{encoded}" alt="A drawing">'}
    return {}


def _metadata(given: Json) -> Json:
    kept: Json = {}
    if given.get("needs_background") in ("light", "dark"):
        kept["needs_background"] = given["needs_background"]
    for kind in _IMAGES:
        if isinstance(image := given.get(kind), dict):
            sides = (side for side in ("width", "height") if type(image.get(side)) in (int, float))
            kept[kind] = {side: image[side] for side in sides}
    return kept
