"""Notebooks: reading the ones that users bring, and writing sessions as notebooks."""
