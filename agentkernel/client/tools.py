"""`@tool`: a typed, documented function that the model can call."""

import base64
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, overload

from agentkernel.client.attached import as_image
from agentkernel.errors import InvalidInputError
from agentkernel.protocol.messages import Illustrated

F = TypeVar("F", bound=Callable[..., Any])
_MARK = "__agentkernel_tool__"


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(*, name: str | None = None, description: str | None = None) -> Callable[[F], F]: ...
def tool(
    function: F | None = None, /, *, name: str | None = None, description: str | None = None
) -> F | Callable[[F], F]:
    """Mark a function or a method, sync or async, as a tool. It stays an ordinary function.

    The model sees its name, its docstring and its parameters' types. A parameter named `agent`
    is hidden from the model, and receives the session's `state`, `memory` and `scratch`.
    """

    def mark(function: F) -> F:
        setattr(function, _MARK, (name, description))
        return function

    return mark if function is None else mark(function)


class OfferedTool:
    """A function's definition for the model, and the check of the model's arguments."""

    def __init__(self, function: Callable[..., Any]) -> None:
        import docstring_parser
        import pydantic

        if not callable(function):
            raise InvalidInputError(f"A tool must be a function, not {type(function).__name__}.")
        self._function = function
        name, description = getattr(function, _MARK, (None, None))
        self.name: str = name or str(getattr(function, "__name__", type(function).__name__))
        doc = docstring_parser.parse(inspect.getdoc(function) or "")
        explained = {parameter.arg_name: parameter.description for parameter in doc.params}
        self._parameters = dict(inspect.signature(function).parameters)
        self._takes_agent = self._parameters.pop("agent", None) is not None
        try:
            # Fields go by alias, since a parameter may be named like an attribute of a model.
            fields: dict[str, Any] = {
                f"p{index}": _field(function, parameter, explained.get(parameter.name))
                for index, parameter in enumerate(self._parameters.values())
            }
            config = pydantic.ConfigDict(extra="forbid")
            self._arguments = pydantic.create_model(self.name, __config__=config, **fields)
            schema = self._arguments.model_json_schema()
        except (TypeError, NameError, pydantic.PydanticUserError) as error:
            raise InvalidInputError(
                f"{self.name} cannot be a tool: {str(error).splitlines()[0].split('. ')[0]}. "
                "Give each parameter a name, and a type that JSON can hold."
            ) from None
        description = description or (doc.description or "").strip() or self.name
        self.definition = {"name": self.name, "description": description, "input_schema": schema}

    def invoke(self, input: dict[str, Any], agent: object) -> Any:
        import pydantic

        try:
            checked = self._arguments.model_validate(input)
        except pydantic.ValidationError as error:
            raise InvalidInputError(f"Bad arguments for {self.name}: {explain(error)}") from None
        arguments = {name: getattr(checked, f"p{at}") for at, name in enumerate(self._parameters)}
        return self._function(**arguments, **({"agent": agent} if self._takes_agent else {}))


def as_answer(result: Any) -> str | Illustrated:
    """What a tool returned, for the model. It may be an image, or a list with images in it."""
    import pydantic_core

    parts = result if isinstance(result, list | tuple) else [result]
    pictured = [(part, as_image(part)) for part in parts]
    if images := [base64.b64encode(image.data).decode() for _, image in pictured if image]:
        said = (str(as_answer(part)) for part, image in pictured if not image)
        return Illustrated("\n".join(said), images)
    result = pydantic_core.to_jsonable_python(result, fallback=str, bytes_mode="base64")
    if isinstance(result, str):
        return result.encode(errors="replace").decode()
    return pydantic_core.to_json(result).decode()


def _field(function: Callable[..., Any], parameter: inspect.Parameter, meaning: str | None) -> Any:
    import pydantic

    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        raise TypeError(f"{parameter} cannot be passed by name")
    details: dict[str, Any] = {"alias": parameter.name}
    if parameter.default is not parameter.empty:
        details["default"] = parameter.default
    if meaning:
        details["description"] = meaning
    return annotation(function, parameter), pydantic.Field(**details)


def annotation(function: Callable[..., Any], parameter: inspect.Parameter) -> Any:
    """One parameter's type. The others', such as that of `agent`, need not be importable."""
    if parameter.annotation is parameter.empty:
        return Any
    if isinstance(parameter.annotation, str):
        return eval(parameter.annotation, getattr(inspect.unwrap(function), "__globals__", {}))
    return parameter.annotation


def explain(error: Any) -> str:
    """A pydantic `ValidationError` in one line."""
    places = ((".".join(map(str, each["loc"])), each["msg"]) for each in error.errors())
    return "; ".join(f"{place}: {what}" if place else what for place, what in places)
