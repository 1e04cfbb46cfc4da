"""One command on its way through the host: who sent it, and to which session."""

import asyncio
from contextlib import AbstractAsyncContextManager
from functools import partial
from pathlib import Path

from agentkernel.host.exploring.running import explore_for_model
from agentkernel.host.registry.host import Host
from agentkernel.host.session.live import LiveSession
from agentkernel.host.session.operation import Kind, Operation, Starter
from agentkernel.host.session.peer import Peer
from agentkernel.host.session.profile import Profile
from agentkernel.host.turn.frame import Body, take_turn
from agentkernel.masking import Secrets
from agentkernel.turns import Turn


class Call:
    def __init__(
        self,
        host: Host,
        session: LiveSession,
        peer: Peer,
        request: int | None = None,
        withdrawn: asyncio.Event | None = None,
    ) -> None:
        self.host, self.session, self.peer = host, session, peer
        self._request, self._withdrawn = request, withdrawn or asyncio.Event()

    @property
    def profile(self) -> Profile:
        profile = self.host.profiles.for_call(self.peer, self.session)
        profile.teach(self.session.secrets)
        return profile

    @property
    def secrets(self) -> Secrets:
        """The session's, with those of this call's profile among them."""
        self.profile.teach(self.session.secrets)
        return self.session.secrets

    async def refresh_settings(self) -> None:
        """Call before the settings decide what a model may see and do."""
        if self.peer.profile is None:
            await self.host.profiles.refresh(self.session.catalog.notebook)
            await self.session.claim_for(self.profile.settings.user)
        if self.peer.is_the_notebook:
            await self.host.profiles.choices.recall_key(self.profile.settings)

    def operate(self, kind: Kind) -> AbstractAsyncContextManager[Operation]:
        return self.session.operate(kind, self.starter())

    async def take_turn(self, body: Body) -> Turn:
        return await take_turn(self.session, self.starter(), body)

    def user_path(self, given: str) -> Path:
        return self.peer.resolve(given, self.session.catalog.notebook_dir)

    def starter(self, *, approves: bool = False) -> Starter:
        explorer = partial(explore_for_model, self.host, self.session)
        request = (self._request, self._withdrawn)
        return Starter(self.peer, self.profile, *request, approves=approves, explorer=explorer)
