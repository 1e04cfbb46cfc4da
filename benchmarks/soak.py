"""Kill the host or the kernel at random moments, and check that nothing acknowledged is lost.

    python -m benchmarks.soak --kills 200

Then it plays random stories of turns and moves against a simple model. Each run prints a new seed,
which fixes the stories, and the dice for actions, victims and delays. Where a kill lands depends on
the machine.
"""

import argparse
import io
import json
import multiprocessing
import random
import tempfile
import time
from collections import Counter
from contextlib import redirect_stdout, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil

from agentkernel import AgentKernelError, Session, Turn
from agentkernel.cli import main as command_line
from agentkernel.testing import Call, Request, ScriptedModel, python
from tests.support.travels import tell_stories

ACTIONS = ("execute", "run", "undo", "redo", "fork", "gc", "accept", "explore")
_PATIENCE = 120
# The ledger is outside the session, where no undo reaches. The noise makes a save take a while.
_STEP = """
import json, os
with open({ledger!r}, "a") as _ledger: _ledger.write("{tag}\\n")
done = [*globals().get("done", []), "{tag}"]
noise = os.urandom(2_000_000)
with open("{tag}.mark", "wb") as _mark: _mark.write(noise[:1000])
del _ledger, _mark
os.system("sleep 600 > /dev/null 2>&1 &")
print(json.dumps([done, [name[:-5] for name in os.listdir() if name.endswith(".mark")]]))
"""


def reply(request: Request) -> str | Call:
    return "Done." if request.step else python(request.prompt)


def serve(pipe: Connection, notebook: Path, settings: dict[str, Any]) -> None:
    """The host's process. It answers each action with its result, or with its error."""

    def command(name: str) -> str:
        limit = f"history_limit={settings['history_limit']}"
        with redirect_stdout(io.StringIO()) as printed:
            failed = command_line([name, str(notebook), "--set", limit])
        return printed.getvalue() if failed else ""

    def try_fork(name: str, code: str) -> Turn:
        with Session.open(notebook, name, create=False, **settings) as fork:
            turn = fork.execute(code)
            fork.delete()
        return turn

    def explore(approaches: dict[str, str]) -> None:
        for fork in session.explore(approaches).values():
            fork.close()

    with Session.open(notebook, **settings) as session:
        special: dict[str, Any] = {
            "fork": lambda name: session.fork(name).close(),
            "explore": explore,
            "try-fork": try_fork,
            "gc": lambda: command("gc"),
            "verify": lambda: command("verify"),
            "sessions": lambda: [info.name for info in Session.list(notebook)],
        }
        for action, *arguments in iter(pipe.recv, None):
            try:
                pipe.send((special.get(action) or getattr(session, action))(*arguments))
            except AgentKernelError as error:
                pipe.send(error)


