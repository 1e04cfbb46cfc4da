"""Take the state outside variables through a save and a restore, along with the variables."""

from typing import Any

from .. import adapters
from ..outside import running
from ..outside.entries import Entries, Entry, Loss
from ..outside.project import belongs_to_code
from ..outside.tracking import outside
from .loading import Steps
from .reasons import reason_for
from .survey import Records
from .watchdog import Watchdog

# In the order that they are put back.
_KINDS = ["adapter", "settings", "attributes", "attribute", "deleted", "registered"]
_KINDS += ["result", "order"]


def is_entry(name: str) -> bool:
    return not name.isidentifier()


class Values:
    """Entries as they are pickled."""

    def __init__(self) -> None:
        self._latest: dict[str, Any] = {}
        # These stay the same objects while they can, as it is by identity that a loss is known
        # again, and that what hung is not tried again.
        self._unsaved: dict[str, Any] = {}

    def of(self, entries: Entries) -> dict[str, Any]:
        self._latest = {}
        for name, entry in entries.items():
            value, known = entry if isinstance(entry, Loss) else entry[:3], self._unsaved.get(name)
            self._latest[name] = known if known and _is_same(known, value) else value
        return self._latest

    def sift(self, records: Records, entries: Entries) -> None:
        """Leave out of `records` what could not be saved and will not be missed."""
        unsaved = [name for name in entries if not records.variables[name]["value"]]
        self._unsaved = {name: self._latest[name] for name in unsaved}
        self._latest = {}
        for name in unsaved:
            if isinstance(entry := entries[name], Entry) and entry.dispensable:
                del records.variables[name]


def can_rewind(entries: Entries, now: Records, target: Records, stale: set[str]) -> bool:
    """Whether this kernel can be brought to the entries of `target`, as a new one would be."""
    if running.is_anything_running():
        return False
    for name in filter(is_entry, now.variables.keys() | target.variables.keys()):
        had, wanted = now.variables.get(name), target.variables.get(name)
        if wanted and (had == wanted if not wanted["value"] else name not in stale):
            continue
        if name in entries and not outside.can_replace(
            entries[name], bool(wanted and wanted["value"])
        ):
            return False
    return True


def put_back(loaded: dict[str, Any], edited: set[str], watchdog: Watchdog) -> Steps[dict[str, str]]:
    """Returns what failed, and why. `edited` names the modules whose code is not what it was."""
    lost = {}
    for name, (kind, place, content) in sorted(loaded.items(), key=lambda item: _rank(*item[1])):
        if place[0] in edited and belongs_to_code(place):
            continue
        yield name
        try:
            with watchdog.watching():
                outside.put(kind, place, content)
        except BaseException as error:
            lost[name] = reason_for(error)
    return lost


def _rank(kind: str, place: tuple[Any, ...], _: Any) -> tuple[int, int, int]:
    order = _KINDS.index(kind) if kind in _KINDS else len(_KINDS)
    return order, adapters.ORDER.get(place[0], 0), len(place)


def _is_same(known: Any, value: Any) -> bool:
    try:
        is_attribute = type(value) is tuple and value[0] == "attribute"
        return known[2] is value[2] if is_attribute else bool(known == value)
    except Exception:  # A setting may be an array.
        return False
