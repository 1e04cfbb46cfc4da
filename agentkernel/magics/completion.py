"""Tab on the first line of a magic: commands, flags, session names and variables."""

from contextlib import suppress

from agentkernel.errors import AgentKernelError
from agentkernel.magics import cells, lines
from agentkernel.magics.notebook import Notebook


def complete(notebook: Notebook, typed: str) -> list[str]:
    """The candidates for the word at the end of `typed`. IPython keeps those that fit."""
    magic, *words = typed.split()
    current = words.pop() if words and not typed.endswith(" ") else ""
    known = lines.all_verbs(notebook)
    verb = known.get(words[0]) if words and magic == "%agent" else None
    if magic == "%agent" and not words:
        return list(known)
    if current.startswith("-"):
        parser = lines.parser(verb) if verb else cells.parser()
        return list(parser._option_string_actions)
    last = words[-1] if words else ""
    name = words[words.index("-s") + 1] if "-s" in words[:-1] else None
    with suppress(AgentKernelError):
        if last in ("-s", "--session", "use"):
            return [metadata.name for metadata in notebook.catalog().sessions().values()]
        if last in ("-i", "--input") or (verb and verb.name == "push"):
            return list(notebook.describe(own_turn=True))
        if last in ("-o", "--output") or (verb and verb.name in ("pull", "diff")):
            return list(notebook.session(name, create=False).variables())
        if verb and verb.name == "tools":
            return [name for name, value in notebook.shell.user_ns.items() if callable(value)]
    return []
