"""What of a turn stays in view in its cell, and what is folded. Both drawings of it go by this."""

from msgspec import Struct

from agentkernel.entries.base import Json
from agentkernel.markup import pages
from agentkernel.markup.charts import chart_in
from agentkernel.turns import Prose, Step, Turn

# Text before a step that is longer than this is more than a remark on the way, and stays in view.
_REMARK = 300


class Result(Struct):
    """An output, by the index of its step among the turn's parts and its own within that."""

    part: int
    output: int


class Layout(Struct):
    """Parts go by their index. Notices are in none of the lists."""

    turn: Turn
    work: list[int] = []
    said: list[int] = []
    results: list[Result] = []


def lay_out(turn: Turn) -> Layout:
    layout = Layout(turn)
    parts: dict[int, Prose | Step] = {}
    for at, part in enumerate(turn.parts):
        if isinstance(part, Step) and part.status == "waiting":
            break  # It is shown beside the question, and what follows it not yet.
        if isinstance(part, Step) or part.kind != "notice":
            parts[at] = part
    code = {at: p for at, p in parts.items() if isinstance(p, Step) and p.tool == "python"}
    if turn.kind == "execute":  # The code is in the cell already.
        layout.results = [Result(at, n) for at in code for n in range(len(code[at].outputs))]
        return layout
    last = max(code, default=-1)
    for at, part in parts.items():
        is_text = isinstance(part, Prose) and part.kind == "text"
        stays = isinstance(part, Prose) and is_text and (at > last or len(part.text) > _REMARK)
        (layout.said if stays else layout.work).append(at)
    has_figure = False
    for at, step in reversed(code.items()):
        # A step that failed may have drawn a plot, which the one that repairs it draws again.
        if step.status == "error" and has_figure:
            continue
        is_last = at == last and (step.status, turn.status) == ("ok", "ok")
        figures = list(map(is_figure, step.outputs))
        has_figure |= any(figures)
        layout.results[:0] = [
            Result(at, n)
            for n, output in enumerate(step.outputs)
            if figures[n] or (is_last and output.get("name") != "stderr")
        ]
    return layout


def is_figure(output: Json) -> bool:
    """Whether it was made to be looked at: a picture, a chart, a map or a styled table."""
    data = output.get("data", {})
    if any(kind.startswith("image/") for kind in data) or chart_in(data):
        return True
    html = data.get("text/html", "")
    if "<input" in html and not pages.has_frame(html):
        return False  # An object's own view, such as xarray's or an estimator's.
    styled = "<style" in html and "<table" in html and 'class="dataframe"' not in html
    return styled or pages.is_page(html, has_text=False)
