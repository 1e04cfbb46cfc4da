"""Which of a server's tools a model can be offered, and under what names."""

import hashlib
import json
import re

from agentkernel.agent.tools import fault_of
from agentkernel.entries.base import Json
from agentkernel.masking import Secrets, excerpt

MOST_TOOLS = 200
# OpenAI's limit, which is the lowest.
_LONGEST_NAME = 64
_LONGEST_DESCRIPTION = 4000
_LONGEST_SCHEMA = 40_000


def model_name(server: str, tool: str) -> str:
    """A name that had to change ends in a digest, so that no two become one."""
    name = f"mcp__{server}__{tool}"
    plain = re.sub(r"[^a-zA-Z0-9_-]", "_", name)
    if plain == name and len(name) <= _LONGEST_NAME and "__" not in f"{server}_":
        return name
    digest = hashlib.sha256(json.dumps([server, tool]).encode()).hexdigest()[:8]
    return f"{plain[: _LONGEST_NAME - 9]}_{digest}"


def usable(server: str, listed: list[Json], secrets: Secrets) -> tuple[dict[str, Json], list[str]]:
    """Definitions by the server's own names, and a sentence on each that is left out. It blocks."""
    offered, problems = {}, []
    if len(listed) > MOST_TOOLS:
        problems.append(f"Only the first {MOST_TOOLS} of its {len(listed):,} tools are offered.")
    # A server may list them in any order, and another order would cost the model its cache.
    for tool in sorted(listed[:MOST_TOOLS], key=lambda each: each["name"]):
        schema = {key: value for key, value in tool["input_schema"].items() if key != "$schema"}
        definition: Json = {
            "name": model_name(server, tool["name"]),
            "description": excerpt(tool["description"], _LONGEST_DESCRIPTION, secrets),
            "input_schema": secrets.mask(schema),
        }
        if fault := fault_of(definition) or _fault_of_schema(definition["input_schema"]):
            problems.append(left_out(tool["name"], fault, secrets))
        else:
            offered[tool["name"]] = definition
    return offered, problems


def left_out(tool: str, why: str, secrets: Secrets) -> str:
    return f"Its tool {excerpt(tool, 80, secrets)} is left out. {excerpt(why, 500, secrets)}"


def _fault_of_schema(schema: Json) -> str | None:
    from jsonschema import Draft202012Validator, SchemaError

    try:
        if len(json.dumps(schema, allow_nan=False)) > _LONGEST_SCHEMA:
            return f"Its schema has more than {_LONGEST_SCHEMA:,} characters."
        # Patterns are ECMAScript's, which Python cannot judge.
        Draft202012Validator.check_schema(schema, format_checker=None)
    except SchemaError as error:
        return f"Its input is not a valid JSON schema, at {error.json_path}."
    except (ValueError, RecursionError):
        return "Its schema is not plain JSON."
    return None
