"""A process's first prompt, which has an SDK to import: `python -m benchmarks.first_prompt`."""

import itertools
import tempfile
import time
from pathlib import Path

from benchmarks.harness import first_line, heading, medians, report, slow_model, timed
from tests.support.server import Server

OURS = """
import sys
from agentkernel import Session
assert Session.open(sys.argv[2], sys.argv[3], base_url=sys.argv[1]).run("Hello").status == "ok"
print(flush=True)
"""
BARE = """
import sys, anthropic
client = anthropic.Anthropic(base_url=sys.argv[1], api_key="none")
said = [{"role": "user", "content": "Hello"}]
assert list(client.messages.create(model="m", max_tokens=99, messages=said, stream=True))
print(flush=True)
"""
TYPING_SECONDS = 4


def first_cell(server: Server, notebook: str) -> float:
    with server.kernel(notebook) as kernel:
        time.sleep(TYPING_SECONDS)
        return timed(lambda: kernel.run("%%agent\nHello"))


def under_a_server(root: Path, url: str) -> tuple[float, float]:
    with Server(root, env={"AGENTKERNEL_BASE_URL": url}) as server:
        return first_cell(server, "first.ipynb"), first_cell(server, "second.ipynb")


def main() -> None:
    heading("A first prompt, with a model that answers at once")
    names = map(str, itertools.count())
    with tempfile.TemporaryDirectory() as folder, slow_model(0) as url:
        ours, bare = medians(
            9,
            lambda: first_line(OURS, url, folder, next(names))[1],
            lambda: first_line(BARE, url)[1],
        )
        report("In a fresh process, to a bare call of the SDK", ours, bare, "ms", 1.15)
        pairs = [under_a_server(Path(folder, next(names)), url) for _ in range(3)]
        first, later = (sorted(column)[1] for column in zip(*pairs, strict=True))
        print(
            f"\nUnder a server: {first * 1e3:.0f} ms, and {later * 1e3:.0f} ms in a later notebook."
        )


if __name__ == "__main__":
    main()
