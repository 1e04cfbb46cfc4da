"""An SDK's client, shared by all sessions that reach a provider in the same way."""

import asyncio
import importlib
import importlib.util
import sys
import threading
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from agentkernel.credentials import secrets_in
from agentkernel.errors import DISTRIBUTION
from agentkernel.masking import Secrets
from agentkernel.models import network
from agentkernel.models.access import Access, sendable_in_header
from agentkernel.models.interface import ModelFailure
from agentkernel.models.prices import Listing
from agentkernel.models.provider import Client, Provider


@dataclass
class Connection:
    provider: Provider
    access: Access
    sdk: ModuleType
    client: Client
    # What the client sends with each request, and a server may quote in an error.
    secrets: Secrets
    # By model: fields of `Traits` that the server described, and those that its refusals taught.
    described: dict[str, dict[str, Any]] = field(default_factory=dict)
    learned: dict[str, dict[str, Any]] = field(default_factory=dict)
    listings: dict[str, Listing | None] = field(default_factory=dict)
    has_answered: bool = False
    # Set when its credentials were refused. The next turn reads them again from their files.
    is_stale: bool = False

    @property
    def url(self) -> str:
        return str(self.client.sdk.base_url).rstrip("/")

    @property
    def sdk_errors(self) -> type[Exception]:
        return _base_error(self.sdk)

    async def renew(self) -> None:
        if self.client.renew:
            for secret in await asyncio.to_thread(self.client.renew):
                self.secrets.learn({"the key": secret}, ["the key"])


# A client's sockets belong to one event loop.
_connections: dict[tuple[asyncio.AbstractEventLoop, str, Access], Connection] = {}
# Another session's turn may still be using one of these.
_replaced: list[tuple[asyncio.AbstractEventLoop, Connection]] = []
_importing = threading.Lock()


async def connect(provider: Provider, access: Access) -> Connection:
    key = (asyncio.get_running_loop(), provider.name, access)
    if key in _connections and _connections[key].is_stale:
        _replaced.append((key[0], _connections.pop(key)))
    if key not in _connections:
        _connections.setdefault(key, await asyncio.to_thread(_open, provider, access))
    return _connections[key]


async def close_connections() -> None:
    """Close those of the running event loop."""
    loop = asyncio.get_running_loop()
    closing = [_connections.pop(key) for key in list(_connections) if key[0] is loop]
    for entry in [entry for entry in _replaced if entry[0] is loop]:
        _replaced.remove(entry)
        closing.append(entry[1])
    for connection in closing:
        await connection.client.sdk.close()


def check_installed(provider: Provider) -> None:
    if provider.extra is None or sys.modules.get(provider.extra[1]):
        return
    extra, module = provider.extra
    # The user may have just followed the advice below.
    importlib.invalidate_caches()
    try:
        found = importlib.util.find_spec(module)
    except ImportError:
        found = None
    if found is None:
        raise ModelFailure(
            "PROVIDER_NOT_INSTALLED",
            f"The provider {provider.name} needs a package that is not installed. Where Jupyter's "
            f'server runs, or else this program: pip install "{DISTRIBUTION}[{extra}]"',
        )


def load_sdk(provider: Provider) -> ModuleType:
    """It takes seconds. Two threads that enter its circular imports at once could deadlock."""
    with _importing:
        importlib.import_module(f"{provider.sdk}.resources")
        return importlib.import_module(provider.sdk)


def _open(provider: Provider, access: Access) -> Connection:
    check_installed(provider)
    sdk = load_sdk(provider)
    keys = secrets_in(dict(access.chosen))
    for name, value in keys.items():
        sendable_in_header(name, value)
    # A header's last word, so that a token is found without the "Bearer" before it.
    keys |= {name: value.rpartition(" ")[2] for name, value in access.headers if value}
    secrets = Secrets()
    secrets.learn(keys, keys)
    shared = {
        "base_url": access.url,
        "http_client": network.http_client(access.route, access.url or provider.home),
        # The agent retries, because the SDK's waits cannot be shown and skip mid-stream failures.
        "max_retries": 0,
        "default_headers": {
            name: sdk.omit if value is None else value for name, value in access.headers
        },
    }
    try:
        client = provider.connect(access, shared)
    except _base_error(sdk) as error:
        raise unusable(secrets.mask(str(error)), access) from None
    # The SDKs import each resource on first use, which must not happen on the event loop.
    provider.api.create(client.sdk)
    return Connection(provider, access, sdk, client, secrets)


def unusable(why: str, access: Access) -> ModelFailure:
    fix = f"Fix them, or set {access.key_name}."
    message = f"The credentials cannot be used: {why.rstrip('.')}. {fix}"
    return ModelFailure("AUTHENTICATION_FAILED", message)


def _base_error(sdk: ModuleType) -> type[Exception]:
    base: type[Exception] = sdk.APIError.__base__
    return base