class Soak:
    def __init__(self, folder: Path, model_url: str, seed: int, isolation: str) -> None:
        self.notebook, self.ledger = folder / "project" / "soak.ipynb", folder / "ledger" / "steps"
        for path in (self.notebook, self.ledger):
            path.parent.mkdir()
        self.settings = {
            "base_url": model_url,
            "isolation": isolation,
            "approval": "auto",
            "write_paths": [self.ledger.parent],
            "history_limit": "15MB",
            "warm_spare": False,
        }
        self.random = random.Random(seed)
        self.kills: Counter[tuple[str, str]] = Counter()
        self.seconds = dict.fromkeys(ACTIONS, 0.05)
        self.steps = 0
        # The turns' numbers on the current branch, and the branches that redo would return to.
        self.branch: list[int] = []
        self.undone: list[list[int]] = []
        # What the host answered for each turn, and the tag of each turn whose step was kept.
        self.acknowledged: dict[int, str] = {}
        self.kept: dict[int, str] = {}

    def run(self, kills: int) -> None:
        self.start_host()
        try:
            self.check_next_turn()
            while self.kills.total() < kills:
                action = self.random.choice([*ACTIONS, "execute", "run"])
                if action == "redo":
                    self.act("undo")
                self.act(action, victim=self.random.choice(["host", "kernel"]))
            assert self.ask("verify") == ""
            family = self.family()
            self.pipe.send(None)
            self.host.join(_PATIENCE)
            self.await_end(family)
        finally:
            self.host.kill()

    def start_host(self) -> None:
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["anthropic", "agentkernel.host.connection"])
        self.pipe, far_end = context.Pipe()
        self.host = context.Process(target=serve, args=(far_end, self.notebook, self.settings))
        self.host.start()
        far_end.close()

    def family(self) -> list[psutil.Process]:
        return psutil.Process(self.host.pid).children(recursive=True)

    def await_end(self, processes: list[psutil.Process]) -> None:
        deadline = time.monotonic() + 20
        while left := list(filter(_is_alive, processes)):
            assert time.monotonic() < deadline, f"Processes were left: {left}"
            time.sleep(0.01)

    def answer(self) -> Any:
        assert self.pipe.poll(_PATIENCE), "The host hangs."
        return self.pipe.recv()

    def ask(self, *request: str) -> Any:
        self.pipe.send(request)
        answer = self.answer()
        assert not isinstance(answer, Exception), f"{request[0]} failed: {answer!r}"
        return answer

    def new_step(self) -> tuple[str, str]:
        self.steps += 1
        tag = f"step{self.steps}"
        return tag, _STEP.format(tag=tag, ledger=str(self.ledger))

    def act(self, action: str, victim: str | None = None) -> Any:
        """Do one action, and kill `victim` in the middle of it unless it ends too soon."""
        tag, code = self.new_step()
        forks = dict([(tag, code), self.new_step()][: {"fork": 1, "explore": 2}.get(action, 0)])
        given = {"execute": [code], "run": [code], "fork": [tag], "explore": [forks]}
        family, accepted = self.family(), self.accepted()
        delay = self.random.random() * self.seconds[action]
        began = time.monotonic()
        self.pipe.send((action, *given.get(action, [])))
        if victim is None or self.pipe.poll(delay) or not family:
            answer = self.answer()
            # A turn after a kill includes a kernel's start, and a refusal takes no time.
            if victim and not isinstance(answer, Exception):
                self.seconds[action] = time.monotonic() - began
            victim = None
        else:
            # An exploration's kernels have only now been started.
            answer = self.kill(victim, self.family() if action == "explore" else family)
            self.kills[action, victim] += 1
            self.seconds[action] *= 1.3
        if isinstance(answer, AgentKernelError):
            assert answer.code == "NOT_FOUND" or (victim and answer.code == "KERNEL_ERROR"), answer
        assert action != "gc" or answer in (None, ""), answer
        self.follow(action, answer, tag, heard=victim != "host")
        for name in forks:
            self.check_fork(name, acknowledged=victim != "host" and answer is None)
        if action == "accept":
            self.check_accept(accepted, acknowledged=isinstance(answer, list))
        if victim:
            if self.undone and self.random.random() < 0.5:
                self.act("redo")
            self.check_next_turn()
        return answer

    def kill(self, victim: str, family: list[psutil.Process]) -> Any:
        if victim == "kernel":
            with suppress(psutil.NoSuchProcess):
                top = self.random.choice([each for each in family if each.ppid() == self.host.pid])
                family = [top, *top.children(recursive=True)]
                # Parents come first, so the last Python is the kernel, below its supervisor.
                [each for each in family if each.name().startswith("python")][-1].kill()
            answer = self.answer()
            self.await_end(family)
            return answer
        self.host.kill()
        self.host.join()
        self.await_end(family)
        self.start_host()
        return None

    def follow(self, action: str, answer: Any, tag: str, *, heard: bool) -> None:
        """An action took effect if it was acknowledged, not if it was refused, else either way."""
        nodes = {node.number: node for node in self.ask("timeline")}
        before, self.branch = self.branch, [n for n, node in nodes.items() if node.on_branch]
        done = before
        if action in ("execute", "run"):
            done = [*before, max(nodes)]
        elif action == "undo":
            done = before[:-1]
        elif action == "redo" and self.undone:
            done = self.undone[-1]
        allowed = [before if isinstance(answer, Exception) else done] if heard else [before, done]
        assert self.branch in allowed, f"{action} led from {before} to {self.branch}"
        if self.branch != before and action == "undo":
            self.undone.append(before)
        elif self.branch != before:
            del self.undone[-1 if action == "redo" else 0 :]
        if isinstance(answer, Turn):
            assert answer.error_code in (None, "KERNEL_ERROR", "KERNEL_DIED"), answer.error
            self.acknowledged[answer.number] = answer.status
            if answer.status == answer.steps[0].status == "ok":
                self.check_state(answer, tag)
                self.kept[answer.number] = tag
        for number, status in self.acknowledged.items():
            assert nodes[number].status == status, f"Turn {number} is not as it was acknowledged."

    def check_state(self, turn: Turn, tag: str) -> None:
        """The step saw the variables and files of the branch's kept turns, and of no others."""
        done, files = json.loads("".join(output["text"] for output in turn.outputs))
        for what, seen, more in (("variables", done, set()), ("files", files, self.accepted())):
            wrong = ((self.on_branch() | more) ^ set(seen)).intersection(self.kept.values())
            assert not wrong, f"At {tag}, the {what} are wrong about {sorted(wrong)}."
        ran = Counter(self.ledger.read_text().split())
        assert tag in ran and max(ran.values()) == 1, f"A step ran twice: {ran.most_common(1)}"

    def on_branch(self) -> set[str]:
        return {self.kept[number] for number in self.branch if number in self.kept}

    def accepted(self) -> set[str]:
        return {path.stem for path in self.notebook.parent.glob("*.mark")}

    def check_accept(self, before: set[str], *, acknowledged: bool) -> None:
        """All of it reached the project, or none, and no half-way file stays there."""
        self.ask("review")
        now, project = self.accepted(), self.notebook.parent
        is_whole = before | self.on_branch() <= now
        assert is_whole or (now == before and not acknowledged), f"An accept left {now - before}."
        strays = {path.name for path in project.iterdir() if path.suffix != ".mark"}
        assert strays == {".agentkernel"}, f"An accept left {strays}."

    def check_next_turn(self) -> None:
        turn = self.act(self.random.choice(["execute", "run"]))
        assert turn.number in self.kept, f"The next turn failed: {turn}"

    def check_fork(self, name: str, *, acknowledged: bool) -> None:
        if acknowledged or name in self.ask("sessions"):
            tag, code = self.new_step()
            self.check_state(self.ask("try-fork", name, code), tag)


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--stories", type=int, default=20)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--isolation", default="auto")
    given, began = parser.parse_args(), time.monotonic()
    print(f"Seed {given.seed}. Repeat this run with --seed {given.seed}.", flush=True)
    with tempfile.TemporaryDirectory() as folder, ScriptedModel(reply) as model:
        soak = Soak(Path(folder), model.url, given.seed, given.isolation)
        soak.run(given.kills)
    for action in ACTIONS:
        host, kernel = soak.kills[action, "host"], soak.kills[action, "kernel"]
        print(f"{action:8} {host:4} kills of the host {kernel:4} of the kernel")
    print(
        f"{soak.kills.total()} kills and {len(soak.acknowledged)} acknowledged turns in "
        f"{time.monotonic() - began:.0f} s. None was lost, no step ran twice, no process was left."
    )
    # gc reports what it frees.
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
        tell_stories(folder, given.seed, given.stories)
    print(f"In {given.stories} stories, the session was always where the model said.")


if __name__ == "__main__":
    main()
