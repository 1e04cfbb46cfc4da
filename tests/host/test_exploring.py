"""Approaches that run at once, and keeping one."""

import json
import threading

import nbformat
import pytest

from agentkernel import AlreadyExistsError, InvalidInputError, Session, SessionNotFoundError
from tests.support.fake_api import Answer, Call, FakeAPI, HttpError, python
from tests.support.waiting import in_background, script, until


def obey(request):
    """Runs each prompt as code, and answers with what that gave."""
    if request.prompt == "fail":
        return HttpError(400, "No such luck")
    return f"Got {request.results[0].strip()}" if request.step else python(request.prompt)


@pytest.fixture
def api():
    with FakeAPI(obey) as fake:
        yield fake


def statuses(session):
    return {each.name: each.status for each in session.explorations()[-1].approaches}


def test_approaches_run_at_once_and_one_is_kept_undone_and_exported(open_session, api, notebook):
    session = open_session(state={"stage": 1})
    session.run(
        "import numpy as np, matplotlib.pyplot as plt; data = np.arange(4.0); same = 1; score = 1.5"
    )
    both = threading.Barrier(2, timeout=60)
    api.add(*[lambda request: (both.wait(), obey(request))[1]] * 2)
    prompts = {
        "mean": "score = data.mean(); plt.plot(data); plt.show(); print('m')",
        "top": "score = float(data.max()); own = 'x'; open('top.txt', 'w').write('3'); data += 1",
    }
    seen = []
    forks = session.explore(prompts | {"broken": "fail"}, on_event=seen.append)
    assert [forks[name].pull("score") for name in prompts] == [1.5, 3.0]
    assert (len(session.turns), "own" in session.variables()) == (1, False)
    assert [event.approach.name for event in seen[:3]] == ["mean", "top", "broken"]
    found = session.explorations()[-1]
    mean, top, broken = found.approaches
    assert (mean.scalars, top.scalars) == ({"score": 1.5}, {"score": 3.0, "own": "x"})
    assert "image/png" in mean.figures[0]["data"] and mean.answer.endswith("m")
    assert broken.status == "error" and "No such luck" in broken.error
    assert [row[0] for row in found.rows()] == ["score", "Time", "Cost"]
    assert session.describe().cost == pytest.approx(session.turns[0].cost + mean.cost + top.cost)

    session.execute("later = 1")
    forks["top"].state["stage"] = 2
    kept = session.keep("top")
    assert "replaces turn 2" in kept.parts[0].text
    assert [node.on_branch for node in session.timeline()] == [True, False, True]
    assert (kept.status, kept.cost, kept.steps[0].code) == ("ok", 0, prompts["top"])
    assert session.pull("data").tolist() == [1, 2, 3, 4] and "later" not in session.variables()
    assert session.state["stage"] == 2 and [f.path for f in session.review().files] == ["top.txt"]
    for fork in forks.values():
        fork.delete()
    assert [each.fork for each in session.explorations()[-1].approaches] == [None] * 3
    session.pause()
    assert session.run("print(score)").answer == "Got 3.0" and session.verify() == []
    sent = json.dumps(api.requests[-1].messages)
    assert "top.txt" in sent and "score = 1.5" in sent and "later = 1" not in sent

    report = session.export(notebook.with_name("out.ipynb"), clean=True)
    code = "\n".join(cell.source for cell in nbformat.read(report.path, 4).cells)
    assert "data += 1" in code and "later = 1" not in code and not report.different
    session.undo(2)
    assert session.pull("later") == 1 and session.pull("data").tolist() == [0, 1, 2, 3]
    assert session.state["stage"] == 1 and not session.review()


def test_a_mistake_makes_no_fork(session, notebook):
    session.fork("taken").close()
    with pytest.raises(AlreadyExistsError, match="taken"):
        session.explore({"new": "1", "taken": "2"})
    for given in ({}, {"a": "1", "b": " "}, {"a/b": "1"}, ["1"]):
        with pytest.raises(InvalidInputError):
            session.explore(given)
    with pytest.raises(InvalidInputError, match="is this session"):
        session.keep("default")
    with pytest.raises(SessionNotFoundError):
        session.keep("none")
    assert [each.name for each in Session.list(notebook)] == ["default", "taken"]


def test_they_queue_for_kernels_and_stop_alone_or_together(open_session):
    session = open_session(max_kernels=2)
    wait = "import time; time.sleep(600)"
    exploring = in_background(lambda: session.explore(dict.fromkeys("abcd", wait)))
    until(session.explorations)
    until(lambda: sorted(statuses(session).values()) == ["queued"] * 2 + ["running"] * 2)
    first = next(name for name, status in statuses(session).items() if status == "running")
    session.interrupt(first)
    until(lambda: sorted(statuses(session).values()) == ["interrupted", "queued", *["running"] * 2])
    session.interrupt()
    for fork in exploring.result(60).values():
        assert fork.turns[-1].status == "interrupted"
        fork.close()
    assert session.execute("1").status == "ok"


