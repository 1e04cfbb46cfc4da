"""Many requests at once: none is held back, and each is served in its turn."""

import asyncio
import threading

import httpx2
import pytest

from agentkernel.host.registry.pacing import Pacer
from agentkernel.models.pools import Pools
from agentkernel.testing.wire import LoopbackServer

pytestmark = pytest.mark.anyio


async def test_pools_are_added_only_for_requests_that_are_under_way():
    together, made = threading.Barrier(25, timeout=60), []

    def answer(exchange):
        if exchange.path == "/together":
            together.wait()
        if exchange.path != "/broken":
            exchange.send_json(200, {"path": exchange.path})
        exchange.close_connection = True

    def new_pool():
        made.append(httpx2.AsyncHTTPTransport(verify=False))
        return made[-1]

    with LoopbackServer(answer) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        async with httpx2.AsyncClient(transport=Pools(new_pool), base_url=url) as client:
            for _ in range(12):
                assert (await client.get("/alone")).json() == {"path": "/alone"}
                with pytest.raises(httpx2.RemoteProtocolError):
                    await client.get("/broken")
            assert len(made) == 1
            await asyncio.gather(*(client.get("/together") for _ in range(25)))
        server.shutdown()
    assert len(made) == 3


async def test_a_crowd_starts_one_after_another_and_waits_for_nobodys_end():
    pacer, steps, last_began = Pacer(), [], asyncio.Event()

    async def work(number):
        for _ in range(5):
            steps.append(number)
            await asyncio.sleep(0)
        if number == 9:
            last_began.set()
        await last_began.wait()

    crowd = [asyncio.create_task(pacer.paced(lambda n=n: work(n))) for n in range(10)]
    await asyncio.sleep(0)
    crowd.pop(4).cancel()
    await asyncio.gather(*crowd)
    assert steps == sorted(steps) and set(steps) == set(range(10)) - {4}
