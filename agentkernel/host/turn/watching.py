"""After each step, telling the model what it did to the data, so that it sees its own mistake."""

import asyncio
import re
from contextlib import suppress

from agentkernel.checkpoints.channel import checked
from agentkernel.checkpoints.effects import alteration, outline
from agentkernel.checkpoints.records import Description, Name
from agentkernel.errors import KernelError, StoreDamagedError
from agentkernel.host.session.live import LiveSession

_MOST_TABLES = 8


class Tables:
    """The frames, series and arrays as the model last heard of them, within one turn."""

    def __init__(self, session: LiveSession) -> None:
        self._session, self._start = session, session.history.checkpoint
        self._told: dict[str, Description] | None = None

    async def tell_after(self, code: str) -> None:
        """It does not wait for a save, which would keep the model waiting."""
        kernel, words = self._session.kernel, sorted(set(re.findall(r"\w+", code)))
        # The next save reports either failure.
        with suppress(KernelError, StoreDamagedError):
            answer, _ = await kernel.current.call("tables.watching.after_step", {"words": words})
            now = checked(answer, dict[Name, Description])
            if now and self._told is None:
                self._told = await asyncio.to_thread(kernel.checkpoints.described, self._start)
            told, self._told = self._told or {}, now
            old = {name: told[name] for name in now if name in told and told[name].shape}
            altered = {name: alteration(was, now[name]) for name, was in old.items()}
            said = [f"{name}: {what}" for name, what in altered.items() if what]
            said += [f"new {name} ({outline(now[name])})" for name in now if name not in old]
            if said:
                listed = " · ".join(said[:_MOST_TABLES]) + " · …" * (len(said) > _MOST_TABLES)
                await self._session.inform(f"The data after that step: {listed}")
