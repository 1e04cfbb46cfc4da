"""Answers to approval requests, from a function or from a person."""

from collections.abc import Awaitable, Callable
from typing import Literal

from agentkernel.events import ApprovalRequest
from agentkernel.progress import call_text
from agentkernel.protocol import commands

# True allows a step, "always" allows the later ones too, and False or a reason denies it.
Decision = bool | Literal["always"] | str
Approver = Callable[[ApprovalRequest], Decision | Awaitable[Decision | None] | None]


def answer(call_id: str, decision: Decision | None) -> commands.Approve:
    if decision is None:
        return commands.Approve(call_id, "abstain")
    if isinstance(decision, str) and decision != "always":
        return commands.Approve(call_id, "deny", decision)
    if decision == "always":
        return commands.Approve(call_id, "always")
    return commands.Approve(call_id, "allow" if decision else "deny")


def asked(request: ApprovalRequest) -> str:
    who = f"{request.approach}: " if request.approach else ""
    outside = ", outside the sandbox and beyond undo" * request.tool.startswith("mcp__")
    return f"[{who}{request.tool}{outside}]\n{call_text(request.tool, request.input)}"


def ask_person(read: Callable[[str], str]) -> Decision | None:
    try:
        said = read("Run this step? [y]es, [a]lways, [n]o, or type a reason to deny it: ").strip()
    except EOFError:
        return None
    words: dict[str, Decision] = {"y": True, "yes": True, "a": "always", "n": False, "no": False}
    return "always" if said.lower() == "always" else words.get(said.lower(), said)
