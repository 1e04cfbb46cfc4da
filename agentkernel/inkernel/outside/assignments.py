"""What the user's code says that it changes, for the libraries that have no adapter.

An assignment to an object that a library owns, such as `mp.dps = 50`, is saved. A call that sounds
like a setting, such as `plotnine.theme_set(…)`, cannot be, and is named.
"""

import abc
import ast
import inspect
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Literal, TypeGuard

from .entries import (
    Entries,
    Entry,
    Loss,
    Place,
    find,
    is_class,
    is_constant,
    is_module,
    name_of,
    walk,
)
from .origins import globals_of, is_by_user, is_users

_SETTER = re.compile(
    r"(set|enable|disable|register|configure)(_\w+|[A-Z]\w+)?|\w+_set|\w*seed\w*|use|extension"
    r"|output_notebook|patch_\w+|(add|install)_\w+|set(err|default|log|opt|conf)\w*"
    r"|init(ialize|_\w+)?|activate|autolog"
)
# Given an object that can change, these change that, as `networkx.add_path(graph, …)` does.
_OF_AN_ARGUMENT = re.compile(r"add_(?!enabled)\w+|\w+_attributes")
_CONFIG = re.compile(r"(?i)conf(ig)?|options|settings")

_Use = Literal["assignment", "call", "registry"]


class Assignments:
    def __init__(self, is_covered: Callable[[str], bool]) -> None:
        """`is_covered` says whether what a dotted name sets is saved in another way."""
        self._is_covered = is_covered
        # The attributes that are assigned to, on whatever object.
        self.names: set[str] = set()
        self._places: dict[Place, None] = {}
        self._registries: dict[Place, None] = {}
        self._calls: dict[str, Loss] = {}
        # From the running cell. Each starts with a variable, which may not exist yet. The second
        # place is the argument that a call may be changing instead.
        self._pending: list[tuple[Place, _Use, Place]] = []

    def note_cell(self, tree: ast.AST) -> None:
        nodes = list(ast.walk(tree))
        self.names.update(assigned_names(nodes))
        for node in nodes:
            if isinstance(node, ast.Attribute | ast.Subscript) and type(node.ctx) is ast.Store:
                self._pending.append((_path(node), "assignment", ()))
            elif isinstance(node, ast.Attribute) and node.attr == "register":
                self._pending.append((_path(node.value), "registry", ()))
            elif isinstance(node, ast.Expr) and _sounds_like_setter(call := node.value):
                self._pending.append((_path(call.func), "call", _subject(call)))

    def resolve(self, variables: dict[str, Any]) -> None:
        """After a cell: keep those of its assignments and calls that reach into a library."""
        pending, self._pending = self._pending, []
        for path, use, subject in pending:
            if subject and _can_change(variables.get(subject[0], [])):
                continue
            if path and path[0] in variables:
                with suppress(Exception):
                    self._keep(variables[path[0]], path[1:], use)

    def claim(self, place: Place) -> None:
        self._places[place] = None

    def register(self, place: Place, registrations: list[tuple[Any, ...]]) -> None:
        self._registries[place] = None
        for arguments in registrations:
            find(place).register(*arguments)

    def entries(self) -> Entries:
        calls = {name: loss for name, loss in self._calls.items() if not self._is_covered(name)}
        entries: Entries = {f"what {name}() set": loss for name, loss in calls.items()}
        for place in self._registries:
            with suppress(AttributeError):
                if made := _registrations(find(place)):
                    entries[f"what {name_of(place)} registered"] = Entry("registered", place, made)
        for place in list(self._places):
            try:
                entries[name_of(place)] = Entry("attribute", place, find(place))
            except Exception:  # It was never assigned, or is gone again.
                del self._places[place]
        return entries

    def _keep(self, start: Any, steps: Place, use: _Use) -> None:
        if not (home := _place_of(start)) or home[0] == "__main__":
            return
        is_registering = use == "registry" or steps[-1:] == ("register",)
        if is_registering and _is_registry(walk(start, steps if use == "registry" else steps[:-1])):
            self._registries[home + (steps if use == "registry" else steps[:-1])] = None
            return
        name = name_of(home + steps)
        if use == "registry" or is_users(vars(sys.modules[home[0]])) or self._is_covered(name):
            return
        if use == "call":
            self._calls[name] = Loss("no adapter keeps it", object())
        elif steps and not (is_module(owner := walk(start, steps[:-1])) or is_class(owner)):
            self.claim(home + steps)


def assigned_names(nodes: list[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Attribute) and type(node.ctx) is not ast.Load:
            if getattr(node.value, "id", "") not in ("self", "cls"):
                yield node.attr
        elif isinstance(node, ast.Call) and _path(node.func)[-1:] in _BY_NAME:
            texts = (each.value for each in node.args[:2] if isinstance(each, ast.Constant))
            yield from (text.rpartition(".")[2] for text in texts if isinstance(text, str))


# These take the attribute's name as text. The last two are `mock.patch` and `mock.patch.object`.
_BY_NAME = {("setattr",), ("delattr",), ("patch",), ("object",)}


def _path(node: ast.expr) -> Place:
    """`a.b["c"]` as `("a", "b", ("c",))`. Empty if any part has to be computed."""
    if isinstance(node, ast.Name):
        return (node.id,)
    if isinstance(node, ast.Attribute) and (start := _path(node.value)):
        return (*start, node.attr)
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
        return (*start, (node.slice.value,)) if (start := _path(node.value)) else ()
    return ()


def _sounds_like_setter(call: ast.expr) -> TypeGuard[ast.Call]:
    if not (isinstance(call, ast.Call) and (path := _path(call.func))):
        return False
    if (name := str(path[-1])) == "update" and len(path) > 1:
        return bool(_CONFIG.fullmatch(str(path[-2])))
    return bool(_SETTER.fullmatch(name))


def _subject(call: ast.Call) -> Place:
    takes_variable = call.args and isinstance(call.args[0], ast.Name)
    is_about_it = takes_variable and _OF_AN_ARGUMENT.fullmatch(str(_path(call.func)[-1]))
    return _path(call.args[0]) if is_about_it else ()


def _can_change(value: Any) -> bool:
    """Text or a class is what gets registered, as in `yaml.add_representer(Point, …)`."""
    return not (is_constant(value) or is_class(value) or inspect.isfunction(value))


def _is_registry(value: Any) -> bool:
    return (
        isinstance(value, abc.ABCMeta)
        or {"registry", "dispatch"} <= getattr(value, "__dict__", {}).keys()
    )


def _registrations(registry: Any) -> list[tuple[Any, ...]]:
    """The user's classes in an abstract class, or their functions in a `singledispatch`."""
    if not isinstance(registry, abc.ABCMeta):
        pairs = registry.registry.items()
        return [pair for pair in pairs if pair[0] is not object and is_by_user(pair[1])]
    kinds = filter(is_by_user, (weak() for weak in sys.modules["_abc"]._get_dump(registry)[0]))
    return [(kind,) for kind in sorted(kinds, key=lambda kind: kind.__qualname__)]


def _place_of(value: Any) -> Place:
    """Where a module holds a value. Empty for one that only variables hold."""
    if is_module(value):
        name = value.__name__
        return (name,) if sys.modules.get(name) is value else ()
    defined_in = getattr(value, "__module__", None) if callable(value) else None
    parts = str(defined_in or globals_of(value).get("__name__")).split(".")
    for length in range(1, len(parts) + 1):
        module = ".".join(parts[:length])
        for name, held in list(getattr(sys.modules.get(module), "__dict__", {}).items()):
            if held is value:
                return module, name
    return ()
