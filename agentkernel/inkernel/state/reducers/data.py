"""How to pickle numpy's arrays: without copies, and with the memory that they share."""

import gc
import pickle
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ... import runtime
from .. import rebuild
from ..chunks import CHUNK_SIZE
from ..views import address_of, extent_of
from .base import Call, Reducers, filled
from .subclasses import with_own_attributes

if TYPE_CHECKING:
    from ..pickling import Pickler

# Smaller buffers stay in the pickle.
OUT_OF_BAND = 64 * 1024
# A larger array is mapped from the store, and so cannot own its memory.
_LARGEST_OWN = 4 * CHUNK_SIZE


def bytes_of(array: Any) -> Iterator[memoryview]:
    """An array's bytes in C order, a few at a time unless they lie that way already."""
    import numpy

    if array.flags.c_contiguous:
        yield memoryview(array.reshape(-1).view("u1"))
        return
    flags, count = ["external_loop", "buffered"], max(1, CHUNK_SIZE // array.itemsize)
    for part in numpy.nditer(array, flags, buffersize=count, order="C"):
        yield memoryview(numpy.ascontiguousarray(part).view("u1"))


def _array(pickler: "Pickler", array: Any) -> Any:
    if type(array) is not sys.modules["numpy"].ndarray:
        return _subclass(array)
    views = pickler.shared.views
    if (inner := views.of_inner.get(id(array))) is not None:
        return _view(array, inner, inner)
    if pickler.can_view(array) and (owner := views.owner_of(array)):
        if owner.name in pickler.inline:
            return _view(array, owner.array, owner.array)
        pickler.uses.add(owner.name)
        return _view(array, owner.array, Call(rebuild.variable, owner.name))
    if not array.flags.forc and (span := _span_if_overlapping(array)) is not None:
        return _view(array, span, span)
    if array.dtype.hasobject:
        return _objects(pickler, array)
    if array.flags.owndata and array.flags.forc and 0 < array.nbytes < _LARGEST_OWN:
        order = "C" if array.flags.c_contiguous else "F"
        is_small = array.nbytes < OUT_OF_BAND
        content = array.tobytes(order) if is_small else _buffer(array.reshape(-1, order=order))
        return rebuild.own_array, (content, array.dtype, array.shape, order, array.flags.writeable)
    if array.nbytes < OUT_OF_BAND:
        return NotImplemented
    by_columns = not array.flags.c_contiguous and abs(array.strides[0]) < abs(array.strides[-1])
    rows = array.T if by_columns else array
    if rows.flags.c_contiguous:
        data = _buffer(rows)
    else:
        data = pickler.output.later(bytes_of(rows), array.nbytes, array.flags.writeable)
    return rebuild.array, (data, array.dtype, array.shape, "F" if by_columns else "C")


def _buffer(array: Any) -> pickle.PickleBuffer:
    """Not of a memoryview: Python crashes when it collects one that a PickleBuffer still holds."""
    return pickle.PickleBuffer(array.reshape(-1).view("u1"))


def _view(array: Any, owner: Any, stand_in: Any) -> Any:
    make = rebuild.object_view if array.dtype.hasobject else rebuild.view
    offset, layout = (
        address_of(array) - address_of(owner),
        (array.dtype, array.shape, array.strides),
    )
    return make, (stand_in, offset, layout, array.flags.writeable)


def _span_if_overlapping(array: Any) -> Any:
    """The memory under a sliding window or a broadcast, which shows each item many times."""
    low, high = extent_of(array)
    size = array.itemsize
    if high - low >= array.nbytes or any(step % size for step in array.strides):
        return None
    if array.dtype.hasobject and array.dtype.kind != "O":
        return None
    from_lowest = array[tuple(slice(None, None, -1 if step < 0 else 1) for step in array.strides)]
    from numpy.lib.stride_tricks import as_strided

    return as_strided(from_lowest, ((high - low) // size,), (size,))


def _objects(pickler: "Pickler", array: Any) -> Any:
    by_columns = array.ndim > 1 and abs(array.strides[0]) < abs(array.strides[-1])
    if array.dtype.kind != "O" or not array.ndim:
        return NotImplemented
    data = pickler.in_batches(array.T if by_columns else array)
    if data is None:
        return NotImplemented
    return rebuild.object_array, (
        data,
        array.shape,
        "F" if by_columns else "C",
        array.flags.writeable,
    )


def _subclass(array: Any) -> Any:
    """numpy leaves out its attributes. patsy's matrix refuses to be pickled at all."""
    kind, plain = type(array), sys.modules["numpy"].ndarray
    hooks = ("__reduce__", "__reduce_ex__", "__setstate__")
    has_own = any(getattr(kind, hook) is not getattr(plain, hook) for hook in hooks)
    if has_own and not kind.__module__.startswith("patsy"):
        return NotImplemented
    own = dict(getattr(array, "__dict__", {})) or None
    return filled(rebuild.array_subclass, (kind, plain.view(array, plain)), rebuild.set_dict, own)


def _masked_array(_: "Pickler", array: Any) -> Any:
    own = {name: value for name, value in vars(array).items() if not name.startswith("_")}
    if array.hardmask:
        own["_hardmask"] = True
    return with_own_attributes(array.__reduce__(), own) if own else NotImplemented


def _universal_function(_: "Pickler", function: Any) -> Any:
    """One that `frompyfunc` made, as each `vectorize` does on its first call."""
    if not function.__name__.endswith(" (vectorized)"):
        return NotImplemented
    make, recipe = sys.modules["numpy"].frompyfunc, (function.nin, function.nout)
    keywords = {} if function.identity is None else {"identity": function.identity}
    return rebuild.call, (make, (gc.get_referents(function)[0], *recipe), keywords)


def _memory_map(pickler: "Pickler", array: Any) -> Any:
    """A map is opened again if it cannot write, or if its file is in the checkpoint too."""
    numpy, whole = sys.modules["numpy"], array
    while isinstance(whole.base, numpy.ndarray):
        whole = whole.base
    path = getattr(whole, "filename", None)
    if path and (whole.mode == "r" or (whole.mode != "c" and _is_checkpointed(path))):
        if whole is not array:
            part = Call(rebuild.view, *_view(array, whole, whole)[1])
            own = {name: getattr(array, name) for name in ("filename", "mode", "offset")}
            return filled(rebuild.array_subclass, (type(array), part), rebuild.set_dict, own)
        mode, order = "r" if array.mode == "r" else "r+", "C" if array.flags.c_contiguous else "F"
        return numpy.memmap, (str(path), array.dtype, mode, array.offset, array.shape, order)
    if path and whole.mode != "c":
        pickler.left_out.add("the link from a memory map to its file")
    return numpy.asarray, (array.view(numpy.ndarray),)


def _is_checkpointed(path: str) -> bool:
    here, file = runtime.current(), Path(path).resolve()
    folders = here.top.resolve(), here.home.resolve()
    return file.is_file() and any(map(file.is_relative_to, folders))


REDUCERS: Reducers = {
    ("numpy", "ndarray"): _array,
    ("numpy", "MaskedArray"): _masked_array,
    ("numpy", "ufunc"): _universal_function,
    ("numpy", "memmap"): _memory_map,
}
