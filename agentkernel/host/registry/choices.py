"""What the user chose in the sidebar. It lasts as long as this process, but for a kept key."""

import asyncio
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from agentkernel.credentials import KEY_VARIABLES
from agentkernel.host.registry import kept_keys
from agentkernel.host.session.profile import Profile
from agentkernel.protocol.commands import Choose
from agentkernel.settings import Settings

_OF_THE_MODEL = {"provider", "model", "base_url"}


@dataclass(frozen=True)
class _Key:
    text: str = field(repr=False)
    source: Literal["memory", "keyring"]


class Choices:
    def __init__(self) -> None:
        self._settings: dict[Path, dict[str, str]] = {}
        # A key serves every notebook, but only for the provider and address that it was given for.
        self._keys: dict[str, _Key | None] = {}

    async def make(self, notebook: Path, choice: Choose, under: Profile) -> None:
        """A setting that cannot be used raises, and nothing changes."""
        merged = dict([*self._settings.get(notebook, {}).items(), *choice.settings.items()])
        chosen = {str(name): value for name, value in merged.items() if value}
        account = _account(under.settings.updated(chosen))
        self._settings[notebook] = chosen
        if key := choice.key.strip():
            self._keys[account] = _Key(key, "memory")
        elif choice.forget_key:
            self._keys[account] = None
        if key and choice.keep:
            await asyncio.to_thread(kept_keys.keep, account, key)
            self._keys[account] = _Key(key, "keyring")
        elif key or choice.forget_key:
            await asyncio.to_thread(kept_keys.drop, account)

    async def recall_key(self, settings: Settings) -> None:
        """The keyring is asked once, since each time may open a window to unlock it."""
        if (account := _account(settings)) not in self._keys:
            kept = await asyncio.to_thread(kept_keys.read, account)
            self._keys.setdefault(account, _Key(kept, "keyring") if kept else None)

    def key_source(self, profile: Profile) -> Literal["memory", "keyring"] | None:
        key = self._keys.get(_account(profile.settings))
        return key.source if key and profile.given_keys else None

    def laid_over(self, notebook: Path, profile: Profile) -> Profile:
        """For the sidebar's own commands."""
        return self._with(profile, self._settings.get(notebook, {}))

    def laid_under(self, notebook: Path, profile: Profile) -> Profile:
        """For a cell, whose kernel's own settings and key win. A model is never half of each."""
        own = set(profile.context.settings)
        own |= _OF_THE_MODEL if own & _OF_THE_MODEL else set()
        chosen = self._settings.get(notebook, {}).items()
        laid = self._with(profile, {name: value for name, value in chosen if name not in own})
        if _account(laid.settings) != _account(profile.settings):
            return laid
        keys, brought = laid.given_keys.items(), profile.context.credentials
        return replace(laid, given_keys={name: key for name, key in keys if name not in brought})

    def renamed(self, old: Path, new: Path) -> None:
        self._settings[new] = self._settings.pop(old, {})

    def _with(self, profile: Profile, chosen: dict[str, str]) -> Profile:
        settings = profile.settings.updated(chosen)
        key = self._keys.get(_account(settings))
        given = dict.fromkeys(KEY_VARIABLES[settings.provider], key.text) if key else {}
        return replace(profile, settings=settings, given_keys=given)


def _account(settings: Settings) -> str:
    return f"{settings.provider} {settings.base_url or ''}".strip()
