"""Telling maths from money, by pandoc's rule, in the delimiters that models write."""

import itertools
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it.rules_block import StateBlock
    from markdown_it.rules_inline import StateInline

# Each form gives up at the next opener of its kind, which keeps a scan linear.
MATHS = (
    r"\$\$(?P<display>(?:[^$\\`]|\\[\s\S])++)\$\$"
    r"|\\\[(?P<display_brackets>(?:[^\\`]|\\[^\[\]])++)\\\]"
    r"|\\\((?P<inline_brackets>(?:[^\\`]|\\[^()])++)\\\)"
    # Neither "US$5" nor "$5 or 7$" opens a formula.
    r"|\$(?!\s|(?<=[A-Za-z]\$)\d|\d[^$\\^_=\n]{0,40} [A-Za-z]{2,20} )"
    r"(?P<inline>(?:[^$\\`\n]|\\.)++)(?<!\s)\$(?!\d)"
)
_MATHS = re.compile(MATHS)
_OPENER = re.compile(r"\$\$|\\\[|\\begin\{([a-z]+\*?)\}")
_MOST_LINES = 60
_TABLE_RULE = re.compile(r"[\s>]*+\|?\s*+:?-++:?\s*+(?:\|\s*+:?-++:?\s*+)*+\|?\s*+")
_BAR = re.compile(r"(?<!\\)\|")
_ACTIVE = re.compile(r"\\(?=(?:href|mmlToken|require|style)(?![a-zA-Z]))")


def inert_tex(text: str) -> str:
    """Break, with an invisible character, the commands that make MathJax link or load."""
    return _ACTIVE.sub("\\\\\N{WORD JOINER}", text)


def is_display(found: re.Match[str]) -> bool:
    return str(found.lastgroup).startswith("display")


def formula(found: re.Match[str]) -> str:
    return found[str(found.lastgroup)]


def without_bars_in_tables(text: str) -> str:
    """In a row that has too many cells, the bars within formulas are not between cells.

    They become TeX's own word for a bar, since renderers disagree on what an escaped one means.
    """
    lines, columns, is_fenced = text.split("\n"), 0, False
    for at, (line, below) in enumerate(itertools.pairwise([*lines, ""])):
        is_fenced ^= line.lstrip().startswith(("```", "~~~"))
        if is_fenced or not line.strip():
            columns = 0
        elif "|" in below and _TABLE_RULE.fullmatch(below):
            columns = _cells(below)
        if columns and _cells(line) > columns:
            lines[at] = _MATHS.sub(lambda found: _BAR.sub(r"\\vert{}", found[0]), line)
    return "\n".join(lines)


def _cells(row: str) -> int:
    return len(_BAR.split(row.lstrip("> \t").rstrip().removeprefix("|").removesuffix("|")))


def inline_rule(state: "StateInline", silent: bool) -> bool:
    found = _MATHS.match(state.src, state.pos, state.posMax)
    if not found:
        return False
    if not silent:
        state.push("display_maths" if is_display(found) else "maths", "", 0).content = formula(
            found
        )
    state.pos = found.end()
    return True


def block_rule(state: "StateBlock", first: int, end: int, silent: bool) -> bool:
    """A formula on lines of its own, any of which may look like a list item or an underline."""

    def line(number: int) -> str:
        return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]]

    opener = _OPENER.match(line(first))
    if not opener or state.is_code_block(first):
        return False
    closer = rf"\end{{{opener[1]}}}" if opener[1] else opener[0].replace("[", "]")
    lines = []
    for number in range(first, min(end, first + _MOST_LINES)):
        if state.isEmpty(number):
            return False
        lines.append(line(number).rstrip().removeprefix(opener[0] if number == first else ""))
        if closer in lines[-1] or lines[-1].startswith(opener[0]):
            break
    body, closed, rest = "\n".join(lines).partition(closer)
    if not closed or rest:
        return False
    if not silent:
        token = state.push("maths_block", "", 0)
        token.content = f"{opener[0]}{body}{closer}" if opener[1] else body
        state.line = first + len(lines)
        token.map = [first, state.line]
    return True
