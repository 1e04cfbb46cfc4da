"""Markdown source that is inert in whichever renderer reads it.

Renderers disagree on what is code, so safety never rests on that: the result holds nothing that
`_ACTIVE` matches, but for tags made here. Parsing serves only to keep the text looking the same.
"""

import re
from collections.abc import Iterator

from agentkernel.markup import maths
from agentkernel.markup.rendering import LONGEST_MARKDOWN, parser

_ACTIVE = re.compile(
    # A tag, an image, a diagram, and a link whose scheme is not known to be harmless.
    r"<(?=[a-zA-Z/!?])|!(?=\[)|[`~](?=[`~]{2}[ \t]*+\w{0,7}?(?:mermaid|[&\\]))"
    r"|\](?=[(:][\s>]*+(?!https?://|mailto:)[^\s/?#()\[\]]*?(?::\S|[&\\<]))"
)
_PIECE = re.compile(
    rf"(?<!`)(?P<ticks>`{{1,3}})(?!`)(?P<code>[\s\S]+?)(?<!`)(?P=ticks)(?!`)|{maths.MATHS}"
    r"|(?P<dollar>\\?\$)|(?P<image>!\[(?=[^\[\]]*+\]\()\]?)|<(?P<url>https?://[^\s<>]++)>"
    r"|(?P<escape>\\[!-/:-@\[-`{-~])"
    # What an earlier pass wrote stays, so that an export can be imported and exported again.
    r"|(?P<own><span>\\\$</span>|(?P<pre><pre>)?<code>(?=[^<&]*+&)[^<`$]*+</code>(?(pre)</pre>))"
)
# Stands for the "<" of a tag made here, until all others are escaped.
_OWN = "\0"


def inert_markdown(text: str) -> str:
    """Raw HTML shows as text, images become links, and money does not turn into maths."""
    text = re.sub("\r\n?", "\n", text.encode(errors="replace").decode())
    text = text.replace(_OWN, "\N{REPLACEMENT CHARACTER}")
    tidied = _preformatted(text) if len(text) > LONGEST_MARKDOWN else "\n".join(_blocks(text))
    return _ACTIVE.sub(_entity, tidied).replace(_OWN, "<")


def fenced(code: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    name = re.sub(r"[^\w+#.-]", "", language)
    return "\n".join([fence + name, code.removesuffix("\n"), fence])


def _blocks(text: str) -> Iterator[str]:
    text = maths.without_bars_in_tables(text)
    lines, done, markdown = text.split("\n"), 0, parser()
    for token in markdown.block.parse(text, markdown, {}, []) or ():
        if token.type not in ("fence", "code_block", "maths_block") or not token.map:
            continue
        first, end = token.map
        if first > done:
            yield _prose("\n".join(lines[done:first]))
        source, done = "\n".join(lines[first:end]), end
        if token.type == "maths_block":
            yield _tex(re.sub(r"(?<!\\)\\[\[\]]", "$$", source))
        elif not _ACTIVE.search(source):
            yield source
        elif token.type == "fence":
            yield source.partition(token.markup)[0] + _preformatted(token.content)
        else:
            yield source[: len(source) - len(source.lstrip(" >"))][:-4] + _preformatted(
                token.content
            )
    if done < len(lines):
        yield _prose("\n".join(lines[done:]))


def _prose(text: str) -> str:
    return "\n\n".join(map(_paragraph, text.split("\n\n")))


def _paragraph(text: str) -> str:
    dollars_can_pair = text.count("$") > 1 or "\\(" in text or "\\[" in text

    def piece(found: re.Match[str]) -> str:
        match found.lastgroup:
            case "code":
                active = _ACTIVE.search(found[0])
                return _element("code", _literal(found["code"])) if active else found[0]
            case "dollar":
                return _element("span", "\\$") if dollars_can_pair else found[0]
            case "image":
                return "[image]" if found[0].endswith("]") else "["
            case "own":
                return found[0].replace("<", _OWN)
            case "url":
                return found["url"]
            case "escape":
                return "&lt;" if found[0] == "\\<" else found[0]
        if maths.is_display(found):
            return f"$${_tex(maths.formula(found))}$$"
        return f"${_tex(maths.formula(found).strip())}$"

    return maths.inert_tex(_PIECE.sub(piece, text))


def _tex(formula: str) -> str:
    """TeX ignores a space, and would not understand an entity."""
    return maths.inert_tex(_ACTIVE.sub(r"\g<0> ", formula))


def _preformatted(code: str) -> str:
    return _element("pre", _element("code", _literal(code.removesuffix("\n"))))


def _element(tag: str, content: str) -> str:
    return f"{_OWN}{tag}>{content}{_OWN}/{tag}>"


def _literal(text: str) -> str:
    return re.sub(r"[<>&\[\]\\`*_~$|:@\n]", _entity, text)


def _entity(found: re.Match[str]) -> str:
    return {"<": "&lt;", ">": "&gt;", "&": "&amp;"}.get(found[0]) or f"&#{ord(found[0])};"
