"""A real Kernel Gateway on loopback, and a relay in front of it whose line a test can cut."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from jupyter_server.gateway.gateway_client import GatewayClient

TOKEN = "test-gateway-token"


@dataclass
class Gateway:
    port: int
    # The gateway's home, with its kernels' temporary folders in `tmp`.
    folder: Path

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def kernels(self):
        headers = {"Authorization": f"token {TOKEN}"}
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(
            urllib.request.Request(f"{self.url}/api/kernels", headers=headers)
        ) as response:
            return {kernel["id"] for kernel in json.load(response)}


@contextmanager
def running_gateway():
    """This process's `GatewayClient` holds the token meanwhile."""
    # pytest's own folders are too deep for the Unix sockets that multiprocessing makes in them.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        yield from _serve(Path(folder).resolve())


def _serve(folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        gateway = Gateway(probe.getsockname()[1], folder)
    (folder / "tmp").mkdir()
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(
            [
                *(sys.executable, "-m", "kernel_gateway", "--ip=127.0.0.1"),
                *(f"--port={gateway.port}", "--port_retries=0"),
                "--JupyterWebsocketPersonality.list_kernels=True",
                "--KernelRestarter.time_to_dead=0.3",
                "--KernelManager.shutdown_wait_time=1",
            ],
            env={
                "PATH": os.environ["PATH"],
                "HOME": str(folder),
                "TMPDIR": str(folder / "tmp"),
                "KG_AUTH_TOKEN": TOKEN,
                "KG_ENV_PROCESS_WHITELIST": "HOME,TMPDIR",
            },
            cwd=folder,
            stdout=log,
            stderr=log,
        )
    client = GatewayClient.instance()
    token_before, client.auth_token = client.auth_token, TOKEN
    try:
        while True:
            assert process.poll() is None, (folder / "log").read_text()
            with suppress(OSError):
                gateway.kernels()
                break
            time.sleep(0.1)
        yield gateway
    finally:
        client.auth_token = token_before
        process.terminate()
        process.wait()


class Relay:
    def __init__(self, port):
        self._port = port
        self._loop = asyncio.get_running_loop()
        self._writers = []
        self.url = None
        self.refusing = False
        # Bytes in a direction named here ("up" or "down") vanish, as on a line that is failing.
        self.losing = set()
        self.carried = {"up": 0, "down": 0}

    def cut(self):
        """Drop every connection. Any thread may call this."""
        self._loop.call_soon_threadsafe(self._drop_connections)

    def _drop_connections(self):
        while self._writers:
            self._writers.pop().transport.abort()
        self.losing.clear()

    async def serve(self, reader, writer):
        if self.refusing:
            writer.transport.abort()
            return
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._port)
        self._writers += [writer, far_writer]
        await asyncio.gather(
            self._carry("up", reader, far_writer), self._carry("down", far_reader, writer)
        )

    async def _carry(self, direction, reader, writer):
        with suppress(OSError):
            while data := await reader.read(2**16):
                self.carried[direction] += len(data)
                if direction not in self.losing:
                    writer.write(data)
                    await writer.drain()
        writer.close()


@asynccontextmanager
async def relay_to(gateway):
    relay = Relay(gateway.port)
    server = await asyncio.start_server(relay.serve, "127.0.0.1", 0)
    relay.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    try:
        yield relay
    finally:
        server.close()
        relay.cut()
