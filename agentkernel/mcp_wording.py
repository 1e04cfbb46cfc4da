"""A session's MCP servers in words."""

from collections.abc import Iterable, Iterator

from agentkernel import wording
from agentkernel.protocol.mcp import McpFile, McpServer
from agentkernel.review.results import visible

_STATES = {
    "unagreed": "not used, as you have not agreed to .mcp.json. `%agent servers` shows it",
    "stopped": "starts with the next prompt",
    "starting": "starting",
    "failed": "failed",
}


def rows(servers: Iterable[McpServer]) -> Iterator[tuple[str, str]]:
    for server in servers:
        count, unasked = len(server.tools), len(server.allowed)
        ready = f"ready, with {count} tool{'s' * (count != 1)} ({unasked} allowed unasked)"
        said = " ".join([f"{_STATES.get(server.state, ready)}.", *server.problems])
        yield f"MCP {server.name}", visible(said, "")


def report(servers: list[McpServer], file: McpFile | None) -> str:
    lines = [wording.table(rows(servers)) or "There are no MCP servers."]
    if file is None:
        return lines[0]
    lines += map(visible, file.problems)
    if file.agreement == "agreed":
        lines += [f"You agreed to {file.path}.", _to("take that back", "decline", file)]
    elif any(server.state == "unagreed" for server in servers):
        lines += [f"\n{file.path} would run these as you, outside the sandbox:", file.text]
        if file.variables:
            lines.append(f"It passes on your variables {', '.join(file.variables)}.")
        lines.append(_to("use them", "agree", file))
        if file.agreement == "waiting":
            lines.append(_to("hear no more of them", "decline", file))
    return "\n".join(lines)


def _to(purpose: str, answer: str, file: McpFile) -> str:
    given = f"{answer} {file.digest}"
    return f"To {purpose}: `%agent servers {given}`, or `agentkernel servers NOTEBOOK {given}`."
