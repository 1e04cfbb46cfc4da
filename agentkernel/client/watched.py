"""Lists and dictionaries that report a change in place, so that none is silently lost."""

import copy
from collections.abc import Callable
from typing import Any


def watch(value: Any, store: Callable[[Any], None]) -> Any:
    """JSON data that calls `store` with the whole after each change, and undoes one it refuses."""
    root = _wrapped(value, lambda: store(root))
    return root


def _wrapped(value: Any, changed: Callable[[], None]) -> Any:
    if isinstance(value, _Watched) and value._changed is changed:
        return value
    if not isinstance(value, dict | list):
        return value
    container = _Dict(value) if isinstance(value, dict) else _List(value)
    container._changed = changed
    container._wrap_items()
    return container


def _reporting(plain: type, name: str) -> Callable[..., Any]:
    def change(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = plain(self)
        result = getattr(plain, name)(self, *args, **kwargs)
        try:
            self._changed()
        except BaseException:
            plain.clear(self)  # type: ignore[attr-defined]
            plain.__init__(self, before)  # type: ignore[misc]
            raise
        self._wrap_items()
        return self[args[0]] if name == "setdefault" else result

    return change


class _Watched:
    _changed: Callable[[], None]

    def __init_subclass__(cls, changes: str) -> None:
        for name in f"__setitem__ __delitem__ clear pop {changes}".split():
            setattr(cls, name, _reporting(cls.__bases__[-1], name))

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A copy or a pickle is plain data, apart from the session."""
        plain = type(self).__bases__[-1]
        return plain, (plain(self),)


class _Dict(_Watched, dict[str, Any], changes="popitem setdefault update __ior__"):
    def _wrap_items(self) -> None:
        dict.update(self, {key: _wrapped(item, self._changed) for key, item in self.items()})

    def copy(self) -> dict[str, Any]:
        return copy.deepcopy(self)


class _List(
    _Watched, list[Any], changes="append extend insert remove reverse sort __iadd__ __imul__"
):
    def _wrap_items(self) -> None:
        list.__setitem__(self, slice(None), [_wrapped(item, self._changed) for item in self])

    def copy(self) -> list[Any]:
        return copy.deepcopy(self)
