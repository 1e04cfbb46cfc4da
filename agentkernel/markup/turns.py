"""A turn as the ordinary outputs of its cell: the work folded, then the answer, then the results.

JupyterLab's extension draws the same turn from its session, in their place. It finds them by the
`TURN` entry that each has.
"""

import functools
import re
from dataclasses import dataclass
from html import escape

from msgspec import Struct, to_builtins

from agentkernel import wording
from agentkernel.entries.base import Json
from agentkernel.markup.describing import described
from agentkernel.markup.layout import lay_out
from agentkernel.markup.outputs import inert_output
from agentkernel.markup.rendering import markdown_html
from agentkernel.masking import shorten
from agentkernel.turns import Prose, Step, Turn

TURN = "application/vnd.agentkernel.turn+json"
# JupyterLab shows the first 50 outputs of a cell.
_MOST_RESULTS = 40
# Lines that are kept of printed text: in a folded step, of the last step, and of the user's code.
_STEP_LINES, _RESULT_LINES, _OWN_LINES = 12, 24, 200
_LINE_CHARACTERS = 120
_COLOURS = re.compile(r"\x1b\[[0-9;]*[a-zA-Z]")
# Each style has a fallback, for GitHub and nbconvert.
QUIET = "color: var(--jp-ui-font-color2, #666); font-size: var(--jp-ui-font-size1, 13px)"
_NOTICE = f"{QUIET}; border-left: 3px solid var(--jp-warn-color1, #f57c00); padding-left: 8px"
_SIGNS = {"+": "background-color: #2e7d3233", "-": "background-color: #d32f2f33"}
_DIFF_CHARACTERS = 200_000
_UNDONE = "Undone. This turn is no longer part of the session."


class Remarks(Struct, frozen=True, kw_only=True):
    """What the notebook's kernel knows of a cell's run, and the session does not."""

    replayed: bool = False
    notes: list[str] = []
    # The variables that the cell takes from the turn.
    delivers: list[str] = []


@dataclass(frozen=True)
class Drawing:
    session_id: str
    session_name: str
    turn: Turn
    remarks: Remarks
    undone: bool = False
    # While the turn runs, what stands in place of its footer.
    progress: str = "Working…"

    def pieces(self) -> list["Piece"]:
        """One for each output. They are cheap to make and to compare."""
        turn, running = self.turn, self.turn.status == "running"
        place = {"session": self.session_id, "name": self.session_name, "turn": turn.number}
        place |= {"started": turn.started, "running": running}
        lead = place | {"lead": to_builtins(self.remarks) | {"undone": self.undone}}
        layout = lay_out(turn)
        prose = {at: part for at, part in enumerate(turn.parts) if isinstance(part, Prose)}
        steps = {at: part for at, part in enumerate(turn.parts) if isinstance(part, Step)}
        work = [turn.parts[at] for at in layout.work]
        results = [steps[each.part].outputs[each.output] for each in layout.results]
        notices = [part.text for part in prose.values() if part.kind == "notice"]
        top = [_line(_UNDONE, f"{_NOTICE}; font-weight: bold")] * self.undone
        top += [_line(text, _NOTICE) for text in (*self.remarks.notes, *notices)]
        top += [_work(work, is_open=turn.status != "ok")] if work else []
        top += [_markdown(prose[at].text) for at in layout.said]
        top += [_proposed(turn.cell_diff)] if turn.cell_diff else []
        lines = _OWN_LINES if turn.kind == "execute" else _RESULT_LINES
        return [
            Piece(lead, _joined(top)),
            *(Piece(place, output, lines) for output in results[-_MOST_RESULTS:]),
            Piece(place, self._end(len(results) - _MOST_RESULTS)),
        ]

    def outputs(self) -> list[Json]:
        return [piece.output() for piece in self.pieces()]

    def _end(self, left_out: int) -> "_Shown":
        turn = self.turn
        if waiting := next((step for step in turn.steps if step.status == "waiting"), None):
            # The question comes at the cell's end, so the step that it is about does too.
            return _joined([_line("This step waits for your approval:"), _code(waiting.code)])
        if turn.status == "running":
            return _line(self.progress)
        facts = wording.footer(turn)
        if self.session_name != "default":
            facts[0] += f" of {self.session_name}"
        if self.remarks.replayed:
            done = turn.effects or turn.changes
            facts = [facts[0], "replayed, with no model call", *[done] * bool(done)]
        facts[1:1] = ["undone"] * self.undone + [turn.status] * (turn.status != "ok")
        facts += [f"{left_out:,} earlier outputs are not shown"] * (left_out > 0)
        return _line(" · ".join(facts))


