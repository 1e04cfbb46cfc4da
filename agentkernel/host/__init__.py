"""The process that owns sessions: their log, lock, kernel and model."""
