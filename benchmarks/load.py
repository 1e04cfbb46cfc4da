"""200 sessions on one server, 20 of them in a turn at once: `python -m benchmarks.load`."""

import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from agentkernel.testing import Call, Request, ScriptedModel, python
from benchmarks.harness import heading, report, timed
from tests.support.server import Server

SESSIONS, AT_ONCE, REPLY_SECONDS = 200, 20, 0.5


def model(request: Request) -> Call | str:
    time.sleep(REPLY_SECONDS)
    return request.results[0] if request.step else python(request.prompt)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, ScriptedModel(model, delay=0.02) as scripted:
        environment = {"AGENTKERNEL_BASE_URL": scripted.url, "AGENTKERNEL_MODEL": "scripted"}
        with Server(Path(folder, "root"), env=environment) as server:
            measure(server)


def measure(server: Server) -> None:
    durations: list[float] = []

    def route(number: int) -> str:
        return str(server.session(f"n{number % 20}.ipynb", f"s{number}"))

    def turn(job: tuple[int, str]) -> bool:
        number, code = job
        began = time.perf_counter()
        answer = server.post(f"{route(number)}/turns", {"prompt": code})
        durations.append(time.perf_counter() - began)
        return bool(answer.status == 200 and answer.json["text"].strip() == str(number))

    def kernels() -> int:
        return len(psutil.Process(server.process.pid).children())

    idle = statistics.median(timed(lambda: server.get("api/status")) for _ in range(50))
    # The second turn of each session finds it paused, and needs the first one's variable.
    jobs = [(number, f"x = {number}; print(x)") for number in range(SESSIONS)]
    jobs += [(number, "print(x)") for number in range(SESSIONS)]
    latencies, most_kernels, started = [], 0, time.perf_counter()
    with ThreadPoolExecutor(AT_ONCE) as callers:
        results = [callers.submit(turn, job) for job in jobs]
        while not all(result.done() for result in results):
            latencies.append(timed(lambda: server.get("api/status")))
            most_kernels = max(most_kernels, kernels())
            time.sleep(0.05)
    seconds = time.perf_counter() - started
    for number in range(SESSIONS):
        server.post(f"{route(number)}/pause")
    heading(f"{SESSIONS} sessions, {AT_ONCE} in a turn at once")
    p99 = statistics.quantiles(latencies, n=100)[98]
    report("`/api/status` at p99, to 100 ms", p99, 0.1, "ms", 1)
    print(
        f"\n{sum(not result.result() for result in results)} of {len(jobs)} turns failed, in "
        f"{seconds:.0f} s. A turn took {statistics.median(durations):.1f} s at the median and "
        f"{statistics.quantiles(durations, n=100)[98]:.1f} s at p99, of which the model took "
        f"{2 * REPLY_SECONDS:.0f} s. /api/status took {idle * 1e3:.1f} ms idle, "
        f"{statistics.median(latencies) * 1e3:.1f} ms at the median and {max(latencies) * 1e3:.0f} "
        f"ms at worst, in {len(latencies)} samples. At most {most_kernels} kernels ran at once. "
        f"With every session paused there is {kernels()}, where the spare is 1."
    )


if __name__ == "__main__":
    main()
