"""What could act in a piece of HTML."""

import re

from bs4 import BeautifulSoup

HOSTILE = [
    "<img src=x onerror=alert(1)>",
    "<script>alert(1)</script>",
    "<svg/onload=alert(1)>",
    "![a](https://example.invalid/a.png)",
    "![a][b]\n\n[b]: https://example.invalid/a.png",
    "[a](javascript:alert(1))",
    "[a](JaVa&#115;cript&colon;alert(1))",
    "[a](< javascript:alert(1)>)",
    "[a](data:text/html,x)",
    "> [a]:\n> javascript:alert(1)\n\n[a]",
    "<javascript:alert(1)>",
    "$<img src=x onerror=alert(1)>$",
    "$a `$ <img src=x onerror=alert(1)> `",
    "| a | b |\n|---|---|\n| `a | <img src=x onerror=alert(1)>` |",
    "\\begin{a}\n\n```\n\\end{a}\n<img src=x onerror=alert(1)>\n```",
    "<code>&amp;<img src=x onerror=alert(1)></code>",
    "```mermaid\ngraph\n```",
]


def active_parts(markup):
    found = []
    for tag in BeautifulSoup(markup, "html.parser").find_all():
        scheme = re.match(r"\s*([a-z]+):", tag.get("href", "").lower())
        if (
            tag.name in ("script", "style", "svg", "iframe", "form", "object", "link", "meta")
            or any(name.startswith("on") for name in tag.attrs)
            or not tag.get("src", "data:image/").startswith("data:image/")
            or (scheme and scheme[1] not in ("http", "https", "mailto"))
            or re.search("url|position", tag.get("style", ""))
            or "mermaid" in tag.get("class", ())
        ):
            found.append(tag)
    return found
