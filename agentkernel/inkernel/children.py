"""Tell the processes that a cell started from those that only serve the kernel."""

import psutil


def is_a_cells_own(process: int) -> bool:
    """False for a finished process, and for the tracker that multiprocessing leaves running."""
    try:
        command = " ".join(psutil.Process(process).cmdline())
    except psutil.Error:
        return False
    return bool(command) and "resource_tracker" not in command
