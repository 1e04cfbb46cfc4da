"""The agent: its loop, what the model sees, and its memory."""
