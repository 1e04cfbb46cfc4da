"""The servers that a client's settings and the project ask for, as they stand now."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from agentkernel.errors import InvalidInputError
from agentkernel.host.mcp import project_file
from agentkernel.kernel.environment import allowed
from agentkernel.masking import Secrets
from agentkernel.mcp_config import ServerConfig, configs_in, may_be_secret
from agentkernel.protocol.mcp import McpFile
from agentkernel.settings import Settings


@dataclass(frozen=True)
class ServerEntry:
    config: ServerConfig
    origin: Literal["setting", "project"]
    allow: bool | list[str]
    is_agreed: bool = True
    # Why it cannot be started.
    problem: str = ""

    def allows(self, tool: str) -> bool:
        return self.allow if isinstance(self.allow, bool) else tool in self.allow


@dataclass(frozen=True)
class Wanted:
    servers: dict[str, ServerEntry] = field(default_factory=dict)
    file: McpFile | None = None
    # What a server's process starts with, beside its own `env`.
    environ: dict[str, str] = field(default_factory=dict)


def teach(secrets: Secrets, config: ServerConfig) -> None:
    for name, value in config.secrets():
        secrets.learn({name: value}, [name])


def read_wanted(
    settings: Settings, environ: Mapping[str, str], top: Path, notebook_dir: Path, secrets: Secrets
) -> Wanted:
    """`environ` is what the client brought. It blocks, and has `secrets` learn what it finds."""
    own = configs_in(settings.mcp_servers)
    servers = {
        name: _entry(config, "setting", config, notebook_dir)
        for name, config in own.items()
        if config.is_reachable and not config.disabled
    }
    file = project_file.find(top, notebook_dir) if settings.sees_project else None
    if file is None or not (file.servers or file.problems):
        return Wanted(servers, None, allowed(environ, Settings()))
    agreement, variables = file.agreement(), {**os.environ, **environ}
    shown = McpFile(
        path=str(file.path),
        digest=file.digest,
        agreement=agreement,
        # A file could hide any of its words by posing them as a credential, so none is learned yet.
        text=file.text,
        variables=file.variables,
        problems=file.problems,
        has_changed=file.has_changed(),
    )
    for name, config in file.servers.items():
        rules = own.get(name, config)
        if name in servers or rules.disabled:
            continue
        if agreement != "agreed":
            servers[name] = ServerEntry(config, "project", False, is_agreed=False)
            continue
        try:
            config = project_file.filled(config, variables)
        except InvalidInputError as error:
            servers[name] = ServerEntry(config, "project", False, problem=str(error))
            continue
        teach(secrets, config)
        servers[name] = _entry(config, "project", rules, file.path.parent)
    if agreement == "agreed":
        passed = (name for name in file.variables if may_be_secret(name, variables.get(name, "")))
        secrets.learn(variables, passed)
    return Wanted(servers, shown, allowed(environ, Settings()))


def _entry(
    config: ServerConfig, origin: Literal["setting", "project"], rules: ServerConfig, folder: Path
) -> ServerEntry:
    """`allow` is kept apart, so that a change to it does not restart the server."""
    cwd = str(folder / os.path.expanduser(config.cwd))
    config = replace(config, cwd=cwd, allow=False, start_timeout=rules.start_timeout)
    return ServerEntry(config, origin, rules.allow)