def test_max_cost_covers_them_all(open_session, api):
    api.add(*[Answer(python("1"), usage={"output_tokens": 20_000})] * 3)
    session = open_session(max_cost=0.5, max_kernels=1)
    for fork in session.explore(dict.fromkeys("abc", "1")).values():
        fork.close()
    assert set(statuses(session).values()) == {"limit"} and len(api.requests) == 2


def test_past_the_shared_memory_limit_one_waits_and_begins_anew(open_session):
    session = open_session(memory_limit="600MB")
    hungry = "import time; big = bytearray(b'x') * 300_000_000; time.sleep(4); del big; done = 1"
    forks = session.explore({"a": hungry, "b": hungry})
    assert statuses(session) == {"a": "ok", "b": "ok"}
    assert sorted(len(fork.timeline()) for fork in forks.values()) == [1, 2]
    assert [len(fork.turns) for fork in forks.values()] == [1, 1]


def test_tools_state_and_approvals_of_the_parent_serve_each_approach(open_session, api):
    def count(agent):
        """Count a call."""
        agent.state["calls"] += 1

    def reply(request):
        return [Call("count"), python(f"x = {request.prompt!r}"), "Done"][request.step]

    asked = []
    approve = lambda request: asked.append(request.approach) or request.approach == "a"  # noqa: E731
    session = open_session(tools=[count], state={"calls": 0}, approval="ask", approve=approve)
    api.add(*[reply] * 6)
    forks = session.explore({"a": "one", "b": "two"})
    assert [each.state["calls"] for each in (session, *forks.values())] == [0, 1, 1]
    assert sorted(asked) == ["a", "b"]
    assert ["x" in fork.variables() for fork in forks.values()] == [True, False]


def test_the_model_proposes_it_and_the_user_is_asked_first(open_session, api, notebook):
    approaches = [{"name": name, "prompt": f"y = x * {n}"} for name, n in (("two", 2), ("ten", 10))]
    proposal = Call("explore", {"approaches": approaches})
    api.add(proposal, "I could not.")
    open_session().run("Compare")
    assert "nobody is there" in api.requests[-1].results[0] and len(Session.list(notebook)) == 1

    asked = []
    open_session("two").close()
    session = open_session(approve=lambda request: asked.append(request.tool) or True)
    for _ in range(2):
        api.add(python("x = 4"), proposal, proposal)
        turn = session.run("Compare")
        assert "You are one approach" in json.dumps([each.results for each in api.requests])
    assert asked == ["explore"] * 2 and "y" not in session.variables()
    assert turn.cost > sum(each.cost for each in session.explorations()[-1].approaches) > 0
    names = {each.name for each in Session.list(notebook)}
    assert names == {"default", "two", "two-1", "two-2", "ten", "ten-1"}
    assert "interrupted or failed" not in json.dumps(api.bodies)
    [done] = [each for each in session.explorations()[-1].approaches if each.scalars]
    session.keep(done.name)
    assert session.run("print(y)").answer == f"Got {done.scalars['y']}"


def test_a_killed_host_leaves_every_fork_sound(notebook, api):
    host = """
        import sys
        from agentkernel import Session
        session = Session.open(sys.argv[1], base_url=sys.argv[2], warm_spare=False)
        session.execute("x = 1")
        session.explore({"quick": "x = 2", "slow": "import time; time.sleep(600)"},
                        on_event=lambda event: print(event.approach.status, flush=True))
    """
    with script(host, notebook, api.url) as running:
        while running.stdout.readline().strip() != "ok":
            pass
        running.kill()
    for name, x in (("default", 1), ("quick", 2), ("slow", 1)):
        with Session.open(notebook, name, warm_spare=False) as session:
            assert (session.pull("x"), session.verify()) == (x, [])
    with Session.open(notebook, warm_spare=False) as session:
        assert "host stopped" in str(session.explorations()[0])
        session.keep("quick")
        assert session.pull("x") == 2


@pytest.mark.parametrize("pause", [False, True])
def test_a_keep_names_the_turns_that_it_replaces_and_leaves_their_attachments(session, pause):
    session.execute("x = 1")
    session.explore({"one": "y = 1"})
    session.run("z = 1", attachments=[("t.csv", b"a,b")])
    if pause:
        session.pause()
    turn = session.keep("one")
    assert (turn.effects, turn.replaces) == ("Made y · Deleted z", [2])
    assert session.turns[-1].replaces == [2] and list(session.files()) == ["attachments/t.csv"]
    session.undo()
    assert session.execute("z, open('attachments/t.csv').read()").text == "(1, 'a,b')"
