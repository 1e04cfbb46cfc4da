"""The way to a model: the Messages API, behind a small interface."""
