"""Other people's MCP servers. Only `wire` imports the `mcp` package, which is an extra."""
