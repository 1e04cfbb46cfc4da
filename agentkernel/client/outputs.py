"""`output_type`: its schema for the model, and the check of the model's answer."""

import json
import re
import secrets
from typing import Any

from agentkernel.client.tools import explain
from agentkernel.errors import InvalidInputError
from agentkernel.protocol.commands import Expected
from agentkernel.turns import Turn

_FENCED = re.compile(r"^```[\w ]*\n(.*?)^```", re.DOTALL | re.MULTILINE)
_BRACKETED = re.compile(r"\A[^\[{]*+([\[{].*[\]}])", re.DOTALL)


class Output:
    def __init__(self, kind: Any) -> None:
        import pydantic

        try:
            if isinstance(kind, str | dict):
                raise TypeError("it is no type")
            self._adapter = pydantic.TypeAdapter[Any](kind)
            self.expected = Expected(secrets.token_hex(8), self._adapter.json_schema())
        except (TypeError, NameError, pydantic.PydanticUserError) as error:
            raise InvalidInputError(
                f"This output_type cannot be used: {str(error).splitlines()[0].split('. ')[0]}. "
                "Give a pydantic model, a dataclass, or a type such as list[int]."
            ) from None
        self._value: Any = None

    def fault_of(self, answer: str) -> str:
        """Empty if it fits. Models put JSON in a code block or a sentence, and leave text bare."""
        import pydantic

        meant = [answer, *_FENCED.findall(answer)][-1]
        faults = []
        for text in (meant, *_BRACKETED.findall(meant), json.dumps(answer.strip())):
            try:
                self._value = self._adapter.validate_json(text)
            except pydantic.ValidationError as error:
                faults.append(error)
            else:
                return ""
        is_json = (each for each in faults[:-1] if each.errors()[0]["type"] != "json_invalid")
        return explain(next(is_json, faults[0]))

    def put_in(self, turn: Turn) -> None:
        if turn.status == "ok":
            turn.output = self._value
