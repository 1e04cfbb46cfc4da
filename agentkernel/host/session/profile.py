"""What a client's work runs with: its context, and its settings laid over the host's."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field

from agentkernel.credentials import secrets_in
from agentkernel.host.mcp import wanted
from agentkernel.masking import Secrets
from agentkernel.mcp_config import configs_in
from agentkernel.models.interface import Model
from agentkernel.models.providers import open_model, preload, what_is_missing
from agentkernel.protocol import private_port
from agentkernel.protocol.commands import Context
from agentkernel.settings import Settings

_CREDENTIALS = (
    private_port.VARIABLE,
    "JUPYTER_TOKEN",
    "JUPYTERHUB_API_TOKEN",
    "JUPYTER_GATEWAY_AUTH_TOKEN",
)


@dataclass(frozen=True)
class Profile:
    context: Context
    settings: Settings
    # The host's own configuration, whose `base_url` may be sent the host's key.
    host_settings: Settings | None = None
    # A server's own, by the variables that stand for them. They are only ever masked.
    host_credentials: Mapping[str, str] = field(default_factory=dict, repr=False)
    # Typed into the sidebar, by the variables that stand for them.
    given_keys: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def credentials(self) -> Mapping[str, str]:
        return {**self.context.credentials, **self.given_keys}

    async def model(self) -> Model:
        return await open_model(self.settings, self.credentials, self.host_settings)

    def model_problem(self) -> str | None:
        return what_is_missing(self.settings, self.credentials, self.host_settings)

    async def preload_model(self) -> None:
        await preload(self.settings, self.credentials, self.host_settings)

    def teach(self, secrets: Secrets) -> None:
        """Have `secrets` mask every credential that work with this profile may come across."""
        for variables in (
            os.environ,
            self.host_credentials,
            self.context.credentials,
            self.given_keys,
        ):
            secrets.learn(variables, _CREDENTIALS)
            secrets.learn(keys := secrets_in(variables), keys)
        secrets.learn(self.context.environ, (*_CREDENTIALS, *self.settings.pass_env))
        for config in configs_in(self.settings.mcp_servers).values():
            wanted.teach(secrets, config)
