"""Approaches that run at once, each in a fork, and keeping one of them."""
