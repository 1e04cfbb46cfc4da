"""Make classes and functions again: first bare, so that cycles can refer to them, then filled."""

import builtins
import linecache
import types
import uuid
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

HEAP_TYPE, IMMUTABLE_TYPE, _MANAGED_DICT = 1 << 9, 1 << 8, 1 << 4

# Classes that travelled between the notebook and the agent. A second trip finds the first's class.
_by_identity = weakref.WeakValueDictionary[str, Any]()
_identities = weakref.WeakKeyDictionary[Any, str]()


def identity_of(definition: Any) -> str:
    identity = _identities.setdefault(definition, uuid.uuid4().hex)
    _by_identity[identity] = definition
    return identity


def tracked(identity: str | None, make: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    if identity is None:
        return make(*arguments)
    if (definition := _by_identity.get(identity)) is None:
        definition = _by_identity[identity] = make(*arguments)
        _identities[definition] = identity
    return definition


def is_native(kind: type) -> bool:
    """Whether it is written in C, or makes its instances there."""
    is_frozen = not kind.__flags__ & HEAP_TYPE or kind.__flags__ & IMMUTABLE_TYPE
    has_own_new = type(vars(kind).get("__new__")) is types.BuiltinFunctionType
    return bool(is_frozen) or has_own_new or _has_fields_in_c(kind)


def _has_fields_in_c(kind: type) -> bool:
    """Some binding tools make classes that only their size tells from those of Python."""
    base, slots = kind.__base__ or object, vars(kind).get("__slots__", ())
    fields = len({slots} if isinstance(slots, str) else {*slots} - {"__dict__", "__weakref__"})
    fields += not (kind.__flags__ & _MANAGED_DICT) and kind.__dictoffset__ != base.__dictoffset__
    fields += kind.__weakrefoffset__ > 0 and not base.__weakrefoffset__
    return kind.__basicsize__ > base.__basicsize__ + fields * tuple.__itemsize__


def native_base(kind: type) -> Any:
    while not is_native(kind):
        kind = kind.__base__ or object
    return kind


def is_from_cells(kind: type) -> bool:
    return vars(kind).get("__module__") == "__main__"


def bare_class(meta: type, name: str, bases: tuple[type, ...], body: dict[str, Any]) -> Any:
    """Hooks from cells do not run again, as what they did was saved. A library's run if they can.

    A hook is a metaclass or an `__init_subclass__`.
    """
    library_meta: Any = next(each for each in meta.__mro__ if not is_from_cells(each))
    with suppress(Exception), _without_hooks(bases, is_from_cells):
        names = library_meta.__prepare__(name, bases)
        for key, value in body.items():
            names[key] = value
        kind = library_meta.__new__(meta, name, bases, names)
        library_meta.__init__(kind, name, bases, names)
        return kind
    return unhooked_class(meta, name, bases, body)


def unhooked_class(meta: type, name: str, bases: tuple[type, ...], body: dict[str, Any]) -> Any:
    with _without_hooks(bases, lambda base: not is_native(base)):
        kind = native_base(meta).__new__(meta, name, bases, dict(body))
    if hasattr(meta, "_abc_registry_clear"):
        __import__("_abc")._abc_init(kind)
    return kind


@contextmanager
def _without_hooks(bases: tuple[type, ...], applies: Callable[[type], bool]) -> Iterator[None]:
    def passing_on(base: Any) -> Any:
        return classmethod(lambda kind: super(base, kind).__init_subclass__())

    hook = "__init_subclass__"
    ancestors = (each for base in bases for each in base.__mro__)
    hooks = {each: vars(each)[hook] for each in ancestors if hook in vars(each) and applies(each)}
    try:
        for base in hooks:
            _put(base, hook, passing_on(base))
        yield
    finally:
        for base, original in hooks.items():
            _put(base, hook, original)


def _put(kind: type, name: str, value: Any) -> None:
    native_base(type(kind)).__setattr__(kind, name, value)


def fill_class(kind: Any, state: tuple[dict[str, Any], list[type]]) -> None:
    attributes, registered = state
    for name, value in attributes.items():
        _put(kind, name, value)
        if type(value) is property:
            value.__set_name__(kind, name)  # type: ignore[attr-defined]
    for subclass in registered:
        kind.register(subclass)


def bare_enum(recipe: tuple[Any, ...], members: dict[str, tuple[Any, ...]]) -> Any:
    """`members` has what the built-in type, as `int` for an `IntEnum`, makes each from."""
    kind = bare_class(*recipe)
    made = {name: native_base(kind).__new__(kind, *content) for name, content in members.items()}
    for name, member in made.items():
        vars(member)["_name_"] = name
    _put(kind, "_member_map_", made)
    return kind


def enum_member(kind: Any, name: str) -> Any:
    return kind._member_map_[name]


def fill_enum(kind: Any, state: tuple[Any, dict[str, dict[str, Any]]]) -> None:
    of_class, of_members = state
    fill_class(kind, of_class)
    for name, attributes in of_members.items():
        vars(enum_member(kind, name)).update(attributes)


def detached_function(
    body: types.CodeType, names: dict[str, Any], closure: tuple[types.CellType, ...] | None
) -> types.FunctionType:
    """A function whose globals are no module's."""
    names.setdefault("__builtins__", vars(builtins))
    return types.FunctionType(body, names, closure=closure)


def fill_function(function: Any, state: tuple[dict[str, Any], dict[str, Any], Any]) -> None:
    """The third part holds submodules that the function needs, which loading it has imported."""
    attributes, names, _ = state
    function.__globals__.update(names)
    for name, value in attributes.items():
        setattr(function, name, value)


def with_source(body: types.CodeType, text: str) -> types.CodeType:
    """Let tracebacks and `inspect` find a function's lines, at their places in its cell."""
    name, first, own = body.co_filename, body.co_firstlineno - 1, text.split("\n")
    lines = list(linecache.getlines(name))
    lines += ["\n"] * (first + len(own) - len(lines))
    lines[first : first + len(own)] = (f"{line}\n" for line in own)
    linecache.cache[name] = sum(map(len, lines)), None, lines, name
    return body
