"""The public `Session`, and how it reaches a host."""
