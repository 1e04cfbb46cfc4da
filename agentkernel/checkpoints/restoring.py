"""Bring a kernel to a checkpoint. The host verifies every chunk before the kernel sees it."""

import mmap
import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from agentkernel.checkpoints import channel
from agentkernel.checkpoints.crashes import Crashes, LoadCrashedError, StoredAs
from agentkernel.checkpoints.manifest import VARIABLES, WITH_DATA, Manifests
from agentkernel.checkpoints.merging import FileMoves, merge
from agentkernel.checkpoints.records import ChunkName, Name, Pickled, Root, Text
from agentkernel.checkpoints.results import Restored
from agentkernel.checkpoints.saving import Agreement
from agentkernel.errors import KernelError
from agentkernel.kernel.interface import Kernel
from agentkernel.store import durable
from agentkernel.store.packfile import Place
from agentkernel.store.packs import MissingChunkError, Packs

# For each chunk: a file in the kernel's inbox, an offset and a length.
_Places = dict[str, tuple[str, int, int]]


class _Progress(msgspec.Struct):
    # The step that a stepwise restore takes next. None once it is done.
    step: Name | None = None
    lost: dict[Name, Text] = {}
    notes: list[Text] = []
    live: bool = False


class NeedsNewKernelError(KernelError):
    """A used kernel cannot be made what a new one would be. Nothing has been changed."""


async def restore(
    manifests: Manifests,
    crashes: Crashes,
    kernel: Kernel,
    target: str | None,
    *,
    disk: str | None,
    fresh_folders: bool,
    variables: bool,
    in_place: bool,
) -> tuple[Restored, Agreement]:
    def prepare() -> tuple[FileMoves, bytes, dict[str, Pickled | None]]:
        root = manifests.root(target)
        try:
            moves = merge(manifests, manifests.root(disk), root, fresh_folders=fresh_folders)
        except MissingChunkError:
            moves = merge(manifests, Root(), root, fresh_folders=fresh_folders)
            moves.notes.append("The checkpoint before is damaged, so no file was removed.")
        tables = {table.name: manifests.read(root, table) for table in WITH_DATA}
        order = {"tables": tables, "imported": root.imported, "moves": moves}
        pickles = {name: variable.value for name, variable in tables[VARIABLES.name].items()}
        return moves, msgspec.json.encode(order), pickles

    moves, order, pickles = await channel.in_thread(prepare)
    params = {"unpickle": variables, "in_place": in_place}
    answer = await channel.call_with(kernel, "checkpoint.plan", params, order)
    if answer is None and in_place:
        raise NeedsNewKernelError("Only a new kernel can be brought to that checkpoint.")
    needed = await channel.in_thread(channel.checked, answer, list[ChunkName])
    agreement = Agreement(secrets.token_hex(8), target)
    async with _supplying(manifests.packs, kernel, needed) as places:
        supply = await channel.in_thread(msgspec.json.encode, places)
        outcome = await _load(kernel, agreement.token, supply, crashes, pickles.get)
    if variables:
        crashes.survived()
    return Restored(outcome.lost, moves.notes + outcome.notes, outcome.live), agreement


async def move_files(manifests: Manifests, kernel: Kernel, disk: str | None, target: str) -> bool:
    """Between checkpoints that differ only in their files. False if it takes a whole restore."""
    roots = manifests.root(disk), manifests.root(target)
    moves = await channel.in_thread(lambda: merge(manifests, *roots, fresh_folders=False))
    contents = (file.content for file in moves.write.values() if file.content)
    needed = [name for content in contents for name in content.names()]
    async with _supplying(manifests.packs, kernel, needed) as places:
        order = msgspec.json.encode([moves, places])
        return await channel.call_with(kernel, "checkpoint.move_files", {}, order) is True


async def _load(
    kernel: Kernel, token: str, supply: bytes, crashes: Crashes, stored_as: StoredAs
) -> _Progress:
    params = {"token": token, "stepwise": crashes.stepwise, "skip": crashes.to_skip(stored_as)}
    progress = _Progress()
    try:
        answer = await channel.call_with(kernel, "checkpoint.restore", params, supply)
        while (progress := channel.checked(answer, _Progress)).step is not None:
            answer, _ = await kernel.call("checkpoint.take_step", {})
    except KernelError as error:
        if kernel.death and crashes.learn(progress.step, kernel.death, stored_as):
            what = progress.step or "the checkpoint"
            raise LoadCrashedError(f"Loading {what} failed. {kernel.death} Try again.") from error
        raise
    return progress


@asynccontextmanager
async def _supplying(packs: Packs, kernel: Kernel, needed: list[str]) -> AsyncIterator[_Places]:
    """Put the chunks within the kernel's reach. Those that are damaged get no place."""
    if kernel.inbox is None:
        yield await _send(packs, kernel, needed)
        return
    places = await channel.in_thread(_intact_places, packs, needed)
    files = {pack: packs.folder / pack for pack in {place.pack for place in places.values()}}
    coded = [name for name in needed if name not in places]
    unpacked = kernel.inbox / secrets.token_hex(8)
    try:
        found = await channel.in_thread(_unpack, packs, coded, unpacked) if coded else {}
        async with channel.lending(kernel.inbox, files.values()) as lent:
            names = {pack: lent[file] for pack, file in files.items()}
            yield found | {
                name: (names[at.pack], at.offset, at.length) for name, at in places.items()
            }
    finally:
        unpacked.unlink(missing_ok=True)


def _intact_places(packs: Packs, needed: list[str]) -> dict[str, Place]:
    """Those that a kernel can read as they are."""
    checked = packs.check(name for name in needed if any(p.is_plain for p in packs.places(name)))
    copies = ((name, place) for name in checked for place, ok in checked[name].items() if ok)
    return {name: place for name, place in copies if place.is_plain}


def _unpack(packs: Packs, names: list[str], path: Path) -> _Places:
    places: _Places = {}
    with durable.storing(path.parent), path.open("wb") as file:
        for name in dict.fromkeys(names):
            if packs.length(name) is not None:
                with suppress(MissingChunkError):
                    data = packs.read(name)
                    file.write(bytes(-file.tell() % mmap.PAGESIZE))
                    places[name] = path.name, file.tell(), file.write(data)
    return places


async def _send(packs: Packs, kernel: Kernel, needed: list[str]) -> _Places:
    spans: dict[str, Any] = {}

    def chunks() -> Iterator[bytes]:
        offset = 0
        for name in dict.fromkeys(needed):
            with suppress(MissingChunkError):
                data = packs.read(name)
                spans[name] = offset, len(data)
                offset += len(data)
                yield data

    file = await channel.spool(kernel, chunks()) if needed else ""
    return {name: (file, offset, length) for name, (offset, length) in spans.items()}
