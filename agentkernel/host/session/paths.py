"""Paths as users and models give them, and as checkpoints have them: from the project's top."""

import posixpath
from pathlib import Path

from agentkernel.host.session.live import LiveSession

# Where a prompt's files go, from the notebook's folder.
ATTACHMENTS = "attachments"


def from_top(session: LiveSession, path: str) -> str:
    """A relative path starts at the notebook's folder, and one after two slashes at the top.

    So does one after a single slash, unless it leads into the workspace or the project.
    """
    joined = below_top(session, path) or posixpath.join(session.place, path)
    return posixpath.normpath(joined).lstrip("/")


def below_top(session: LiveSession, path: str) -> str | None:
    """None unless it is an absolute path into the workspace or the project."""
    for top in (session.kernel.work / "workspace", session.project):
        if Path(path).is_relative_to(top):
            return Path(path).relative_to(top).as_posix()
    return None