@dataclass(frozen=True)
class _Shown:
    html: str
    plain: str


@dataclass(frozen=True)
class Piece:
    place: Json
    content: _Shown | Json
    lines: int = 0

    def output(self) -> Json:
        """Only display data can be changed in place, so streams and errors are shown as that."""
        content, metadata = self.content, {}
        data: Json
        if isinstance(content, _Shown):
            data = {"text/html": f"<div>{content.html}</div>", "text/plain": content.plain}
        elif "data" in content:
            inert = inert_output(content)
            data, metadata = inert["data"], inert["metadata"]
            data["text/plain"] = _bounded(data["text/plain"], self.lines)
        else:
            data = {"text/plain": _bounded(_text(content), self.lines)}
            if content.get("name") != "stdout":
                data["application/vnd.jupyter.stderr"] = data["text/plain"]
        data[TURN] = self.place
        return {"output_type": "display_data", "data": data, "metadata": metadata}


def _work(parts: list[Prose | Step], *, is_open: bool) -> _Shown:
    steps = [part for part in parts if isinstance(part, Step)]
    rows = []
    for part in parts:
        if isinstance(part, Step):
            rows.append(_step(part, is_open=is_open and part is steps[-1]))
        elif part.kind == "user":
            rows.append(_line(f"You added: {part.text}", _NOTICE))
        elif part.kind == "reasoning" and steps:
            rows.append(_fold("Reasoning", _markdown(part.text)))
        else:
            rows.append(_markdown(part.text))
    return _fold(wording.work(steps), _joined(rows), is_open=is_open and bool(steps))


def _step(step: Step, *, is_open: bool) -> _Shown:
    errors = [output for output in step.outputs if output["output_type"] == "error"]
    title = wording.step_title(step)
    if step.status == "error":
        title += f" ✗ {errors[-1]['ename']}" if errors else " ✗"
    printed = _bounded("\n".join(map(_brief, step.outputs)), _STEP_LINES)
    body = [_code(step.code)] * (step.tool == "python") + [_code(printed)] * bool(printed)
    return _fold(title, _joined(body), is_open=is_open)


def _proposed(diff: str) -> _Shown:
    rows = (
        f'<span style="{_SIGNS[line[0]]}">{escape(line)}</span>'
        if line[0] in _SIGNS
        else escape(line)
        for line in shorten(diff, _DIFF_CHARACTERS).splitlines(keepends=True)
    )
    lines = _Shown(f'<pre style="white-space: pre-wrap">{"".join(rows)}</pre>', diff)
    return _fold("Proposed for your cells", lines, is_open=True)


def _brief(output: Json) -> str:
    if output["output_type"] == "error":
        text = f"{output['ename']}: {output['evalue']}"
    else:
        text = _text(output)
    return _COLOURS.sub("", _bounded(text, _STEP_LINES)).rstrip("\r\n")


def _text(output: Json) -> str:
    if output["output_type"] == "error":
        return "\n".join(output["traceback"]) or f"{output['ename']}: {output['evalue']}"
    return described(output["data"]) if "data" in output else str(output["text"])


def _bounded(text: str, most: int) -> str:
    lines = text.split("\n")
    if (more := len(lines) - most) > 2:
        lines[most // 2 : -(most // 2)] = [f"[... {more:,} lines left out ...]"]
    return shorten("\n".join(lines), most * _LINE_CHARACTERS)


def _fold(title: str, body: _Shown, *, is_open: bool = False) -> _Shown:
    summary = f'<summary style="{QUIET}; cursor: pointer">{literal(title)}</summary>'
    inside = f'<div style="margin: 4px 0 4px 16px">{body.html}</div>'
    return _Shown(
        f"<details{' open' * is_open}>{summary}{inside}</details>", f"{title}\n{body.plain}"
    )


def _joined(parts: list[_Shown]) -> _Shown:
    return _Shown("".join(p.html for p in parts), "\n".join(p.plain for p in parts))


@functools.lru_cache(64)
def _markdown(text: str) -> _Shown:
    return _Shown(f'<div style="margin-top: 6px">{markdown_html(text)}</div>', text)


def _code(text: str) -> _Shown:
    return _Shown(f'<pre style="margin: 4px 0; white-space: pre-wrap">{escape(text)}</pre>', text)


def _line(text: str, style: str = QUIET) -> _Shown:
    return _Shown(f'<div style="{style}">{literal(text)}</div>', text)


def literal(text: str) -> str:
    """MathJax must not read two prices, or a name, as maths."""
    return escape(text).replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")
