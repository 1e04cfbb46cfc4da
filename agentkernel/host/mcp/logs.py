"""The SDK logs addresses and whole messages. Those of our connections are masked first."""

import functools
import logging
from contextvars import ContextVar

from agentkernel.masking import Secrets

_secrets: ContextVar[Secrets | None] = ContextVar("secrets", default=None)


def mask_with(secrets: Secrets) -> None:
    """For this task, and those that it starts. Call it once the SDK is imported."""
    _filter_loggers()
    _secrets.set(secrets)


@functools.cache
def _filter_loggers() -> None:
    # A filter sees only its own logger's records. The SDK's session logs as "client".
    for name in list(logging.root.manager.loggerDict):
        if name.partition(".")[0] in ("mcp", "client", "httpx2"):
            logging.getLogger(name).addFilter(_mask)


def _mask(record: logging.LogRecord) -> bool:
    if secrets := _secrets.get():
        # A traceback quotes input that is cut short, and half of a credential cannot be found.
        cause = f" ({type(record.exc_info[1]).__name__})" if record.exc_info else ""
        record.msg, record.args = secrets.mask(record.getMessage()) + cause, None
        record.exc_info = record.exc_text = None
    return True
