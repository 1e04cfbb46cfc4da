"""Each released format has a fixture here, which every later release must open whole."""

import json
import shutil
from pathlib import Path

import pytest

from agentkernel import Session
from agentkernel.cli import main
from agentkernel.entries.session import FORMAT_VERSION


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_session_opens_and_goes_on(version, notebook, api, tmp_path, monkeypatch):
    fixture = Path(__file__).with_name(f"format-{version}")
    shutil.copytree(fixture / "sessions", notebook.with_name(".agentkernel"))
    shutil.copytree(fixture / "memory", tmp_path / "memory")
    monkeypatch.setenv("AGENTKERNEL_EXPIRE_AFTER", "1e12")
    notebook = notebook.with_name("a.ipynb")
    assert main(["verify", str(notebook)]) == 0
    settings = {"base_url": api.url, "memory_dir": tmp_path / "memory", "trust_stored": True}
    with Session.open(notebook, create=False, **settings) as session:
        assert [turn.number for turn in session.turns] == [1, 2, 4, 5, 6]
        image, printed = session.turns[1].outputs
        assert "image/png" in image.data and printed.text == "x" * 9000 + "\n"
        assert session.state.get() == {"owner": "C-17", "count": 1}
        assert session.memory["units"] == "Use metres."
        look = "same is given, given, squares.tolist(), open(f.name).read()"
        assert session.execute(look).text == "(True, [1, 2], [0, 1, 4, 9, 16], 'kept')"
        assert session.run("Go on").status == "ok"
        assert "Help C-17." in api.requests[-1].system
        session.checkout(3)
        assert session.pull("same") == [1, 2, "abandoned"]
        session.load_snapshot(json.loads((fixture / "snapshot.json").read_text()))
        assert session.run("And from a snapshot").status == "ok"
        assert "Say more" in json.dumps(api.requests[-1].messages)


def test_checkpoints_of_format_2_keep_their_review(notebook, monkeypatch):
    """Its first turn's file and cell were accepted. Those of its second wait."""
    fixture = Path(__file__).with_name("checkpoint-format-2")
    shutil.copytree(fixture / "project", notebook.parent, dirs_exist_ok=True)
    shutil.copytree(fixture / "sessions", notebook.with_name(".agentkernel"))
    monkeypatch.setenv("AGENTKERNEL_EXPIRE_AFTER", "1e12")
    (edited := notebook.with_name("edited.txt")).write_text("mine\n" + edited.read_text())
    with Session.open(notebook, create=False, warm_spare=False) as session:
        review = session.review()
        assert [(each.path, each.kind) for each in review.files] == [
            ("edited.txt", "changed"),
            ("gone.txt", "deleted"),
        ]
        assert [each.source for each in review.cells] == ["x = 2"]
        assert session.execute("!ls *.txt; cat edited.txt").text.split() == [
            *("edited.txt", "new.txt"),
            *("mine", "a", "b", "agent"),
        ]
        assert session.revert() == ["new.txt", "old"] and session.verify() == []
        assert "kept" in notebook.read_text()


def test_packs_of_format_2_give_every_turn_back(notebook, api, monkeypatch):
    """They hold each coding, and a list in batches. The log has a PDF and an exploration."""
    shutil.copytree(Path(__file__).with_name("pack-format-2"), notebook.with_name(".agentkernel"))
    monkeypatch.setenv("AGENTKERNEL_EXPIRE_AFTER", "1e12")
    settings = {"base_url": api.url, "warm_spare": False, "trust_stored": True}
    with Session.open(notebook, create=False, **settings) as session:
        assert session.verify() == [] and session.turns[-1].kept == "two"
        assert [each.scalars for each in session.explorations()[0].approaches] == [
            {"score": 1},
            {"score": 2},
        ]
        assert session.run("Go on").status == "ok" and session.pull("score") == 2
        assert "application/pdf" in json.dumps(api.requests[0].messages)
        for number, changed in ((2, 0), (3, 3)):
            session.checkout(number)
            assert (session.pull("noise") == -1).sum() == changed
        assert session.pull("names") == [f"n{i % 7}" for i in range(20_000)]
        assert session.pull("counts").tolist() == list(range(200_000))
