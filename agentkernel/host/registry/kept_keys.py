"""Keys in the system's keyring. Each call may wait for the user to unlock it."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from agentkernel.errors import InvalidInputError
from agentkernel.store import durable
from agentkernel.store.catalog import user_folder

log = logging.getLogger(__name__)
_SERVICE = "agentkernel"


def keep(account: str, key: str) -> None:
    with _keyring("The key holds until the server stops, but was not kept") as keyring:
        keyring.set_password(_SERVICE, account, key)
        if keyring.get_password(_SERVICE, account) != key:
            raise ValueError("it is switched off")
    with durable.storing(user_folder()):
        durable.make_folder(_mark(account).parent)
        _mark(account).touch()


def read(account: str) -> str | None:
    if not _mark(account).exists():
        return None
    try:
        with _keyring("A kept key was not read") as keyring:
            key: str | None = keyring.get_password(_SERVICE, account)
    except InvalidInputError as error:  # The sidebar then asks for the key.
        log.warning("%s", error)
        return None
    return key


def drop(account: str) -> None:
    if _mark(account).exists():
        with _keyring("The key is still in the keyring") as keyring:
            if keyring.get_password(_SERVICE, account) is not None:
                keyring.delete_password(_SERVICE, account)
        _mark(account).unlink()


def _mark(account: str) -> Path:
    """An empty file, so that whoever kept no key is never asked to unlock a keyring."""
    return user_folder() / "in-keyring" / hashlib.sha256(account.encode()).hexdigest()


@contextmanager
def _keyring(outcome: str) -> Iterator[ModuleType]:
    try:
        import keyring
        from keyring.errors import NoKeyringError
    except ImportError:
        raise InvalidInputError(
            f'{outcome}. Where the server runs: pip install "jupyter-agentkernel[keyring]"'
        ) from None
    try:
        yield keyring
    except NoKeyringError:
        raise InvalidInputError(
            f"{outcome}: the server's machine has no keyring. Give it in the server's environment."
        ) from None
    except Exception as error:  # Each backend has errors of its own.
        raise InvalidInputError(f"{outcome}: the keyring failed ({error}).") from None
