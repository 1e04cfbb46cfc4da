"""Describing sessions that this host has not opened, without reading their logs."""

import os
import socket
import time
from pathlib import Path

import psutil

from agentkernel.host.journal import LOG_NAME
from agentkernel.protocol.results import SessionInfo, Status
from agentkernel.settings import Settings
from agentkernel.store.catalog import Card, Catalog
from agentkernel.store.lock import holder


def stored_info(catalog: Catalog, folder: Path, card: Card, settings: Settings) -> SessionInfo:
    updated = (folder / LOG_NAME).stat().st_mtime
    host = holder(folder)
    status: Status = "paused"
    if host and host.kernel_running:
        if host.machine != socket.gethostname() or psutil.pid_exists(host.pid):
            status = "active"
    elif card.expired or time.time() - updated > settings.expire_after:
        status = "expired"
    return SessionInfo(
        id=folder.name,
        name=card.name,
        notebook=str(catalog.notebook),
        folder=str(folder),
        status=status,
        created=card.created,
        updated=updated,
    )


def stats_below(folder: Path) -> list[os.stat_result]:
    """The regular files below a folder that a kernel may be changing. Follows no link."""
    found, pending = [], [os.fspath(folder)]
    while pending:
        try:
            with os.scandir(pending.pop()) as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
                    elif entry.is_file(follow_symlinks=False):
                        found.append(entry.stat(follow_symlinks=False))
        except OSError:
            continue
    return found
