import pytest
from bs4 import BeautifulSoup
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from nbconvert.filters import markdown2html

from agentkernel.markup import fenced, inert_markdown, markdown_html
from tests.markup.pages import HOSTILE, active_parts

PIECES = [*"`$<>![]()\\|&:\n\0", "\n\n", "```", "~~~", "$$", "    ", "> ", "- ", "<code>", *HOSTILE]


def text_of(markup):
    return BeautifulSoup(markup, "html.parser").get_text().strip()


def renderings(text):
    source = inert_markdown(text)
    return markdown_html(text), markdown2html(source), MarkdownIt().enable("table").render(source)


@pytest.mark.parametrize("text", HOSTILE)
def test_hostile_text_is_inert(text):
    assert not any(map(active_parts, renderings(text)))


def test_the_check_sees_what_nbconvert_lets_through():
    assert all(active_parts(markdown2html(text)) for text in HOSTILE[:2] + HOSTILE[3:6])


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=10).map("".join))
def test_no_mixture_is_active(text):
    assert not any(map(active_parts, renderings(text)))


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("<b>List<int></b>", "<b>List<int></b>"),
        ("`<a href='*x*'>`", "<a href='*x*'>"),
        ("- ```html\n  <p>\n\n  _a_ &amp;\n  ```", "<p>\n\n_a_ &amp;"),
        ("    <p>", "<p>"),
        ("$5 to $9", "$5 to $9"),
        ("US$5/kg vs 7$", "US$5/kg vs 7$"),
        ("$5 or 7$", "$5 or 7$"),
    ],
)
def test_html_and_money_show_as_typed(text, shown):
    assert {text_of(markup) for markup in renderings(text)} == {shown}
    assert inert_markdown(inert_markdown(text)) == inert_markdown(text)


def test_money_is_kept_from_mathjax_and_maths_is_given_to_it():
    text = "$5 to $9, and $x^2$"
    assert markdown_html(text) == "<p><span>$</span>5 to <span>$</span>9, and \\(x^2\\)</p>\n"
    assert inert_markdown(text) == r"<span>\$</span>5 to <span>\$</span>9, and $x^2$"


@pytest.mark.parametrize(
    ("text", "typeset", "source"),
    [
        (r"\(a_1*b_2*c\)", r"\(a_1*b_2*c\)", "$a_1*b_2*c$"),
        ("$a<b$", r"\(a<b\)", "$a< b$"),
        ("\\[\na\n- b\n=\n\\]", "\\[\na\n- b\n=\n\\]", "$$\na\n- b\n=\n$$"),
        (r"\begin{align}a\\b\end{align}", r"\[\begin{align}a\\b\end{align}\]", None),
    ],
)
def test_maths_is_not_taken_for_markdown(text, typeset, source):
    assert text_of(markdown_html(text)) == typeset
    assert inert_markdown(text) == (source or text)


@pytest.mark.parametrize("edge", ["|", ""])
def test_the_bars_of_a_formula_do_not_divide_a_tables_row(edge):
    rows = ["$|a|$ | Note", "--- | ---", "$|x| + |y|$ | kept", "$5|9$"]
    text = "\n".join(edge + row + edge for row in rows)
    for markup in renderings(text):
        table = BeautifulSoup(markup, "html.parser").table
        cells = [cell.get_text().strip() for cell in table.find_all(["th", "td"])]
        assert cells[1::2] == ["Note", "kept", "9$"]
        assert r"\vert{}x\vert{} + \vert{}y\vert{}" in cells[2]
    assert inert_markdown(fenced(text)) == fenced(text)


def test_tex_cannot_link():
    text = r"$\href{javascript:alert(1)}{x}$"
    assert r"\href" not in markdown_html(text) + inert_markdown(text)


def test_a_remote_image_becomes_a_link():
    for markup in renderings("![plot](https://example.invalid/a.png)"):
        link = BeautifulSoup(markup, "html.parser").a
        assert (link["href"], link.text) == ("https://example.invalid/a.png", "plot")


def test_ordinary_markdown_is_left_alone():
    text = (
        "# Sales\n\nIt costs $5, a < b & **c**! See [this](https://example.invalid/?a=1&b).\n\n"
        "| a | `b` |\n|--:|---|\n| 1 | $x_1$ |\n\n"
        "```python\nfor x in rows[1]:\n    try:\n        print(f'${x} or ${y}', a < b)\n```\n"
    )
    assert inert_markdown(text) == text
    page = BeautifulSoup(markdown_html(text), "html.parser")
    assert page.td["style"] == "text-align:right" and "f'${x} or ${y}'" in page.pre.text


def test_very_long_text_is_shown_plain():
    text = "<b>[" * 60_000
    assert text_of(markdown_html(text)) == text
    assert "<b>" not in inert_markdown(text)


@given(st.text("`~\n a"))
def test_code_cannot_leave_its_fence(code):
    (token,) = MarkdownIt().parse(fenced(code, "py`\n<"))
    assert (token.info, token.content) == ("py", code.removesuffix("\n") + "\n")
