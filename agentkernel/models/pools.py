"""Connections in several small pools, since a pool goes through all of its own for each request.

With a hundred turns in one pool, that took a sixth of the host's time.
"""

from collections.abc import AsyncIterator, Callable

import httpx2

_REQUESTS_IN_A_POOL = 10


class Pools(httpx2.AsyncBaseTransport):
    """The first with room is used, so that a few requests share their open connections."""

    def __init__(self, new_pool: Callable[[], httpx2.AsyncBaseTransport]) -> None:
        self._new_pool = new_pool
        self._under_way = {new_pool(): set[object]()}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        roomy = (each for each, its in self._under_way.items() if len(its) < _REQUESTS_IN_A_POOL)
        pool = next(roomy, None) or self._new_pool()
        (under_way := self._under_way.setdefault(pool, set())).add(request)
        try:
            response = await pool.handle_async_request(request)
        except BaseException:
            under_way.discard(request)
            raise
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _Body(response.stream, lambda: under_way.discard(request))
        return response

    async def aclose(self) -> None:
        for pool in list(self._under_way):
            await pool.aclose()


class _Body(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, on_close: Callable[[], None]) -> None:
        self._stream, self._on_close = stream, on_close

    def __aiter__(self) -> AsyncIterator[bytes]:
        return aiter(self._stream)

    async def aclose(self) -> None:
        self._on_close()
        await self._stream.aclose()
