"""A digest of a value's content, the same in every process of one environment."""

import hashlib
import json
import pickle
import types
from collections.abc import Iterable
from importlib.util import find_spec
from typing import Any

from cloudpickle import cloudpickle

from ..state.reducers import is_importable
from .codec import NotPlainError, Raw, type_name
from .tree import codec_for, flat_items, is_scalar

_NOT_CONTENT = {"__slotnames__", "__firstlineno__"}
# A notebook's kernel that lacks agentkernel seldom has xxhash.
_HAS_XXHASH = find_spec("xxhash") is not None
if _HAS_XXHASH:
    import xxhash


class Digester:
    def __init__(self) -> None:
        # Each value is kept, so that its `id` is not used again.
        self._done: dict[int, tuple[Any, Any]] = {}

    def digest(self, value: Any) -> str:
        return _hashed([json.dumps(self._node(value)).encode()])

    def _node(self, value: Any) -> Any:
        if is_scalar(value):
            return value
        if type(value) is Raw:
            return [_hashed(value.parts)]
        if id(value) not in self._done:
            self._done[id(value)] = ["cycle"], value
            nodes = [self._node(part) for part in _parts(value)]
            if isinstance(value, set | frozenset):
                nodes.sort(key=json.dumps)
            text = json.dumps([type_name(type(value)), nodes])
            self._done[id(value)] = [_hashed([text.encode()])], value
        return self._done[id(value)][0]


def _hashed(parts: Iterable[Any]) -> str:
    hashing = xxhash.xxh3_128() if _HAS_XXHASH else hashlib.blake2b(digest_size=16)
    for part in parts:
        hashing.update(part)
    return hashing.hexdigest()


def _parts(value: Any) -> Iterable[Any]:
    kind: type = type(value)
    if kind is list or isinstance(value, set | frozenset):
        return list(value)
    if kind is dict:
        return flat_items(value)
    if kind is pickle.PickleBuffer:
        return [Raw.of(value.raw())]
    if found := codec_for(kind):
        try:
            return (found[1].canonical or found[1].take)(value)
        except NotPlainError:
            pass
    if isinstance(value, type | types.FunctionType | types.CodeType | types.ModuleType):
        return _definition(value)
    reduce = cloudpickle.Pickler.dispatch_table.get(kind)
    reduced = reduce(value) if reduce else value.__reduce_ex__(5)
    if isinstance(reduced, str):
        return [reduced, getattr(value, "__wrapped__", None)]
    # The fourth and the fifth are iterators.
    return [*reduced[:3], *(list(items or ()) for items in reduced[3:5])]


def _definition(value: Any) -> list[Any]:
    """Without file names, line numbers and cloudpickle's ids, which differ from run to run."""
    if isinstance(value, types.ModuleType):
        return [value.__name__]
    if isinstance(value, types.CodeType):
        return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
    if is_importable(value) or value.__module__ == "builtins":
        return [value.__module__, value.__qualname__]
    if isinstance(value, type):
        attributes = cloudpickle._class_getstate(value)[0]
        names = sorted(attributes.keys() - _NOT_CONTENT - {"_abc_impl"})
        return [value.__name__, value.__bases__, {name: attributes[name] for name in names}]
    used = sorted(cloudpickle._extract_code_globals(value.__code__))
    captured = {name: value.__globals__[name] for name in used if name in value.__globals__}
    return [value.__code__, value.__defaults__, value.__kwdefaults__, value.__closure__, captured]
