"""The definitions of the built-in tools. Every request carries them, so they are short."""

from agentkernel.entries.base import Json

_TEXT = {"type": "string"}


def _tool(name: str, description: str, required: list[str], /, **properties: Json) -> Json:
    schema = {"type": "object", "properties": properties, "required": required}
    return {"name": name, "description": description, "input_schema": schema}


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
    "Read the user's notebook. fetch copies its variable `name` into your kernel, under that "
    "name. cells reads its cells, from index `start`.",
    ["action"],
    action=_one_of("fetch", "cells"),
    name=_TEXT,
    start={"type": "integer"},
)

STATE = _tool(
    "state",
    "Get or set one of the session's typed resources.",
    ["action", "name"],
    action=_one_of("get", "set"),
    name=_TEXT,
    value={"description": "For set: JSON of the resource's type."},
)
