"""A turn whose sender wants its answer as an object of a certain type."""

import json

from agentkernel.agent.interface import Check
from agentkernel.host.session.peer import UnansweredError
from agentkernel.host.turn.active import ActiveTurn
from agentkernel.models.interface import ModelFailure
from agentkernel.protocol.commands import Expected
from agentkernel.protocol.messages import CheckOutput


async def check_of(turn: ActiveTurn, expected: Expected) -> Check:
    """The model is told in a note. A tool of its own would cost the conversation its cache."""
    operation = turn.operation
    await turn.session.inform(
        "A program reads your answer to this prompt. When your work is done, reply with nothing "
        f"but JSON that fits this schema: {json.dumps(expected.schema, ensure_ascii=False)}"
    )

    async def check(answer: str) -> str:
        try:
            fault = await operation.ask(
                operation.starter.peer, CheckOutput(expected.id, answer), str
            )
        except UnansweredError as error:
            if operation.stop.is_set():
                return str(error)
            message = f"The answer could not be checked against output_type. {error}"
            raise ModelFailure("INVALID_OUTPUT", message) from None
        return turn.session.secrets.mask(fault)

    return check
