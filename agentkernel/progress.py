"""How events build up a turn. The host and the cell both keep a live view with this."""

import json

from agentkernel import events
from agentkernel.entries.base import Json
from agentkernel.turns import Prose, Step, Turn


def call_text(tool: str, input: Json) -> str:
    """What people are shown of a call."""
    code = input.get("code")
    if tool == "python" and isinstance(code, str):
        return code
    return json.dumps(input, ensure_ascii=False)


def advance(turn: Turn, event: events.AnyEvent) -> None:
    """Change `turn` in place. Events that add nothing to the view are ignored."""
    match event:
        case events.BlockStart():
            turn.activity = event.label
        case events.BlockEnd():
            turn.activity = ""
            if event.discarded:
                turn.parts = [part for part in turn.parts if part.block != event.block]
        case events.TextDelta():
            _extend(turn, Prose(kind="text", text=event.text, block=event.block))
        case events.ReasoningDelta():
            _extend(turn, Prose(kind="reasoning", text=event.text, block=event.block))
        case events.Notice():
            turn.parts.append(Prose(kind="notice", text=event.text))
        case events.Steered():
            turn.parts.append(Prose(kind="user", text=event.text))
        case events.ToolInputDelta():
            step = _step(turn, event.call_id, event.tool)
            step.code += event.text
            step.block = event.block
        case events.ApprovalRequest(approach=None) | events.ToolInputAvailable():
            step = _step(turn, event.call_id, event.tool)
            step.code = call_text(event.tool, event.input)
            step.status = "waiting" if isinstance(event, events.ApprovalRequest) else "running"
        case events.ToolOutputDelta():
            _step(turn, event.call_id).outputs[event.start :] = event.outputs
        case events.ToolOutputAvailable():
            step = _step(turn, event.call_id)
            step.outputs, step.seconds = list(event.outputs), event.seconds
            step.status = "error" if event.is_error else "ok"


def _extend(turn: Turn, more: Prose) -> None:
    last = turn.parts[-1] if turn.parts else None
    if isinstance(last, Prose) and (last.kind, last.block) == (more.kind, more.block):
        last.text += more.text
    else:
        turn.parts.append(more)


def _step(turn: Turn, call_id: str, tool: str = "") -> Step:
    for part in reversed(turn.parts):
        if isinstance(part, Step) and part.call_id == call_id:
            return part
    step = Step(call_id=call_id, tool=tool)
    turn.parts.append(step)
    return step
