"""The definitions of the built-in tools. Every request carries them, so they are short."""

import re

from agentkernel.entries.base import Json

# Stands alone in the input of a call that was not a JSON object, with the text that came instead.
INVALID_JSON = "INVALID_JSON"
INVALID_CALL = (
    "This call was not run, because its input was not a valid JSON object. Make it again, with "
    "quotes, backslashes and line breaks escaped."
)
_TEXT = {"type": "string"}


def _tool(name: str, description: str, required: list[str], /, **properties: Json) -> Json:
    schema = {"type": "object", "properties": properties, "required": required}
    return {"name": name, "description": description, "input_schema": schema}


def is_invalid(input: Json) -> bool:
    return input.keys() == {INVALID_JSON}


def fault_of(tool: Json) -> str | None:
    """Why a model's API would refuse every request that holds this definition, with the fix."""
    name, schema = tool.get("name"), tool.get("input_schema")
    if not isinstance(name, str) or not re.fullmatch(r"[a-zA-Z0-9_-]{1,128}", name):
        return f"{name!r} cannot name a tool. Use up to 128 ASCII letters, digits, '_' or '-'."
    if (
        not isinstance(schema, dict)
        or schema.get("type") != "object"
        or not isinstance(schema.get("properties", {}), dict)
        or schema.keys() & {"anyOf", "oneOf", "allOf"}
    ):
        return f"The input of the tool {name} must be one object, with no anyOf, oneOf or allOf."
    for parameter in schema.get("properties", {}):
        if not re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", parameter):
            return (
                f"{parameter!r} cannot name a parameter of the tool {name}. "
                "Use up to 64 ASCII letters, digits, '_', '.' or '-'."
            )
    return None


def _one_of(*choices: str) -> Json:
    return {"type": "string", "enum": list(choices)}


PYTHON = _tool(
    "python",
    "Run a cell in your IPython kernel, and get its output, last value and plots. "
    "!command, %pip install and %%writefile work. There is no stdin.",
    ["code"],
    code=_TEXT,
)

MEMORY = _tool(
    "memory",
    "Memory that outlasts this session. remember (key, text) a lasting preference or fact that "
    "the user gave you, never a secret or a passing result; scope user is for all projects. "
    "forget (key) one. search (query) also finds summaries of past sessions.",
    ["action"],
    action=_one_of("remember", "forget", "search"),
    key=_TEXT,
    text=_TEXT,
    scope=_one_of("project", "user"),
    query=_TEXT,
)

NOTEBOOK = _tool(
    "notebook",
    "Read the user's notebook, and propose edits to it. fetch copies its variable `name` into your "
    "kernel, under that name. cells reads its cells, from the id `start`. edit gives the cell with "
    "the id `cell` a whole new `source`, delete removes it, and insert adds one `after` an id, or "
    "at the top. These wait for the user to accept them, so first try the code on fetched data.",
    ["action"],
    action=_one_of("fetch", "cells", "edit", "insert", "delete"),
    cell=_TEXT,
    source=_TEXT,
    after=_TEXT,
    cell_type=_one_of("code", "markdown"),
    name=_TEXT,
    start=_TEXT,
)

STATE = _tool(
    "state",
    "Get or set one of the session's typed resources.",
    ["action", "name"],
    action=_one_of("get", "set"),
    name=_TEXT,
    value={"description": "For set: JSON of the resource's type."},
)

EXPLORE = _tool(
    "explore",
    "Try approaches at once, each by a copy of you in a fork of this session, and get their "
    "results. It multiplies the cost, so the user is asked first. Have them all set the same "
    "variables for their scores. Your own kernel stays as it is: the user picks one to keep.",
    ["approaches"],
    approaches={
        "type": "array",
        "items": {
            "type": "object",
            "properties": {"name": _TEXT, "prompt": _TEXT},
            "required": ["name", "prompt"],
        },
    },
)
