"""`agentkernel mcp`: a session's kernel as tools for any agent. It needs the `mcp` package."""
