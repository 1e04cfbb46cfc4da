"""The host and the cell fold events in Python, and the sidebar in TypeScript. They must agree."""

import json
import subprocess
from pathlib import Path
from typing import get_args

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentkernel import events
from agentkernel.progress import advance
from agentkernel.protocol.backlog import Backlog
from agentkernel.protocol.messages import Broadcast
from agentkernel.turns import Turn

CASES = json.loads(Path(__file__).with_name("folds.json").read_text(encoding="utf-8"))
IN_TYPESCRIPT = """
const fs = require('fs'), ts = require('typescript'), progress = {};
const source = fs.readFileSync('src/host/progress.ts', 'utf8');
new Function('exports', ts.transpile(source, { module: 'commonjs', target: 'es2022' }))(progress);
const fold = ({ events }) => events.reduce(progress.advance, { activity: '', parts: [] });
const cases = Object.entries(JSON.parse(fs.readFileSync(0, 'utf8')));
console.log(JSON.stringify(Object.fromEntries(cases.map(([name, each]) => [name, fold(each)]))));
"""


def folded(happened):
    turn = Turn(number=1, kind="prompt", prompt="")
    for event in happened:
        advance(turn, event)
    return {"activity": turn.activity, "parts": msgspec.to_builtins(turn.parts)}


@pytest.fixture(scope="module")
def in_typescript():
    folder = Path(__file__).parents[2] / "labextension"
    given = json.dumps(CASES).encode()
    return json.loads(
        subprocess.check_output(["node", "-e", IN_TYPESCRIPT], input=given, cwd=folder)
    )


@pytest.mark.parametrize("name", CASES)
def test_both_folds_give_the_fixtures_turn(name, in_typescript):
    expected = {key: CASES[name][key] for key in ("activity", "parts")}
    assert folded(msgspec.convert(CASES[name]["events"], list[events.AnyEvent])) == expected
    assert in_typescript[name] == expected


def test_the_fixture_has_every_event_within_a_turn():
    covered = {event["type"] for case in CASES.values() for event in case["events"]}
    known = {kind.__struct_config__.tag for kind in get_args(events.AnyEvent)}
    assert covered == known - {"start", "finish", "approach-update"}


@given(st.data())
def test_a_slow_reader_folds_the_same_turn_from_one_delta_a_step(data):
    backlog, sent, read = Backlog(), [], []

    def send(event):
        sent.append(event)
        backlog.add(Broadcast(event))
        if data.draw(st.integers(0, 3)) == 0:
            read.append(backlog.take().event)

    for call_id in "ab":
        send(events.ToolInputAvailable(call_id=call_id, tool="python", input={}))
        length = 0
        for _ in range(data.draw(st.integers(0, 6))):
            start, count = data.draw(st.integers(0, length)), data.draw(st.integers(0, 2))
            outputs = [{"made": len(sent), "at": at} for at in range(count)]
            send(events.ToolOutputDelta(call_id=call_id, start=start, outputs=outputs))
            length = start + count
            if data.draw(st.booleans()):
                send(events.Notice(text="Meanwhile"))
    waiting = [backlog.take().event for _ in range(len(backlog))]
    assert folded(read + waiting) == folded(sent)
    steps = [event.call_id for event in waiting if event.type == "tool-output-delta"]
    assert len(steps) == len(set(steps))
