"""Which third-party distributions cells have imported. `importlib.metadata` is too slow for it."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from .. import packages
from .process import bound_packages

_NOT_THIRD_PARTY = {"__main__", "_agentkernel", "__mp_main__", *sys.stdlib_module_names}
# The engine's own imports count only when a variable holds them.
_OURS = {"cloudpickle", "xxhash"}


class Imported:
    def __init__(self) -> None:
        self.versions: dict[str, str] = {}
        self._looked_up: set[str] = set()
        self._module_count = 0

    def expect(self, versions: dict[str, str]) -> None:
        """After a restore, what the checkpoint's cells imported counts, and nothing else so far."""
        self.versions = versions
        self._looked_up = {name.partition(".")[0] for name in list(sys.modules)}

    def update(self) -> dict[str, str]:
        names = bound_packages()
        if len(sys.modules) != self._module_count:
            self._module_count = len(sys.modules)
            loaded = {name for name in list(sys.modules) if "." not in name}
            names |= loaded - packages.loaded_before_adoption - _OURS
        by_folder: dict[str, set[str]] = {}
        for name in names - self._looked_up - _NOT_THIRD_PARTY:
            self._looked_up.add(name)
            if spec := getattr(sys.modules.get(name), "__spec__", None):
                for place in spec.submodule_search_locations or filter(None, [spec.origin]):
                    by_folder.setdefault(os.path.dirname(place), set()).add(name)
        for folder, modules in by_folder.items():
            with suppress(OSError):
                self.versions |= _distributions(Path(folder), modules)
        return self.versions


def _distributions(site: Path, modules: set[str]) -> dict[str, str]:
    entries = set(os.listdir(site))
    found = {}
    for entry in sorted(entry for entry in entries if entry.endswith(".dist-info")):
        name, _, version = entry.removesuffix(".dist-info").partition("-")
        if name.lower() in entries:
            provides = name.lower() in modules
        else:
            with suppress(FileNotFoundError):
                provides = False
                files = b"\n" + (site / entry / "RECORD").read_bytes()
                provides = any(f"\n{m}{end}".encode() in files for m in modules for end in "/.")
        if provides:
            found[name.replace("_", "-").lower()] = version
    return found
