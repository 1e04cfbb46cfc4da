"""The settings as traits, for `%config` and Jupyter's configuration files."""

from typing import Any

import traitlets
from traitlets.config import Configurable

from agentkernel.errors import InvalidInputError
from agentkernel.settings import FIELDS, parse_settings

# The metadata key of an output that the server leaves out when it saves a notebook.
TRANSIENT = "agentkernel/transient"


class _Setting(traitlets.Any):
    """A setting as it was given, once it is known to parse. `None` means not given."""

    def validate(self, obj: Any, value: Any) -> Any:
        try:
            parse_settings({str(self.name): value})
        except InvalidInputError as error:
            raise traitlets.TraitError(str(error)) from None
        return value

    def from_string(self, s: str) -> Any:
        return s


def _traits() -> dict[str, _Setting]:
    def described(name: str) -> str:
        default = FIELDS[name].default
        shown = "" if default in (None, ()) else f" Default: {default}."
        return f"{FIELDS[name].metadata['help']}{shown}"

    return {name: _Setting(None, help=described(name), config=True) for name in FIELDS}


SettingTraits: type[Configurable] = type("SettingTraits", (Configurable,), _traits())


def given_settings(configured: Configurable) -> dict[str, Any]:
    return {name: value for name in FIELDS if (value := getattr(configured, name)) is not None}
