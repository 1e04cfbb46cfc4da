"""Values on their way between this process and the agent's kernel."""

from pathlib import Path
from typing import Any

from agentkernel.errors import InvalidInputError, TrustRequiredError


def pack(name: str, value: object, parcel: Path) -> None:
    from agentkernel.inkernel import values

    try:
        values.dump(value, parcel)
    except values.Unsendable as error:
        raise InvalidInputError(f"{name} cannot be copied to the agent. {error}") from None


def unpack(name: str, parcel: Path, *, trust: bool) -> Any:
    from agentkernel.inkernel import values

    try:
        return values.load(parcel, trust=trust)
    except values.NeedsTrust as error:
        raise TrustRequiredError(f"{name}: {error}") from None


def fingerprint(name: str, value: object) -> str:
    from agentkernel.inkernel import values

    return values.fingerprint(value)
