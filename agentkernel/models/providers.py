"""The host's one way to a model, whoever provides it."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from agentkernel.models.access import Access, Sources
from agentkernel.models.anthropic.clouds import BEDROCK, FOUNDRY, VERTEX
from agentkernel.models.anthropic.direct import ANTHROPIC
from agentkernel.models.connection import check_installed, load_sdk
from agentkernel.models.connection import close_connections as close_models
from agentkernel.models.interface import Model, ModelFailure
from agentkernel.models.openai.clients import OPENAI, OPENAI_CHAT
from agentkernel.models.prices import find_listing
from agentkernel.models.served import ServedModel
from agentkernel.settings import Settings

__all__ = ["close_models", "open_model", "preload", "what_is_missing"]

_PROVIDERS = {
    provider.name: provider
    for provider in (ANTHROPIC, BEDROCK, VERTEX, FOUNDRY, OPENAI, OPENAI_CHAT)
}


async def open_model(
    settings: Settings, credentials: Mapping[str, str], host: Settings | None = None
) -> Model:
    """The model that `settings` names. What is wrong with it is raised when it is used.

    `credentials` are the client's variables. `host` is the host's own configuration, whose
    `base_url` may be sent the host's key.
    """
    provider = _PROVIDERS[settings.provider]
    model = ServedModel(provider, settings, lambda: _access(settings, credentials, host))
    with suppress(ModelFailure):
        await model.connect()
    return model


async def preload(
    settings: Settings, credentials: Mapping[str, str], host: Settings | None = None
) -> None:
    """Import the SDK and the prices while the user types. A fault is raised when they are used."""
    if what_is_missing(settings, credentials, host):
        return
    with suppress(ImportError):
        await asyncio.to_thread(load_sdk, provider := _PROVIDERS[settings.provider])
        await asyncio.to_thread(find_listing, settings.model, provider.seller, provider.home)


def what_is_missing(
    settings: Settings, credentials: Mapping[str, str], host: Settings | None = None
) -> str | None:
    """Why no request could be tried, with the fix. It imports no SDK, and asks no server."""
    try:
        _access(settings, credentials, host)
    except ModelFailure as failure:
        if failure.code in ("NO_CREDENTIALS", "PROVIDER_NOT_INSTALLED"):
            return failure.message
    return None


def _access(settings: Settings, credentials: Mapping[str, str], host: Settings | None) -> Access:
    provider = _PROVIDERS[settings.provider]
    check_installed(provider)
    host_url = host.base_url if host and host.provider == settings.provider else None
    return provider.access(Sources(settings.base_url, credentials, host_url))
