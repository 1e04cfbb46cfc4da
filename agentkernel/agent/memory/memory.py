"""Remembering, forgetting and searching, for the user and through the memory tool."""

import hashlib
import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from jupyter_core.paths import jupyter_data_dir
from msgspec.structs import replace

from agentkernel.agent.memory.file import MemoryItem, Scope, read_items, write_items
from agentkernel.entries.base import Json, sendable
from agentkernel.errors import AgentKernelError, InvalidInputError, LimitExceededError, StorageError
from agentkernel.masking import excerpt
from agentkernel.settings import Settings
from agentkernel.store import durable

MAX_KEY_LENGTH = 200
MAX_TEXT_LENGTH = 10_000
MAX_FACTS = 2000
MAX_SUMMARIES = 500
MAX_SUMMARY_LENGTH = 4000
MAX_RESULTS = 10
_MAX_FOUND_LENGTH = 12_000
_LOCK_SECONDS = 30
_QUICK_BYTES = 4096


def user_key(user: str) -> str:
    """What stands for a user on the disk, where their id could be a path or an address."""
    return hashlib.sha256(user.encode(errors="surrogatepass")).hexdigest()[:32]


def users_with_memory(settings: Settings) -> list[str | None]:
    return [None, *(folder.name for folder in _top(settings).glob("users/*"))]


def _top(settings: Settings) -> Path:
    return Path(settings.memory_dir or Path(jupyter_data_dir(), "agentkernel", "memory"))


class Memory:
    """The user's memory and one project's. Any number of processes may use it at once."""

    def __init__(self, settings: Settings, project: Path, user: str | None = None) -> None:
        """`user` is a `user_key`. With none, it is the memory of whoever runs this."""
        self._folder = _top(settings) / "users" / user if user else _top(settings)
        self._retention = settings.memory_retention
        project = project.resolve()
        label = re.sub(r"[^A-Za-z0-9_-]+", "-", project.name)[:40]
        identity = hashlib.sha256(os.fsencode(project)).hexdigest()[:12]
        self.files: dict[Scope, Path] = {
            "user": self._folder / "user.json",
            "project": self._folder / "projects" / f"{label}-{identity}.json",
        }

    @property
    def is_slow_to_read(self) -> bool:
        """Whether `items` has much to parse, or may wait for the lock."""
        size = 0
        for path in self.files.values():
            with suppress(OSError):
                size += path.stat().st_size
        return size > (_QUICK_BYTES if self._retention is None else 0)

    def items(self) -> list[MemoryItem]:
        """The user's items, then the project's, which win where both have a key."""
        stored = self._read()
        current = self._current(stored)
        if len(current) < len(stored):
            # Editing removes what has expired. Memory that is read-only can still be read.
            with suppress(StorageError), self._editing():
                pass
        return current

    def remember(self, key: str, text: str, scope: str = "project") -> MemoryItem:
        """Add a fact, or replace the one that has this key in this scope."""
        key, text = _checked("key", key, MAX_KEY_LENGTH), _checked("text", text, MAX_TEXT_LENGTH)
        if scope not in ("user", "project"):
            raise InvalidInputError(f'A memory\'s scope is "project" or "user", not {scope!r}.')
        fact = MemoryItem(key, text, "user" if scope == "user" else "project", "fact", time.time())
        with self._editing() as items:
            items[:] = [item for item in items if (item.key, item.scope) != (key, scope)]
            if sum(item.kind == "fact" and item.scope == scope for item in items) >= MAX_FACTS:
                message = f"The {scope} memory is full, at {MAX_FACTS} facts. Forget some first."
                raise LimitExceededError(message)
            items.append(fact)
        return fact

    def forget(self, key: str, scope: Scope | None = None) -> bool:
        """Remove a key from one scope or both, with the lines of summaries that quote its fact."""

        def goes(item: MemoryItem) -> bool:
            return item.key == key.strip() and scope in (None, item.scope)

        if not any(map(goes, self.items())):
            return False
        with self._editing() as items:
            facts = [item.text for item in items if goes(item) and item.kind == "fact"]
            kept = [_without(item, facts) for item in items if not goes(item)]
            items[:] = [item for item in kept if item.text]
        return True

    def inherit(self, former: "Memory") -> None:
        """Copy the items of another project, except where this one has the key."""
        if theirs := read_items(former.files["project"], "project"):
            with self._editing() as items:
                taken = {item.key for item in items if item.scope == "project"}
                items += [item for item in theirs if item.key not in taken]

    def add_summary(self, session_id: str, title: str, text: str) -> None:
        """Replace a session's summary. Past `MAX_SUMMARIES`, the oldest goes."""
        key = f"session:{session_id}"
        text = excerpt(sendable(f"{title}\n{text}"), MAX_SUMMARY_LENGTH)
        with self._editing() as items:
            items[:] = [item for item in items if item.key != key]
            items.append(MemoryItem(key, text, "project", "summary", time.time()))
            summaries = [item for item in items if item.kind == "summary"]
            for old in sorted(summaries, key=lambda item: item.updated)[:-MAX_SUMMARIES]:
                items.remove(old)

    def search(self, query: str) -> list[MemoryItem]:
        """The items with the rarest of the query's words, or for no words the newest."""
        texts = {item: f"{item.key} {item.text}".casefold() for item in self.items()}
        words = set(re.findall(r"\w+", excerpt(query, MAX_TEXT_LENGTH).casefold()))
        scores = dict.fromkeys(() if words else texts, 0.0)
        for word in words:
            found = [item for item, text in texts.items() if word in text]
            for item in found:
                scores[item] = scores.get(item, 0) + 1 / len(found)
        return sorted(scores, key=lambda item: (-scores[item], -item.updated))[:MAX_RESULTS]

    def _read(self) -> list[MemoryItem]:
        return [item for scope, path in self.files.items() for item in read_items(path, scope)]

    def _current(self, items: list[MemoryItem]) -> list[MemoryItem]:
        now, retention = time.time(), self._retention
        return [item for item in items if retention is None or now - item.updated < retention]

    @contextmanager
    def _editing(self) -> Iterator[list[MemoryItem]]:
        try:
            durable.make_folder(self._folder)
            with FileLock(self._folder / ".lock", timeout=_LOCK_SECONDS):
                before = self._read()
                items = self._current(before)
                yield items
                for scope, path in self.files.items():
                    after = [item for item in items if item.scope == scope]
                    if after != [item for item in before if item.scope == scope]:
                        write_items(path, after)
        except Timeout:
            message = f"Another process keeps the memory in {self._folder} locked. Try again."
            raise StorageError(message) from None
        except OSError as error:
            raise StorageError(
                f"Cannot write the memory in {self._folder}: {error.strerror or error}. Point the "
                "memory_dir setting at a folder that you can write."
            ) from error


