"""An exploration as the output of its cell: a column for each approach."""

from collections.abc import Iterable, Iterator

from agentkernel.entries.base import Json
from agentkernel.explorations import Approach, Exploration
from agentkernel.markup.outputs import inert_output
from agentkernel.markup.rendering import markdown_html
from agentkernel.markup.turns import QUIET, literal

_CELL = "text-align: left; vertical-align: top; padding: 4px 12px 4px 0; overflow-wrap: anywhere"
_PICTURES = ("image/png", "image/jpeg")
_LABEL_WIDTH = "9em"


def table(exploration: Exploration, *, replayed: bool = False) -> dict[str, str]:
    approaches = exploration.approaches
    rows = [
        _row("", (f"<b>{literal(each.name)}</b>{_quiet(each.prompt)}" for each in approaches)),
        _row("", map(_standing, approaches)),
        *(_row(label, map(literal, values)) for label, *values in exploration.rows()),
    ]
    if any(pictures := list(map(_pictures, approaches))):
        rows.append(_row("", pictures))
    hint = "To go on from one of them: %agent keep NAME. To work in one: %%agent -s NAME."
    hint = "" if exploration.running else "Replayed, with no model call. " * replayed + hint
    layout = "width: 100%; table-layout: fixed; margin: 0; font-size: inherit"
    html = f'<table style="{layout}">{"".join(rows)}</table>{_quiet(hint)}'
    return {"text/html": html, "text/plain": f"{exploration}\n\n{hint}".rstrip()}


def other_figures(exploration: Exploration) -> Iterator[Json]:
    """Charts and the like, which cannot stand in a table. Each follows its approach's name."""
    for approach in exploration.approaches:
        for figure in map(inert_output, approach.figures):
            if not any(kind in figure["data"] for kind in _PICTURES):
                yield {"data": {"text/plain": f"{approach.name}:"}, "metadata": {}}
                yield figure


def _standing(approach: Approach) -> str:
    state = approach.state + f": {approach.activity}" * bool(approach.activity)
    said = markdown_html(approach.answer) + _quiet(approach.effects)
    return said if approach.status == "ok" else _quiet(state) + literal(approach.error or "") + said


def _pictures(approach: Approach) -> str:
    tags = []
    for data in (inert_output(figure)["data"] for figure in approach.figures):
        for kind in [each for each in _PICTURES if each in data][:1]:
            source = f"data:{kind};base64,{''.join(data[kind].split())}"
            tags.append(f'<img alt="A plot" style="max-width: 100%" src="{source}">')
    return "".join(tags)


def _row(label: str, cells: Iterable[str]) -> str:
    first = f'<th style="{_CELL}; width: {_LABEL_WIDTH}">{literal(label)}</th>'
    others = "".join(f'<td style="{_CELL}">{each}</td>' for each in cells)
    return f'<tr style="background: none">{first}{others}</tr>'


def _quiet(text: str) -> str:
    return f'<div style="{QUIET}">{literal(text)}</div>' if text else ""
