"""Tell the processes that a cell started from those that only serve the kernel."""

import re

import psutil


def is_a_cells_own(process: int) -> bool:
    """False for a finished process, and for the helpers that multiprocessing and joblib keep."""
    try:
        command = " ".join(psutil.Process(process).cmdline())
    except psutil.Error:
        return False
    return bool(command) and not re.search(
        "resource_tracker|popen_loky|multiprocessing.forkserver", command
    )
