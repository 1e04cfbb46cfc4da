"""A diff as a few short phrases: "sales: 293 → 90 rows", "Wrote report.csv"."""

from collections.abc import Iterable

from msgspec import UNSET

from agentkernel.checkpoints.records import Description
from agentkernel.checkpoints.results import Changes
from agentkernel.inkernel.describe import some_of

_MOST_NAMES, _MOST_COLUMNS = 4, 3
Described = tuple[str, Description | None, Description | None]


def in_words(variables: list[Described], files: Changes, packages: Changes) -> str:
    altered, made, changed, removed = [], [], [], []
    for name, old, new in sorted(variables, key=lambda each: _rank(each[2])):
        if any(each and each.text.startswith("module ") for each in (old, new)):
            continue
        if old and new and (what := alteration(old, new)):
            altered.append(f"{name}: {what}")
        elif old and new:
            changed.append(name)
        elif new:
            made.append(f"{name} ({outline(new)})" if new.shape else name)
        else:
            removed.append(name)
    installed = packages.added | packages.changed
    phrases = [
        *altered[:_MOST_NAMES],
        _phrase("Made", made),
        _phrase("Changed", changed + [each.partition(":")[0] for each in altered[_MOST_NAMES:]]),
        _phrase("Wrote", files.added | files.changed),
        _phrase("Deleted", [*removed, *files.removed]),
        _phrase("Installed", (f"{name} {version}" for name, version in installed.items())),
        _phrase("Uninstalled", packages.removed),
    ]
    return " ".join(" · ".join(filter(None, phrases)).splitlines())


def alteration(old: Description, new: Description) -> str:
    """What happened to a table's shape, nulls and types. It is empty if nothing did."""
    if not (old.shape and new.shape):
        return ""
    nulls = some_of(_of_nulls(old, new), _MOST_COLUMNS)
    return ", ".join(filter(None, [_resizing(old, new), nulls, _of_types(old, new)]))


def outline(new: Description) -> str:
    nulls = sum((new.nulls or {}).values())
    return new.shape + f", {_nulls(nulls, '', '', new)}" * bool(nulls)


def _rank(new: Description | None) -> int:
    """Tables matter most. Classes and functions, which are often just imported, matter least."""
    if new and new.shape:
        return 0
    return 2 if new and (new.text == "class" or new.text.startswith("function(")) else 1


def _phrase(verb: str, names: Iterable[str]) -> str:
    listed = some_of(list(names), _MOST_NAMES)
    return listed and f"{verb} {listed}"


def _resizing(old: Description, new: Description) -> str:
    if not (old.columns and new.columns):
        unit = " rows" * all(each.text.startswith("Series ") for each in (old, new))
        return f"{old.shape} → {new.shape}{unit}" * (old.shape != new.shape)
    sizes = zip(old.shape.split(" × "), new.shape.split(" × "), ("rows", "columns"), strict=False)
    return ", ".join(f"{was} → {now} {unit}" for was, now, unit in sizes if was != now)


def _of_nulls(old: Description, new: Description) -> list[str]:
    if old.nulls is UNSET or new.nulls is UNSET:
        return []
    renamed = _renamed(old, new)
    had = {renamed.get(name, name): count for name, count in old.nulls.items()}
    more = {name: count - had.get(name, 0) for name, count in new.nulls.items()}
    said = [_nulls(count, "new ", name, new) for name, count in more.items() if count > 0]
    # Rows that go take their nulls with them, which is no news.
    if old.shape.partition(" ")[0] == new.shape.partition(" ")[0]:
        stay = (name for name in had if name in new.columns or not new.columns)
        fewer = {name: had[name] - new.nulls.get(name, 0) for name in stay}
        said += [_nulls(count, "fewer ", name, new) for name, count in fewer.items() if count > 0]
    return said


def _renamed(old: Description, new: Description) -> dict[str, str]:
    """A column that has gone, where one of the same type and as many nulls has come."""
    had, has = old.nulls or {}, new.nulls or {}
    gone = {(old.columns[c], had[c]): c for c in had if c in old.columns and c not in new.columns}
    come = {(new.columns[c], has[c]): c for c in has if c in new.columns and c not in old.columns}
    return {name: come[alike] for alike, name in gone.items() if alike in come}


def _nulls(count: int, adjective: str, column: str, table: Description) -> str:
    noun = "NaN" if table.text.startswith("ndarray") else "null"
    return f"{count:,} {adjective}{noun}{'s' * (count != 1)}" + f" in {column}" * bool(column)


def _of_types(old: Description, new: Description) -> str:
    if not (old.columns or new.columns):
        was, now = (each.text.partition(f" {each.shape} ")[2] for each in (old, new))
        return f"{was} → {now}" * bool(was and now and was != now)
    cast = (name for name, kind in new.columns.items() if old.columns.get(name, kind) != kind)
    said = [f"{name} {old.columns[name]} → {new.columns[name]}" for name in cast]
    return some_of(said, _MOST_COLUMNS)
