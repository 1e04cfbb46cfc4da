"""Codecs for the standard library."""

import collections
import datetime
import decimal
import fractions
import pathlib
import uuid
import zoneinfo
from typing import Any

from .codec import Codec, NotPlainError, Raw

_FACTORIES = {kind.__name__: kind for kind in (list, dict, set, int, float, str, bool, tuple)}
_DAY = ("year", "month", "day")
_CLOCK = ("hour", "minute", "second", "microsecond", "tzinfo", "fold")


def fields(*names: str) -> Any:
    return lambda value: [getattr(value, name) for name in names]


def _from_items(kind: Any) -> Any:
    return lambda *items: kind(items)


def _with_fold(kind: Any) -> Any:
    return lambda *parts: kind(*parts[:-1], fold=parts[-1])


def _from_text(kind: Any) -> Codec:
    return Codec(lambda value: [str(value)], lambda text: kind(text))


def _mapping(kind: Any) -> Codec:
    return Codec(lambda value: [dict(value)], lambda items: kind(dict.copy(items)))


def _default_dict(value: Any) -> list[Any]:
    factory = value.default_factory
    if factory is not None and factory not in _FACTORIES.values():
        raise NotPlainError("defaultdict with a function of its own")
    return [factory and factory.__name__, dict(value)]


def _time_zone(zone: datetime.timezone) -> list[Any]:
    offset, name = zone.utcoffset(None), zone.tzname(None)
    return [offset] if name == datetime.timezone(offset).tzname(None) else [offset, name]


def _named_zone(zone: zoneinfo.ZoneInfo) -> list[str]:
    if not zone.key:
        raise NotPlainError("ZoneInfo from a file")
    return [zone.key]


CODECS = {
    "builtins.int": Codec(lambda value: [hex(value)], lambda text: int(text, 16)),
    "builtins.complex": Codec(fields("real", "imag"), complex),
    "builtins.bytes": Codec(lambda value: [Raw.of(value)], lambda data: bytes(memoryview(data))),
    "builtins.bytearray": Codec(
        lambda value: [Raw.of(value)], lambda data: bytearray(memoryview(data))
    ),
    "builtins.tuple": Codec(iter, _from_items(tuple)),
    "builtins.set": Codec(iter, _from_items(set)),
    "builtins.frozenset": Codec(iter, _from_items(frozenset)),
    "builtins.range": Codec(fields("start", "stop", "step"), range),
    "builtins.slice": Codec(fields("start", "stop", "step"), slice),
    "collections.OrderedDict": _mapping(collections.OrderedDict),
    "collections.Counter": _mapping(collections.Counter),
    "collections.defaultdict": Codec(
        _default_dict,
        lambda name, items: collections.defaultdict(name and _FACTORIES[name], dict.copy(items)),
    ),
    "collections.deque": Codec(
        lambda value: [value.maxlen, *value], lambda most, *items: collections.deque(items, most)
    ),
    "datetime.date": Codec(fields(*_DAY), datetime.date),
    "datetime.time": Codec(fields(*_CLOCK), _with_fold(datetime.time)),
    "datetime.datetime": Codec(fields(*_DAY, *_CLOCK), _with_fold(datetime.datetime)),
    "datetime.timedelta": Codec(fields("days", "seconds", "microseconds"), datetime.timedelta),
    "datetime.timezone": Codec(_time_zone, datetime.timezone),
    "zoneinfo.ZoneInfo": Codec(_named_zone, zoneinfo.ZoneInfo),
    "decimal.Decimal": _from_text(decimal.Decimal),
    "fractions.Fraction": Codec(
        fields("numerator", "denominator"), lambda top, bottom: fractions.Fraction(top, bottom or 0)
    ),
    "uuid.UUID": _from_text(uuid.UUID),
    "pathlib.PosixPath": _from_text(pathlib.Path),
    "pathlib.WindowsPath": _from_text(pathlib.Path),
    "pathlib.PurePosixPath": _from_text(pathlib.PurePosixPath),
}
