"""Every setting, defined once. Keywords, variables, `%config` and Jupyter config all read this."""

import difflib
import math
import os
import re
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from agentkernel.errors import InvalidInputError

BUILTIN_TOOLS = ("python", "memory", "notebook", "state", "explore")
_GB = 10**9
_UNITS = {"": 1, "b": 1} | {
    letter + suffix: base ** (power + 1)
    for power, letter in enumerate("kmgt")
    for suffix, base in (("", 1000), ("b", 1000), ("ib", 1024))
}


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("text")
    return value


def _path(value: Any) -> str:
    if not isinstance(value, str | os.PathLike):
        raise ValueError("a path")
    return os.path.abspath(os.path.expanduser(value))


def _number(value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if isinstance(value, bool) or not 0 <= number < math.inf:
        raise ValueError("a number that is not negative")
    return number


def _count(value: Any) -> int:
    if isinstance(value, bool) or not str(value).strip().isdecimal() or int(value) < 1:
        raise ValueError("a whole number from 1 up")
    return int(value)


def _size(value: Any) -> int:
    match = re.fullmatch(r"(\d+\.?\d*(?:e\+?\d{1,2})?) *([a-z]*)", str(value).strip().lower())
    if not match or match[2] not in _UNITS:
        raise ValueError('a number of bytes, or a size such as "2GB"')
    return int(float(match[1]) * _UNITS[match[2]])


def _flag(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "1", "yes", "on", "false", "0", "no", "off"):
        raise ValueError("true or false")
    return word in ("true", "1", "yes", "on")


def _one_of(*choices: str) -> Callable[[Any], str]:
    def parse(value: Any) -> str:
        word = str(value).strip().lower()
        if word not in choices:
            raise ValueError("one of " + ", ".join(choices))
        return word

    return parse


def _several(item: Callable[[Any], str]) -> Callable[[Any], tuple[str, ...]]:
    def parse(value: Any) -> tuple[str, ...]:
        if isinstance(value, str | os.PathLike):
            value = [part.strip() for part in str(value).split(",") if part.strip()]
        if not isinstance(value, list | tuple):
            raise ValueError("a list, or text with commas between the items")
        return tuple(item(part) for part in value)

    return parse


def _servers(value: Any) -> dict[str, Any]:
    from agentkernel.mcp_config import parse_servers  # Every kernel imports the settings.

    return parse_servers(value)


def _builtin_tools(value: Any) -> tuple[str, ...]:
    if isinstance(value, set | frozenset):
        value = list(value)
    try:
        chosen = () if value == "none" else _several(_one_of(*BUILTIN_TOOLS))(value)
    except ValueError:
        raise ValueError(f'a list from {", ".join(BUILTIN_TOOLS)}, or "none"') from None
    return tuple(name for name in BUILTIN_TOOLS if name in chosen)


def _user(value: Any) -> str:
    """An empty one is refused, as it would give a customer the memory of whoever runs this."""
    if not isinstance(value, str | int | uuid.UUID) or isinstance(value, bool) or value == "":
        raise ValueError("text that is not empty, a whole number or a UUID")
    return str(value)


def _setting(default: Any, parse: Callable[[Any], object], help: str, **more: Any) -> Any:
    return field(default=default, metadata={"parse": parse, "help": help}, **more)


@dataclass(frozen=True)
class Settings:
    """The settings in force for one client. `None` means that the value is worked out."""

    provider: str = _setting(
        "anthropic",
        _one_of("anthropic", "bedrock", "vertex", "foundry", "openai", "openai-chat"),
        "Who serves the model: anthropic, bedrock, vertex, foundry, openai or openai-chat.",
    )
    model: str = _setting("claude-opus-5-6", _text, "The model's id, as its provider spells it.")
    base_url: str | None = _setting(
        None, _text, "A server that speaks the provider's protocol, in place of the provider's own."
    )
    system: str | None = _setting(
        None, _text, "Your instructions, added to the system prompt. Stored with the session."
    )
    persona: str | None = _setting(
        None, _text, "Who the agent is, in place of the system prompt's data scientist."
    )
    builtin_tools: tuple[str, ...] = _setting(
        BUILTIN_TOOLS,
        _builtin_tools,
        "Which of python, memory, notebook, state and explore the model gets.",
    )
    mcp_servers: Mapping[str, Any] | None = _setting(
        None, _servers, "MCP servers whose tools the model gets, by name.", repr=False, hash=False
    )
    user: str | None = _setting(
        None, _user, "Whose memory and sessions these are. Two users never see each other's."
    )
    effort: str | None = _setting(
        None,
        _one_of("low", "medium", "high", "xhigh", "max"),
        "How hard the model thinks: low, medium, high, xhigh or max.",
    )
    max_output: int | None = _setting(
        None, _count, "Tokens in one reply, thinking included. By default from the model."
    )
    cache: str = _setting(
        "1h", _one_of("1h", "5m", "off"), "How long Claude caches a conversation: 1h, 5m or off."
    )
    model_timeout: float = _setting(
        300.0, _number, "Seconds for which the model's server may be silent. 0 is no limit."
    )
    max_steps: int = _setting(50, _count, "Tool calls in one turn.")
    max_cost: float | None = _setting(None, _number, "US dollars that one turn may cost.")
    step_timeout: float = _setting(1800.0, _number, "Seconds that one step may run. 0 is no limit.")
    context_limit: int | None = _setting(
        None, _count, "Tokens in one request. By default 200,000, or what the model takes."
    )
    compaction: str = _setting(
        "summary",
        _one_of("summary", "window"),
        "Near the context limit, replace older turns by a summary, or drop them (window).",
    )
    approval: str | None = _setting(
        None,
        _one_of("auto", "ask"),
        "Run steps unasked (auto) or ask first. By default ask only where no isolation exists.",
    )
    isolation: str = _setting(
        "auto",
        _one_of("auto", "bubblewrap", "landlock", "none"),
        "How the kernel is confined: auto, bubblewrap, landlock or none.",
    )
    network: bool = _setting(True, _flag, "Whether the kernel may use the network.")
    read_paths: tuple[str, ...] = _setting((), _several(_path), "More paths the kernel may read.")
    write_paths: tuple[str, ...] = _setting(
        (), _several(_path), "More paths the kernel may write. Undo does not reach them."
    )
    pass_env: tuple[str, ...] = _setting(
        (), _several(_text), "Environment variables to pass in. Their values are never stored."
    )
    git_history: bool = _setting(
        True, _flag, "Whether the kernel may read the project's git history, and use git."
    )
    trust_stored: bool = _setting(
        False, _flag, "Load variables that were saved elsewhere even without isolation."
    )
    notebook_access: bool = _setting(
        True,
        _flag,
        "Whether the model is told of the notebook and its project, and may copy variables.",
    )
    project_instructions: bool = _setting(
        True, _flag, "Whether the model is given the project's AGENTS.md, or else its CLAUDE.md."
    )
    memory_limit: int | None = _setting(
        None, _size, "Memory for the kernel and its children. By default 75% of the machine's."
    )
    disk_limit: int = _setting(10 * _GB, _size, "Size of the session's working folders.")
    checkpoint_limit: int = _setting(32 * _GB, _size, "The largest variable that is saved.")
    history_limit: int = _setting(
        20 * _GB, _size, "Size of a session's checkpoints past which gc drops the oldest."
    )
    pause_after: float = _setting(300.0, _number, "Idle seconds until the kernel is stopped.")
    pause_live_after: float = _setting(
        3600.0, _number, "The same, while a pause would lose anything."
    )
    expire_after: float = _setting(30 * 86400.0, _number, "Idle seconds until a session expires.")
    memory_retention: float | None = _setting(
        None, _number, "Seconds for which a memory is kept. By default until it is forgotten."
    )
    max_kernels: int = _setting(
        24, _count, "Live kernels in one host. Past it the least recently used is paused."
    )
    warm_spare: bool = _setting(
        True, _flag, "Whether a long-lived host keeps a kernel and the SDK ready."
    )
    notebook: str | None = _setting(None, _path, "The notebook that the magics belong to.")
    storage_dir: str | None = _setting(
        None, _path, "Where sessions are stored. By default `.agentkernel` beside the notebook."
    )
    memory_dir: str | None = _setting(
        None, _path, "Where memory is stored. By default in Jupyter's data folder."
    )
    gateway_url: str | None = _setting(None, _text, "A kernel gateway that runs the kernel.")
    send_files: tuple[str, ...] = _setting(
        (), _several(_text), "Project files for a remote kernel, as patterns from the notebook."
    )

    @property
    def has_kernel(self) -> bool:
        """Whether the model can run code."""
        return "python" in self.builtin_tools

    @property
    def works_in_project(self) -> bool:
        """An agent with no tool for the project, such as a service's, is told nothing of it."""
        return self.has_kernel or "notebook" in self.builtin_tools

    @property
    def sees_project(self) -> bool:
        return self.notebook_access and self.works_in_project

    def updated(self, given: Mapping[str, Any]) -> "Settings":
        return replace(self, **laid_over(vars(self), parse_settings(given)))


# An address that ends in /v1 is none of Anthropic's, so it was given for the provider that follows.
# Without it, a conversation that was meant for a local server would go to OpenAI.
_SAME_SERVER = {("anthropic", "openai"), ("anthropic", "openai-chat"), ("openai", "openai-chat")}
FIELDS = {setting.name: setting for setting in fields(Settings)}


def parse_settings(given: Mapping[str, Any]) -> dict[str, Any]:
    """Check and convert settings as a user wrote them. A value of `None` counts as not given."""
    parsed = {}
    for name, value in given.items():
        if name not in FIELDS:
            near = difflib.get_close_matches(name, FIELDS, n=1)
            fix = f"Did you mean {near[0]!r}?" if near else f"Choose from: {', '.join(FIELDS)}."
            raise InvalidInputError(f"There is no setting {name!r}. {fix}")
        if value is not None:
            try:
                parsed[name] = FIELDS[name].metadata["parse"](value)
            except InvalidInputError:  # It has its own words, which quote no credential.
                raise
            except ValueError as wanted:
                message = f"The setting {name} must be {wanted}, not {value!r}."
                raise InvalidInputError(message) from None
    return parsed


def laid_over(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> dict[str, Any]:
    """Both, where `upper` wins. An address is for one provider: another's key must not go there."""
    old = lower.get("provider", Settings.provider)
    new, url = upper.get("provider", old), lower.get("base_url") or ""
    stays = old == new or ((old, new) in _SAME_SERVER and url.rstrip("/").endswith("/v1"))
    return {**lower, **({"base_url": ""} if url and not stays else {}), **upper}


def environment_settings(environ: Mapping[str, str] = os.environ) -> dict[str, Any]:
    """The settings that `AGENTKERNEL_<NAME>` variables give."""
    return parse_settings(
        {name: environ.get(f"AGENTKERNEL_{name.upper()}") or None for name in FIELDS}
    )
