"""A project's `.mcp.json`, and whether the user has agreed to what it says now.

It is read from the user's own folder, never from the agent's copy. The agreement is kept with the
user, so that no clone brings one along. All of this blocks.
"""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from agentkernel.errors import InvalidInputError
from agentkernel.mcp_config import MOST_SERVERS, ServerConfig, read_server
from agentkernel.protocol.mcp import Agreement
from agentkernel.store import durable
from agentkernel.store.catalog import user_folder

NAME = ".mcp.json"
_MOST_BYTES = 100_000
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


@dataclass(frozen=True)
class ProjectFile:
    path: Path
    # As written, with their `${NAME}`s.
    servers: dict[str, ServerConfig] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        """All that decides what runs, and nothing of the file's layout or encoding."""
        return json.dumps(msgspec.to_builtins(self.servers), indent=2, sort_keys=True)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()[:20]

    @property
    def variables(self) -> list[str]:
        return sorted({match[1] for match in _VARIABLE.finditer(self.text)})

    def agreement(self) -> Agreement:
        digest, agreed = self._decision()
        return "waiting" if digest != self.digest else "agreed" if agreed else "declined"

    def has_changed(self) -> bool:
        """Since the user agreed to it."""
        digest, agreed = self._decision()
        return agreed and digest != self.digest

    def decide(self, agree: bool) -> None:
        with durable.storing(self._record.parent, "Make room or grant access there."):
            durable.make_folder(self._record.parent)
            durable.write_file(self._record, msgspec.json.encode([self.digest, agree]))

    def _decision(self) -> tuple[str, bool]:
        with suppress(OSError, ValueError):
            return msgspec.json.decode(self._record.read_bytes(), type=tuple[str, bool])
        return "", False

    @property
    def _record(self) -> Path:
        return user_folder() / "mcp" / hashlib.sha256(os.fsencode(self.path)).hexdigest()[:32]


def find(top: Path, notebook_dir: Path) -> ProjectFile | None:
    """The nearest, from the notebook's folder up to the project's top."""
    way = (each for each in (notebook_dir, *notebook_dir.parents) if each.is_relative_to(top))
    return next((_read(each / NAME) for each in way if os.path.isfile(each / NAME)), None)


def filled(config: ServerConfig, environ: Mapping[str, str]) -> ServerConfig:
    """With each `${NAME}` and `${NAME:-default}` replaced."""

    def value(match: re.Match[str]) -> str:
        if (found := environ.get(match[1]) or match[2]) is None:
            raise InvalidInputError(
                f"It needs the variable {match[1]}. Set that where Jupyter or your program starts."
            )
        return found

    def fill(part: Any) -> Any:
        if isinstance(part, dict):
            return {name: fill(each) for name, each in part.items()}
        if isinstance(part, list):
            return list(map(fill, part))
        return _VARIABLE.sub(value, part) if isinstance(part, str) else part

    return msgspec.convert(fill(msgspec.to_builtins(config)), ServerConfig)


def _read(path: Path) -> ProjectFile:
    try:
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
        if len(data) > _MOST_BYTES:
            raise ValueError(f"it has more than {_MOST_BYTES:,} bytes")
        content = json.loads(data)
        listed = content.get("mcpServers") if isinstance(content, dict) else None
        if not isinstance(listed, dict) or len(listed) > MOST_SERVERS:
            raise ValueError(f'it must hold "mcpServers", with up to {MOST_SERVERS} by name')
    except (OSError, ValueError, RecursionError) as error:
        cause = getattr(error, "strerror", None) or error
        return ProjectFile(path, problems=[f"{path} cannot be used: {cause}. Correct it."])
    found = ProjectFile(path)
    for name, given in listed.items():
        try:
            config = read_server(name, given, strict=False)
        except InvalidInputError as error:
            found.problems.append(f"In {path}: {error}")
            continue
        if not (config.disabled or config.is_agentkernel):
            # Only the user's own setting can let a tool run unasked.
            found.servers[name] = msgspec.structs.replace(config, allow=False)
    return found
