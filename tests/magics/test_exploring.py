"""`%%agent --explore`."""

from agentkernel import Session
from tests.support.fake_api import Call, python

CELLS = {
    "data": "base = 10",
    "explore": "%%agent --explore\nTry these:\n- double: Use 2\n\napproach 2: Use\n3",
    "keep": "%agent keep double",
}


def reply(request):
    fetch = Call("notebook", {"action": "fetch", "name": "base"})
    return [fetch, python(f"score = base * {request.prompt[-1]}"), "<b>Done</b>"][request.step]


def test_a_cell_explores_and_run_all_replays_it(server, api):
    api.add(*[reply] * 6)
    with server.kernel("ways.ipynb") as kernel:
        _, explored, kept = (kernel.run(code, cell) for cell, code in CELLS.items())
        [table] = explored.outputs
        assert "<td" in table["text/html"] and "<b>Done" not in table["text/html"]
        assert ["score", "20", "30"] in [line.split() for line in table["text/plain"].splitlines()]
        assert "Kept double" in kept.text and "running" in "".join(explored.frames)
    paid = len(api.requests)
    with server.kernel("ways.ipynb") as kernel:
        _, explored, kept = (kernel.run(code, cell) for cell, code in CELLS.items())
        assert "Replayed" in explored.text and "30" in explored.text and "Replayed" in kept.text
        assert len(api.requests) == paid

        kernel.run("%config AgentKernel.approval = 'ask'")
        api.add(python("score = 0"), "Done")
        assert kernel.run("%%agent --explore\ndouble: Anew", "other", typed=["y"]).ok
        assert "%agent push" in kernel.run("%%agent --explore -i base\na: b", "bad").error
    names = {each.name for each in Session.list(server.root / "ways.ipynb")}
    assert names == {"default", "double", "double-1", "approach-2"}
