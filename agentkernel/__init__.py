"""An AI agent for Jupyter whose work you can leave, come back to, undo and branch."""
