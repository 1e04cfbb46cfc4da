"""Saving and restoring a kernel's variables, files and process state."""
