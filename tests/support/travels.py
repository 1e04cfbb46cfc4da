"""Random turns and moves, and a simple model that says where they must leave a session."""

import copy
import itertools
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import hypothesis
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from agentkernel import NotFoundError, Session
from agentkernel.cli import main

NAMES = st.sampled_from("abc")
CELLS = [
    "{0} = [{2}]",
    "{0} = globals().get('{1}', [{2}]); {1} = {0}",
    "{0} = globals().get('{0}', []); {0}.append({2})",
    "globals().pop('{0}', None)",
]


@dataclass
class World:
    """All that a move takes back. `deepcopy` keeps aliases, as a checkpoint must."""

    turns: list = field(default_factory=list)
    variables: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)
    state: dict = field(default_factory=dict)
    # How many times the session had given up its old checkpoints when it was last here.
    purges: int = 0
    # Tells one change by hand from another.
    amendment: int = 0


class Travels(RuleBasedStateMachine):
    def __init__(self, notebook):
        super().__init__()
        self.notebook = notebook
        self.session = Session.open(notebook, isolation="none", warm_spare=False)
        self.numbers = itertools.count(1)
        self.now, self.purges, self.paused = World(), 0, False
        # By turn: the world before it, at its end, and as it was last left.
        self.before, self.end, self.left = {}, {}, {}
        # By turn: what was changed there by hand, until a turn takes that over.
        self.amended = {}
        self.undone = []
        self.by_hand = {}

    def teardown(self):
        try:
            assert main(["verify", str(self.notebook)]) == 0
        finally:
            self.session.close()

    @property
    def turn(self):
        return self.now.turns[-1] if self.now.turns else 0

    def world_at(self, turn):
        if turn == self.turn and turn:
            return self.now
        if turn in self.amended and turn != self.turn:
            return self.amended[turn]
        if turn == 0:
            return self.before[1]
        has_children = any(world.turns[-1:] == [turn] for world in self.before.values())
        return self.end[turn] if has_children else self.left[turn]

    def take_turn(self, code, change):
        number = len(self.before) + 1
        self.before[number] = copy.deepcopy(self.now)
        if self.amended.get(self.turn, self.now).amendment == self.now.amendment:
            self.amended.pop(self.turn, None)
        turn = self.session.execute(code)
        assert (turn.number, turn.status) == (number, "ok"), turn.error
        change()
        self.now.turns.append(number)
        self.end[number] = copy.deepcopy(self.now)
        self.undone, self.paused = [], False

    def amend(self):
        self.now.amendment = next(self.numbers)
        self.amended[self.turn] = copy.deepcopy(self.now)

    def arrives(self, world, move):
        try:
            result = move()
        except NotFoundError as error:
            assert world.purges < self.purges and "given up" in str(error)
            return False
        if isinstance(result, Session):
            self.session.delete()
            self.session = result
        self.now, self.paused = copy.deepcopy(world), False
        self.now.purges = self.purges
        return True

    @initialize()
    def begin(self):
        self.take_turn("from pathlib import Path", lambda: None)

    @rule(cell=st.sampled_from(CELLS), name=NAMES, other=NAMES)
    def execute(self, cell, name, other):
        code = cell.format(name, other, next(self.numbers))

        def change():
            exec(code, self.now.variables)
            del self.now.variables["__builtins__"]

        self.take_turn(code, change)

    @rule(path=st.sampled_from(["a.txt", "b.txt", "deep/c.txt"]))
    def write_or_remove_a_file(self, path):
        number, files = next(self.numbers), self.now.files
        file = f"__import__('pathlib').Path({path!r})"
        if path in files and number % 2:
            self.take_turn(f"{file}.unlink()", lambda: files.pop(path))
        else:
            code = f"{file}.parent.mkdir(exist_ok=True); {file}.write_text('{number}')"
            self.take_turn(code, lambda: files.update({path: str(number)}))

    @rule(key=NAMES)
    def write_state(self, key):
        self.session.state[key] = self.now.state[key] = next(self.numbers)
        self.amend()

    @rule()
    def place_a_file_by_hand(self):
        name = f"{next(self.numbers)}.mine"
        (self.session.workspace / name).write_text(name)
        self.by_hand[name] = name
        self.amend()

    @precondition(lambda self: self.now.turns)
    @rule(count=st.integers(1, 3))
    def undo(self, count):
        count = min(count, len(self.now.turns))
        stops = [self.now, *(self.before[turn] for turn in reversed(self.now.turns[-count:]))]
        if self.arrives(stops[-1], lambda: self.session.undo(count)):
            self.undone += stops[:-1]

    @precondition(lambda self: self.undone)
    @rule()
    def redo(self):
        if self.arrives(self.undone[-1], self.session.redo):
            self.undone.pop()

    @rule(pick=st.integers(0, 99))
    def checkout(self, pick):
        turn = pick % (len(self.before) + 1)
        if turn != self.turn and self.arrives(
            self.world_at(turn), lambda: self.session.checkout(turn)
        ):
            self.undone = []

    @rule(pick=st.none() | st.integers(0, 99))
    def fork_and_delete_the_parent(self, pick):
        turn = None if pick is None else pick % (len(self.before) + 1)
        name = f"fork{next(self.numbers)}"
        world = self.now if turn is None else self.world_at(turn)
        if self.arrives(world, lambda: self.session.fork(name, turn)):
            self.undone = []
            if turn is not None:
                self.by_hand = {}

    @rule()
    def pause(self):
        self.session.pause()
        self.paused = True

    @rule(limit=st.sampled_from(["1GB", "1GB", "1"]))
    def gc(self, limit):
        assert main(["gc", str(self.notebook), "--set", f"history_limit={limit}"]) == 0
        self.purges += limit == "1"

    @invariant()
    def agrees(self):
        self.left[self.turn] = self.now
        assert [turn.number for turn in self.session.turns] == self.now.turns
        assert dict(self.session.state) == self.now.state
        if not self.paused:
            names = self.session.variables().keys() & set("abc")
            assert {name: self.session.pull(name) for name in names} == self.now.variables
        workspace = self.session.workspace
        found = {
            path.relative_to(workspace).as_posix(): path.read_text()
            for path in workspace.rglob("*.*")
        }
        assert self.by_hand.items() <= found.items()
        assert {path: found[path] for path in found if ".mine" not in path} == self.now.files


def tell_stories(folder, seed, count):
    """Play `count` stories of 30 moves. The same seed tells the same ones."""

    @hypothesis.seed(seed)
    def machine():
        return Travels(Path(tempfile.mkdtemp(dir=folder), "travels.ipynb"))

    run_state_machine_as_test(
        machine,
        settings=settings(
            max_examples=count,
            stateful_step_count=30,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
            deadline=None,
            database=None,
        ),
    )
