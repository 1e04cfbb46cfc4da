"""How to reach an MCP server, as the setting `mcp_servers` and a `.mcp.json` say it."""

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl, unquote, urlsplit

import msgspec
from msgspec import Meta, Struct

from agentkernel.errors import InvalidInputError
from agentkernel.masking import excerpt

MOST_SERVERS = 32
_SHAPE = 'Give {"command", "args", "env"} or {"url", "headers"}.'
_NO_SECRET = re.compile(r"(?i)accept.*|content-type|user-agent|\w*path|lang|lc_\w+|tz")
_SECRET_NAME = re.compile(r"(?i)token|key|secret|pass|auth|cred|cookie|session|sig|header")
# Such as "production" or "acme/widgets". To mask these would garble prompts and outputs.
_WORDS = re.compile(
    r"([A-Z]?[a-z]{1,14}|[A-Z]{1,14})([ ,./_-]+([A-Z]?[a-z]{1,14}|[A-Z]{1,14})){0,2}"
)


class ServerConfig(Struct, frozen=True, kw_only=True, omit_defaults=True):
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    type: Literal["stdio", "http", "streamable-http", "sse"] | None = None
    # The tools that run unasked: all, or those named.
    allow: bool | list[str] = False
    # Seconds for which a turn waits for the server to start.
    start_timeout: Annotated[float, Meta(ge=0, le=3600)] = 15.0
    disabled: bool = False

    def __repr__(self) -> str:
        return "ServerConfig(…)"

    @property
    def is_reachable(self) -> bool:
        """Else it only says what is allowed of the project's server of that name."""
        return bool(self.command or self.url)

    @property
    def target(self) -> str:
        """The command line or the address. Mask it before it is shown."""
        return self.url or shlex.join([self.command, *self.args])

    @property
    def is_agentkernel(self) -> bool:
        """A project lists `agentkernel mcp` for other agents. Ours has that kernel already."""
        return bool(re.search(r"(^|[ /])agentkernel(\.exe)?'? mcp ", self.target))

    def secrets(self) -> Iterator[tuple[str, str]]:
        """Each value that may be a credential, with the name that replaces it."""
        for name, value in (*self.env.items(), *self.headers.items()):
            if may_be_secret(name, value):
                yield name, value
                if scheme := re.fullmatch(r"[A-Za-z]+ +(\S+)", value.strip()):
                    yield name, scheme[1]
        for before, argument in zip(["", *self.args], self.args, strict=False):
            flag, _, value = (
                argument.partition("=") if argument[:1] == "-" else (before, "", argument)
            )
            if flag[:1] == "-" and _SECRET_NAME.search(flag) and may_be_secret(flag, value):
                yield flag.lstrip("-"), value.rpartition(" ")[2]
        for text in (self.url, *self.args, *self.env.values()):
            yield from _in_address(text)


def may_be_secret(name: str, value: str) -> bool:
    if not value or _NO_SECRET.fullmatch(name) or (os.path.isabs(value) and os.path.exists(value)):
        return False
    return bool(_SECRET_NAME.search(name)) or not _WORDS.fullmatch(value)


def read_server(name: object, given: object, *, strict: bool) -> ServerConfig:
    """A `strict` reading refuses unknown keys, of which other programs' files have many."""
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w .@/-]{0,63}", name):
        raise InvalidInputError(
            f"{excerpt(repr(name), 80)} cannot name an MCP server. Use up to 64 letters, digits, "
            "'_', '-' or '.'."
        )
    try:
        plain = msgspec.to_builtins(given, enc_hook=_path_as_text)
        config = msgspec.json.decode(msgspec.json.encode(plain), type=ServerConfig)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInputError(
            f"The MCP server {name} cannot be read: {error}. {_SHAPE}"
        ) from None
    known = ServerConfig.__struct_fields__
    if strict and (unknown := [key for key in plain if key not in known]):
        raise InvalidInputError(
            f"The MCP server {name} has the unknown key {excerpt(repr(unknown[0]), 40)}. "
            f"Choose from: {', '.join(known)}."
        )
    only_rules = strict and plain and plain.keys() <= {"allow", "disabled", "start_timeout"}
    if bool(config.command) == bool(config.url) and not only_rules:
        raise InvalidInputError(f"The MCP server {name} needs a command or a url. {_SHAPE}")
    if config.url and not re.match(r"(?i)https?://|\$\{", config.url):
        raise InvalidInputError(f"The url of the MCP server {name} must start with http(s)://.")
    return config


def parse_servers(given: Any) -> dict[str, Any]:
    """The setting as plain JSON. No error quotes a value, since any may be a credential."""
    if isinstance(given, str):
        try:
            given = json.loads(given.removeprefix("\ufeff"))
        except (ValueError, RecursionError):
            given = None
    if isinstance(given, Mapping) and given.keys() == {"mcpServers"}:
        given = given["mcpServers"]
    if not isinstance(given, Mapping) or len(given) > MOST_SERVERS:
        raise InvalidInputError(
            f"The setting mcp_servers must be a dictionary of up to {MOST_SERVERS} servers by "
            'name, or its JSON, such as {"time": {"command": "uvx", "args": ["mcp-server-time"]}}.'
        )
    configs = {name: read_server(name, each, strict=True) for name, each in given.items()}
    return {name: msgspec.to_builtins(each) or {"allow": False} for name, each in configs.items()}


def configs_in(setting: Mapping[str, Any] | None) -> dict[str, ServerConfig]:
    return msgspec.convert(setting or {}, dict[str, ServerConfig])


def _path_as_text(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a {type(value).__name__} is not JSON")


def _in_address(text: str) -> Iterator[tuple[str, str]]:
    try:
        address = urlsplit(text) if "://" in text else None
    except ValueError:
        return
    if address:
        for secret in filter(None, [address.password or address.username]):
            yield from (("password", secret), ("password", unquote(secret)))
        written = (pair.partition("=")[::2] for pair in address.query.split("&"))
        pairs = (*written, *parse_qsl(address.query))
        yield from ((name, value) for name, value in pairs if may_be_secret(name, value))
