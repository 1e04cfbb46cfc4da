"""Text that must not be stored as it is: the work folder, which moves, and passed-in secrets."""

import re

from .. import runtime

# No environment variable can have this name.
WORK = "="


class Placeholders:
    def __init__(self) -> None:
        here = runtime.current()
        passed = {name: here.baseline_environ.get(name, "") for name in sorted(here.secrets)}
        self._values = passed | {WORK: str(here.work)}
        secrets = runtime.secret_values()
        self._keys = {text: name for name, text in passed.items() if text in secrets}
        self._keys |= dict.fromkeys([str(here.work), *here.links], WORK)
        self._links = here.links
        longest_first = sorted(self._keys, key=len, reverse=True)
        self._pattern = re.compile(f"({'|'.join(map(re.escape, longest_first))})")
        self._needles = {t.encode(errors="surrogatepass"): key for t, key in self._keys.items()}

    @property
    def identity(self) -> object:
        """A pickle that was checked against another is no longer known to be free of these."""
        return dict(self._keys)

    def disregard(self) -> None:
        """For a pickle that is not going to be stored."""
        self._needles = {}

    def found_in(self, data: bytes | bytearray) -> list[str]:
        return [key for needle, key in self._needles.items() if needle in data]

    def masked(self, text: str) -> str:
        return self._pattern.sub("…", text)

    def split(self, text: str) -> tuple[str, ...] | None:
        """Plain parts with a key between each two, or None if there is nothing to replace."""
        for link, target in self._links.items():
            text = text.replace(link, target)
        parts = self._pattern.split(text)
        if len(parts) == 1:
            return None
        return tuple(self._keys[part] if at % 2 else part for at, part in enumerate(parts))

    def join(self, parts: tuple[str, ...]) -> str:
        for key in parts[1::2]:
            if not self._values.get(key):
                raise LookupError(f"it holds the value of {key}, which pass_env no longer gives")
        text = "".join(self._values[part] if at % 2 else part for at, part in enumerate(parts))
        return runtime.current().as_seen(text)
