"""Markdown as HTML that is safe to show, and in which MathJax finds only the maths."""

import functools
import html
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from agentkernel.markup import maths
from agentkernel.markup.sanitizing import EMBEDDED_IMAGE, sanitized

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

# Longer text is shown plain: the parser's time on it would be felt.
LONGEST_MARKDOWN = 200_000
_DELIMITER = re.compile(r"\$|\\(?=[()\[\]\\$]|begin|(?:eq)?ref)")
_MATHS_HTML = {
    "maths": r"\({}\)",
    "display_maths": r"\[{}\]",
    "maths_block": "<p>\\[{}\\]</p>\n",
}


def markdown_html(text: str) -> str:
    """Raw HTML shows as text, and an image that would have to be fetched becomes a link."""
    text = text.encode(errors="replace").decode()
    if len(text) > LONGEST_MARKDOWN:
        return f'<pre style="white-space:pre-wrap">{html.escape(text)}</pre>'
    return sanitized(parser().render(maths.without_bars_in_tables(text)))


@functools.cache
def parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # One long reference, used many times, would make the HTML quadratic in the text.
    markdown = MarkdownIt("js-default", {"maxNesting": 20}).disable("reference")
    markdown.inline.ruler.before("escape", "maths", maths.inline_rule)
    markdown.block.ruler.before("fence", "maths_block", maths.block_rule, {"alt": ["paragraph"]})
    for kind in _MATHS_HTML:
        markdown.add_render_rule(kind, _maths)
    markdown.add_render_rule("text", _text)
    markdown.add_render_rule("image", _image)
    return markdown


def _maths(renderer: Any, tokens: Sequence["Token"], index: int, *_: Any) -> str:
    token = tokens[index]
    return _MATHS_HTML[token.type].format(html.escape(maths.inert_tex(token.content)))


def _text(renderer: Any, tokens: Sequence["Token"], index: int, *_: Any) -> str:
    return _literal(tokens[index].content)


def _literal(text: str) -> str:
    """MathJax does not pair delimiters that are in different elements."""
    return _DELIMITER.sub(r"<span>\g<0></span>", html.escape(text))


def _image(renderer: Any, tokens: Sequence["Token"], index: int, *_: Any) -> str:
    source, label = str(tokens[index].attrs["src"]), tokens[index].content
    if EMBEDDED_IMAGE.match(source):
        return f'<img src="{html.escape(source)}" alt="{html.escape(label)}">'
    return f'<a href="{html.escape(source)}">{_literal(label or source)}</a>'
