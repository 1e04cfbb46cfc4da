"""Make the objects of data libraries again. Each library is imported only when it is needed."""

import importlib
import io
import itertools
import pickle
import struct
from collections.abc import Callable, Iterator
from typing import Any

from ..placeholders import Placeholders
from .definitions import fill_class

# Before each batch of an array of objects: the length of its pickle.
BATCH_LENGTH = struct.Struct("<Q")
# polars unpickles a function only when its query runs, so these stay.
CARRIED: dict[str, Any] = {}
# What is to be called once all variables are loaded.
AFTERWARDS: list[Callable[[], object]] = []


class _BatchUnpickler(pickle.Unpickler):
    placeholders: Placeholders

    def persistent_load(self, parts: tuple[str, ...]) -> str:
        return self.placeholders.join(parts)


def _batches(data: Any) -> Iterator[list[Any]]:
    """Each is a list, its places that hold `numpy.nan` itself, and whether its text repeats."""
    rest, placeholders, texts = memoryview(data), Placeholders(), dict[str, str]()
    while rest:
        end = BATCH_LENGTH.size + BATCH_LENGTH.unpack_from(rest)[0]
        unpickler = _BatchUnpickler(io.BytesIO(rest[BATCH_LENGTH.size : end]))
        unpickler.placeholders, rest = placeholders, rest[end:]
        items, missing, *repeats = unpickler.load()
        nan = importlib.import_module("numpy").nan if missing else None
        for at in missing:
            items[at] = nan
        if any(repeats):  # Else each batch would have a copy of its own.
            items = [texts.setdefault(each, each) if type(each) is str else each for each in items]
        yield items


def long_list(data: Any) -> list[Any]:
    return list(itertools.chain.from_iterable(_batches(data)))


def object_array(data: Any, shape: tuple[int, ...], order: Any, writeable: bool) -> Any:
    import numpy

    array = numpy.empty(shape, object, order)
    flat = array.reshape(-1, order=order)
    for items in _batches(data):
        flat[: len(items)] = numpy.fromiter(items, object, len(items))
        flat = flat[len(items) :]
    array.flags.writeable = writeable
    return array


def own_array(data: Any, dtype: Any, shape: tuple[int, ...], order: Any, writeable: bool) -> Any:
    """One that is no view, so that it has no `base` and can be resized."""
    import numpy

    array = numpy.ndarray(shape, dtype, data, order=order).copy(order)
    array.flags.writeable = writeable
    return array


def object_view(owner: Any, offset: int, layout: tuple[Any, Any, Any], writeable: bool) -> Any:
    """numpy lets no bytes be taken for objects, so this goes by items."""
    from numpy.lib.stride_tricks import as_strided

    start = owner.reshape(-1, order="A")[offset // owner.itemsize :]
    return as_strided(start, *layout[1:], writeable=writeable)


def array_subclass(kind: type, array: Any) -> Any:
    return array.view(kind)


def carried(key: str) -> Any:
    return CARRIED[key]


def carrying_key(number: int, *, is_live: bool) -> str:
    """All are of one length, so that one can replace another inside a library's own format."""
    return f"agentkernel-carries-{'live' if is_live else 'item'}-{number:012}"


def set_state_carrying(value: Any, state: tuple[bytes, list[Any]]) -> None:
    """The first part has pickles in it, which ask `carried` for the objects of the second."""
    content, objects = state
    for number, each in enumerate(objects):
        CARRIED[key := carrying_key(len(CARRIED), is_live=True)] = each
        content = content.replace(carrying_key(number, is_live=False).encode(), key.encode())
    value.__setstate__(content)


def torch_storage(content: Any, shares_memory: bool) -> Any:
    """Only memory that torch allocated can grow, so it is copied unless an array has it too."""
    import torch

    storage = torch.from_numpy(content).untyped_storage()
    return storage if shares_memory else storage.clone()


def torch_tensor(kind: Any, storage: Any, dtype: Any, layout: Any, requires_grad: bool) -> Any:
    import torch

    tensor = torch.empty(0, dtype=dtype, device=storage.device).set_(storage, *layout)
    if kind is torch.Tensor:
        return tensor.requires_grad_(requires_grad)
    return torch.Tensor._make_subclass(kind, tensor, requires_grad)


def fill_tensor(tensor: Any, state: tuple[Any, dict[str, Any], dict[str, Any]]) -> None:
    own_state, attributes, special = state
    if own_state is not None:
        tensor.__setstate__(own_state)
    vars(tensor).update(attributes)
    for name, value in special.items():
        setattr(tensor, name, value)


def map_model(kind: Any, state: tuple[Any, Any, dict[str, Any], bool]) -> None:
    """Map a SQLAlchemy class onto the table that it had."""
    of_class, table, options, was_configured = state
    fill_class(kind, of_class)
    mapper = kind._sa_registry.map_imperatively(kind, table, **options)
    type.__setattr__(kind, "__mapper__", mapper)
    if was_configured:
        AFTERWARDS.append(kind._sa_registry.configure)
