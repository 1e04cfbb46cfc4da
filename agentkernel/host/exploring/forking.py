"""Making the forks of an exploration: all of them, or none."""

import asyncio
import itertools
from collections.abc import Sequence
from pathlib import Path

from agentkernel.entries import Entry
from agentkernel.errors import AlreadyExistsError, InvalidInputError, LimitExceededError
from agentkernel.host.registry.host import Host
from agentkernel.host.session import travel
from agentkernel.host.session.live import LiveSession
from agentkernel.host.session.operation import FILING
from agentkernel.host.turn.running import check_prompt
from agentkernel.kernel.layout import remove_tree
from agentkernel.protocol.commands import Explore
from agentkernel.store.catalog import check_name

MOST_APPROACHES = 16


def check(command: Explore) -> None:
    if not command.approaches:
        raise InvalidInputError("There is no approach. Give each a name and a prompt.")
    if len(command.approaches) > MOST_APPROACHES:
        raise LimitExceededError(
            f"An exploration takes {MOST_APPROACHES} approaches, not {len(command.approaches)}."
        )
    for name, prompt in command.approaches.items():
        check_name(name)
        check_prompt(prompt)


async def make_forks(
    host: Host, session: LiveSession, command: Explore, closing: Sequence[Entry]
) -> dict[str, Path]:
    """Each one's name and folder, in the order of the approaches."""
    forks: dict[str, Path] = {}
    try:
        for name in await _free_names(host, session, command):
            forks[name] = await travel.store_fork(session, name, closing=closing)
    except BaseException:
        for folder in forks.values():
            await asyncio.to_thread(_remove, folder)
        raise
    return forks


async def _free_names(host: Host, session: LiveSession, command: Explore) -> list[str]:
    """This session's earlier fork gives up its name. Any other session keeps it."""
    stored = await asyncio.to_thread(session.catalog.sessions)
    taken = {metadata.name: folder.name for folder, metadata in stored.items()}
    earlier = {
        each.session for span in session.history.explorations for each in span.start.approaches
    }
    names = list(command.approaches)
    for at, name in [(at, name) for at, name in enumerate(names) if name in taken]:
        if not command.replace:
            raise AlreadyExistsError(
                f"{session.catalog.notebook.name} already has a session named {name!r}. Give the "
                "approach another name, or delete that session."
            )
        numbered = (f"{name[:58]}-{number}" for number in itertools.count(1))
        new = next(each for each in numbered if each not in taken and each not in names)
        taken[new] = taken[name]
        if taken[name] in earlier:
            async with (
                host.visiting(session.catalog, name, session.profile) as fork,
                fork.operate(FILING),
            ):
                await fork.rename(new)
        else:
            names[at] = new
    return names


def _remove(folder: Path) -> None:
    remove_tree(folder.rename(folder.with_name(f".deleted-{folder.name}")))
