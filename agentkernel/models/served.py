"""A model behind any provider: what it takes, one request to it, and what that cost."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing
from dataclasses import replace

from agentkernel.entries.blocks import Message
from agentkernel.models import catalog, failures, network
from agentkernel.models.access import Access
from agentkernel.models.connection import Connection, connect, unusable
from agentkernel.models.deltas import Counted, Delta, Warned
from agentkernel.models.describing import Description, describe
from agentkernel.models.interface import Abilities, ModelFailure, Request, broken_reply
from agentkernel.models.prices import Listing, find_listing
from agentkernel.models.provider import Provider, Terms
from agentkernel.settings import Settings
from agentkernel.threads import FEW, in_thread_if

_ASSUMED_WINDOW = 200_000
_ASSUMED_OUTPUT = 8192
_USUAL_OUTPUT = 64_000
# Each request pays for the whole conversation again, and in full once the cache has expired.
_ECONOMICAL = 200_000
_SMALL_WINDOW = 16_000
# The strictest servers take 100 images and 32 MB, and base64 adds a third.
_MAX_IMAGES = 90
_MAX_IMAGE_BYTES = 18_000_000
_CONNECT_SECONDS = 10


class ServedModel:
    """Serves one turn, so it says each warning once."""

    def __init__(
        self, provider: Provider, settings: Settings, find_access: Callable[[], Access]
    ) -> None:
        self.name = settings.model
        # Logs from before there were providers hold the bare name.
        self.identity = (
            self.name if provider.name == "anthropic" else f"{provider.name} {self.name}"
        )
        self._provider = provider
        self._settings = settings
        self._find_access = find_access
        self._connection: Connection | None = None
        self._listing: Listing | None = None
        self._description: Description | None = None
        self._warned: set[str] = set()

    async def connect(self) -> Connection:
        if self._connection is None:
            connection = await connect(self._provider, self._find_access())
            if self.name not in connection.listings:
                place = (self.name, self._provider.seller, connection.url)
                connection.listings[self.name] = await asyncio.to_thread(find_listing, *place)
            self._connection, self._listing = connection, connection.listings[self.name]
        return self._connection

    async def abilities(self) -> Abilities:
        terms, listing = await self._terms(), self._listing
        return Abilities(
            window=terms.traits.window or _ASSUMED_WINDOW,
            window_is_known=terms.traits.window is not None,
            economical=min(_ECONOMICAL, (listing and listing.dearer_after) or _ECONOMICAL),
            max_output=terms.max_output,
            max_images=_MAX_IMAGES,
            max_image_bytes=_MAX_IMAGE_BYTES,
            sees_images=terms.traits.sees_images,
            is_priced=listing is not None,
            caches=bool(terms.cache and catalog.claude(self.name)),
        )

    def accepted(self, message: Message) -> Message:
        return self._provider.api.accepted(message, self.name)

    async def stream(self, request: Request) -> AsyncGenerator[Delta]:
        connection = await self.connect()
        learned = connection.learned.setdefault(self.name, {})
        while True:
            terms, begun = await self._terms(), False
            try:
                async with aclosing(self._attempt(connection, request, terms)) as deltas:
                    async for delta in deltas:
                        if not begun:
                            begun = connection.has_answered = True
                            for warning in self._warnings(terms):
                                yield warning
                        yield delta
                return
            except failures.Refusal as refusal:
                options = self._provider.api.options
                if not begun and (changes := failures.adjustment(refusal, terms, options)):
                    learned.update(changes)
                    continue
                refusal.said = connection.secrets.mask(refusal.said)
                failure = failures.explain(refusal, self.name, self._provider, connection.access)
                learned.update(failures.lesson(refusal, failure))
            except ModelFailure as other:
                failure = other
            if failure.code == "AUTHENTICATION_FAILED" and connection.client.renew:
                connection.is_stale = True
            raise failure

    async def _attempt(
        self, connection: Connection, request: Request, terms: Terms
    ) -> AsyncGenerator[Delta]:
        api, sdk, patience = self._provider.api, connection.sdk, self._settings.model_timeout
        asked = terms if request.cache else replace(terms, cache=None)
        is_long = bool(request.images) or len(request.messages) > FEW
        arguments = await in_thread_if(is_long, api.parameters, request, asked)
        timeout = sdk.Timeout(patience or None, connect=_CONNECT_SECONDS)
        create, parser = api.create(connection.client.sdk), api.parser(terms)
        await connection.renew()
        try:
            async with await create(stream=True, timeout=timeout, **arguments) as events:
                async for event in events:
                    for delta in parser.deltas(event.to_dict(warnings=False)):
                        yield delta
        except sdk.APIStatusError as error:
            raise failures.Refusal(error.status_code, error.body, error.response.headers) from None
        except sdk.APIConnectionError as error:
            way, answered = connection.access.route, connection.has_answered
            failure = network.unreachable(error, way, connection.url, patience, answered)
            message, remedy = connection.secrets.mask(failure.message), failure.remedy
            raise ModelFailure(failure.code, message, remedy, retries=failure.retries) from None
        except sdk.APIError as error:
            raise failures.Refusal(200, error.body) from None
        except connection.sdk_errors as error:
            raise unusable(connection.secrets.mask(str(error)), connection.access) from None
        except (ModelFailure, failures.Refusal):
            raise
        except Exception as error:
            # The SDKs check nothing that they decode, and Bedrock's decoder has errors of its own.
            how = f"was not in the format of {api.title} ({type(error).__name__})"
            raise broken_reply(how) from None

    async def _traits(self) -> catalog.Traits:
        connection = await self.connect()
        if self._description is None:
            if self.name in connection.described:
                self._description = Description(connection.described[self.name])
            else:
                found = await describe(connection, self.name)
                if found and not found.by_ollama:
                    connection.described[self.name] = found.traits
                self._description = found or Description()
        traits = catalog.assumed(self.name)
        if traits.window is None and self._listing:
            traits = replace(traits, window=self._listing.window)
        return replace(traits, **self._description.traits | connection.learned.get(self.name, {}))

    async def _terms(self) -> Terms:
        traits, settings = await self._traits(), self._settings
        window = traits.window or _ASSUMED_WINDOW
        effort = catalog.nearest_effort(settings.effort, traits.efforts)
        # A server that runs the model itself states a window, and has no other limit on a reply.
        served = self._description and "window" in self._description.traits
        if settings.max_output:
            output = min(settings.max_output, traits.max_output or window, window // 2)
        else:
            # Thinking that is cut off is paid for and lost, so the highest efforts get it all.
            usual = window if effort in ("xhigh", "max") else _USUAL_OUTPUT
            guess = _USUAL_OUTPUT if served else _ASSUMED_OUTPUT
            output = min(traits.max_output or guess, usual, window // 4)
        known = bool(settings.max_output or traits.max_output or served)
        cache = None if settings.cache == "off" else settings.cache
        return Terms(self.name, traits, output, known, effort, cache)

    def _warnings(self, terms: Terms) -> Iterator[Warned]:
        texts, wanted, window = [], self._settings.effort, terms.traits.window or 0
        if terms.effort != wanted:
            instead = f"so {terms.effort} is used" if terms.effort else "so it is left out"
            texts.append(f"{self.name} does not take the effort {wanted}, {instead}.")
        if self._description and self._description.by_ollama and 0 < window < _SMALL_WINDOW:
            texts.append(
                f"Ollama gives {self.name} a window of only {window:,} tokens, so older messages "
                "soon become a summary. Start Ollama with OLLAMA_CONTEXT_LENGTH=32768 or more."
            )
        for text in texts:
            if text not in self._warned:
                self._warned.add(text)
                yield Warned(text)

    def cost(self, counted: Counted) -> float | None:
        if counted.cost is not None or self._listing is None:
            return counted.cost
        return self._listing.cost(counted.usage, counted.hour_writes)