def item_line(item: MemoryItem) -> str:
    """An item as the model reads it. It is one line, so that it can be found and taken out."""
    label = item.scope if item.kind == "fact" else "past session"
    key, text = (json.dumps(part, ensure_ascii=False) for part in (item.key, item.text))
    return f"- [{label}] {key}: {text}"


def run_memory_tool(memory: Memory, input: Json) -> tuple[str, bool]:
    """Carry out a call of the memory tool. Returns its text, and whether that is an error."""
    try:
        match input.get("action"):
            case "remember":
                scope = input.get("scope") or "project"
                item = memory.remember(input.get("key", ""), input.get("text", ""), scope)
                return f"Remembered:\n{item_line(item)}", False
            case "forget":
                key = _checked("key", input.get("key"), MAX_KEY_LENGTH)
                if memory.forget(key):
                    return f"Forgot {key!r}.", False
                return f"No memory has the key {key!r}. Search to find the right one.", True
            case "search":
                lines = [item_line(item) for item in memory.search(str(input.get("query") or ""))]
                while len(lines) > 1 and sum(map(len, lines)) > _MAX_FOUND_LENGTH:
                    lines.pop()
                return "\n".join(["Found:", *lines]) if lines else "Nothing matches.", False
        return "The action must be remember, forget or search.", True
    except AgentKernelError as error:
        return str(error), True


def _checked(what: str, value: object, limit: int) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InvalidInputError(f"A memory's {what} must be text that is not empty.")
    if len(value) > limit:
        message = (
            f"A memory's {what} can have {limit:,} characters, not {len(value):,}. Shorten it."
        )
        raise LimitExceededError(message)
    return sendable(value.strip())


def _without(item: MemoryItem, facts: list[str]) -> MemoryItem:
    if item.kind == "fact" or not facts:
        return item
    quotes = "|".join(re.escape(fact.rstrip(".") or fact) for fact in facts)
    pattern = rf"^.*?(?<!\w)(?:{quotes})(?!\w).*\n?"
    return replace(item, text=re.sub(pattern, "", item.text, flags=re.I | re.M).strip())
