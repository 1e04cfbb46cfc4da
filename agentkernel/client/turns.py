"""Starting a turn: sending its values, and answering its approval requests."""

from collections.abc import Callable, Generator, Mapping
from contextlib import ExitStack, closing, suppress
from typing import Any, Literal

import msgspec

from agentkernel.client import values
from agentkernel.client.attachment import Attachment
from agentkernel.errors import NotFoundError
from agentkernel.events import AnyEvent, ApprovalRequest
from agentkernel.protocol import commands
from agentkernel.turns import Turn

# True allows a step, "always" allows the later ones too, and False or a reason denies it.
Decision = bool | Literal["always"] | str
Approver = Callable[[ApprovalRequest], Decision | None]


def turn_events(
    attachment: Attachment,
    run: commands.Run,
    inputs: Mapping[str, Any],
    approver: Approver | None,
    tick: Callable[[], None] | None = None,
) -> Generator[AnyEvent, None, Turn]:
    """A request that neither the consumer nor `approver` answers is left to other clients."""
    with ExitStack() as cleanup:
        parcels = {name: cleanup.enter_context(attachment.parcel()) for name in inputs}
        for name, parcel in parcels.items():
            values.pack(name, inputs[name], parcel)
        run = msgspec.structs.replace(run, inputs={n: p.name for n, p in parcels.items()})
        exchange = cleanup.enter_context(closing(attachment.exchange(run, tick)))
        while True:
            try:
                event = next(exchange)
            except StopIteration as done:
                turn: Turn = done.value
                return turn
            yield event
            if isinstance(event, ApprovalRequest):
                with suppress(NotFoundError):  # Someone else was quicker.
                    attachment.call(answer(event.call_id, approver(event) if approver else None))


def answer(call_id: str, decision: Decision | None) -> commands.Approve:
    if decision is None:
        return commands.Approve(call_id, "abstain")
    if isinstance(decision, str) and decision != "always":
        return commands.Approve(call_id, "deny", decision)
    if decision == "always":
        return commands.Approve(call_id, "always")
    return commands.Approve(call_id, "allow" if decision else "deny")


def ask_person(read: Callable[[str], str]) -> Decision | None:
    try:
        said = read("Run this step? [y]es, [a]lways, [n]o, or type a reason to deny it: ").strip()
    except EOFError:
        return None
    words: dict[str, Decision] = {"y": True, "yes": True, "a": "always", "n": False, "no": False}
    return "always" if said.lower() == "always" else words.get(said.lower(), said)
