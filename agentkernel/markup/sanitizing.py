"""HTML and SVG that run nothing, fetch nothing and stay inside their own output."""

import functools
import html
import re
from collections import Counter
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nh3 import Cleaner

EMBEDDED_IMAGE = re.compile(r"data:image/(?:png|jpeg|gif|webp|svg\+xml);base64,")

_DEEPEST = 256
_TAG = re.compile(r"<(/?)([a-zA-Z][\w:-]*)")
_NEVER_NESTED = re.compile("br|hr|img|col|wbr|input|meta|link|p|li|dd|dt|tr|td|th|option")
_STYLES = {
    *("color", "background", "background-color", "opacity", "white-space", "vertical-align"),
    *("font-family", "font-size", "font-style", "font-weight", "text-align", "text-decoration"),
    *("border", "border-top", "border-bottom", "border-left", "border-right", "border-collapse"),
    *("width", "height", "max-width", "max-height", "padding", "overflow", "overflow-x"),
}
_FETCHING_STYLE = re.compile(r"\\|(?:url|src|image|image-set|var|attr)\s*\(", re.IGNORECASE)
_ID_RULE = re.compile(r"^(#T_[\w, #-]++)\{([^{}]{0,1000})\}", re.MULTILINE)
_STYLED_ID = re.compile(r'id="(T_[\w-]+)"')

_SVG_TAGS = re.compile(
    r"svg|g|defs|use|symbol|marker|pattern|mask|clipPath|title|desc|metadata|style|image|text|tspan"
    r"|path|rect|circle|ellipse|line|polyline|polygon|stop|(?:linear|radial)Gradient"
    r"|(?:rdf|cc|dc):\w+"
)
_ACTIVE_SVG = re.compile(
    r"""[\s/"']on\w+\s*=|href\s*+=(?!["'](?:#|data:image/(?:png|jpeg);))|url\((?!["']?#)"""
    r"|@import|image-set|<!ENTITY|<\?xml-stylesheet|xml:base|\\|&#(?!45;|39;|160;)",
    re.IGNORECASE,
)


def sanitized(markup: str) -> str:
    return _cleaner().clean(markup)


def with_inline_styles(markup: str) -> str:
    """Move a pandas Styler's rules onto their cells, since style sheets are dropped."""
    styles = {
        selector.strip(" #"): html.escape(declarations)
        for selectors, declarations in _ID_RULE.findall(markup)
        for selector in selectors.split(",")
    }
    return _STYLED_ID.sub(lambda found: f'style="{styles.pop(found[1], "")}"', markup)


def is_too_deep(markup: str) -> bool:
    """Parsing HTML takes time in proportion to its length times its depth."""
    open_tags, depth = Counter[str](), 0
    for found in _TAG.finditer(markup):
        name = found[2].lower()
        if not _NEVER_NESTED.fullmatch(name):
            change = -bool(open_tags[name]) if found[1] else 1
            open_tags[name] += change
            if (depth := depth + change) > _DEEPEST:
                return True
    return False


def is_passive_svg(svg: str) -> bool:
    """Whether it only draws, even where a front end puts it into the page itself."""
    names = set(re.findall(r"<([^\s/>!?]+)", svg))
    return all(map(_SVG_TAGS.fullmatch, names)) and not _ACTIVE_SVG.search(svg)


@functools.cache
def _cleaner() -> "Cleaner":
    import nh3

    cell = {"colspan", "rowspan", "align", "valign"}
    return nh3.Cleaner(
        tags=(nh3.ALLOWED_TAGS | {"tfoot"}) - {"area", "map"},
        clean_content_tags={"script", "style", "svg", "iframe", "noscript", "template", "title"},
        attributes={
            "*": {"style", "title"},
            "a": {"href"},
            "img": {"src", "alt", "width", "height"},
            "ol": {"start"},
            "table": {"border"},
            "details": {"open"},
            "td": cell,
            "th": cell,
        },
        allowed_classes={"table": {"dataframe"}},
        attribute_filter=_harmless,
        filter_style_properties=_STYLES,
        url_schemes={"http", "https", "mailto", "data"},
    )


def _harmless(tag: str, attribute: str, value: str) -> str | None:
    if attribute == "src":
        return value if EMBEDDED_IMAGE.match(value) else None
    if attribute == "href":
        return value if re.match(r"(?i)https?:|mailto:|[^:]*(?:[/?#]|\Z)", value) else None
    return None if attribute == "style" and _FETCHING_STYLE.search(value) else value
