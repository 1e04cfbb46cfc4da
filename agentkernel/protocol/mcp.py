"""The MCP servers of a session, as its clients are told of them. All text is masked."""

from typing import Literal

from msgspec import Struct

Agreement = Literal["waiting", "agreed", "declined"]
# unagreed: its file has no agreement. stopped: the next prompt starts it, as it does a failed one.
ServerState = Literal["unagreed", "stopped", "starting", "ready", "failed"]


class McpServer(Struct, kw_only=True, frozen=True):
    name: str
    origin: Literal["setting", "project"]
    # Its command line or its address.
    target: str
    state: ServerState
    # The tools that the model is offered, by the server's own names, and those that run unasked.
    tools: list[str] = []
    allowed: list[str] = []
    # Why it failed, and which tools are left out and why.
    problems: list[str] = []


class McpFile(Struct, kw_only=True, frozen=True):
    """The project's `.mcp.json`. An agreement names the `digest` of what the user was shown."""

    path: str
    digest: str
    agreement: Agreement
    # The JSON of its servers, for the user to read before agreeing.
    text: str
    # The environment variables whose values it would pass on.
    variables: list[str] = []
    # Why it cannot be used, or some of its servers cannot.
    problems: list[str] = []
    # Whether the user agreed to an earlier version of it.
    has_changed: bool = False
