"""Reviewing the agent's changes, and accepting, rejecting and reverting them."""

import codecs
import os
import sqlite3
import subprocess
from contextlib import closing

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from agentkernel import ConflictError, NotFoundError, Session
from agentkernel.cli import main
from tests.project.projects import CLEAN, FILES, contents, git, replace_in, sed, waiting
from tests.state.turns import kernel_of, notices, ran
from tests.support.fake_api import python
from tests.support.kernels import write_files

MODULE = "src/shop/clean.py"
FIX = sed(MODULE, "line_2 = 2", "line_2 = 22")
WORK = f"{FIX}; rm README.md; mkdir -p docs/a; echo new > 'docs/a/read me.md'"
DONE = {name: text for name, text in FILES.items() if name != "README.md"} | {
    MODULE: CLEAN.replace("line_2 = 2", "line_2 = 22"),
    "docs/a/read me.md": "new\n",
}


def test_the_whole_job(kind, copy, project, api):
    assert not copy.review()
    api.add(python(WORK), "Done.")
    assert copy.run("Fix it").to_review == 3
    kernel, review = kernel_of(copy), copy.review()
    changes = {"README.md": "deleted", "docs/a/read me.md": "added", MODULE: "changed"}
    assert waiting(copy) == changes
    assert "-line_2 = 2\n+line_2 = 22\n" in copy.diff(0, 1).lines
    # The review is a patch that git can apply.
    for direction in ([], ["--reverse"]):
        subprocess.run(["git", "apply", *direction], cwd=project, input=str(review).encode())
        assert contents(project) == (FILES if direction else DONE)

    assert copy.accept() == list(changes)
    assert contents(project) == DONE and not copy.review()
    copy.run("And now?")
    assert "accepted your changes" in api.requests[-1].notes and MODULE in api.requests[-1].notes
    assert "The user has" not in api.requests[-1].notes

    assert copy.revert() == list(changes)
    assert contents(project) == FILES and not (project / "docs").exists()
    assert waiting(copy) == changes
    assert ran(copy, "!ls").split() == ["data", "docs", "src", "tests"]
    with pytest.raises(NotFoundError, match="no accept"):
        copy.revert()

    copy.reject("README.md", "docs")
    assert waiting(copy) == {MODULE: "changed"}
    assert ran(copy, "!ls").split() == ["README.md", "data", "src", "tests"]
    # Landlock needs a new kernel for each new file at the project's top.
    assert (kernel_of(copy) == kernel) == (kind == "overlay")
    copy.checkout(1)
    assert waiting(copy) == changes


def test_after_an_accept_the_agent_sees_the_users_next_edit(copy, project):
    ran(copy, FIX)
    copy.accept()
    replace_in(project / MODULE, "= 22", "= 222")
    assert ran(copy, f"!grep line_2.= {MODULE}") == "line_2 = 222"
    assert not copy.review()


def test_a_paused_session_is_reviewed_and_accepted_from_the_command_line(
    session, project, notebook, capsys
):
    ran(session, WORK)
    session.close()
    for arguments in (["review"], ["accept", "src"], ["reject", "docs"], ["accept"], ["revert"]):
        assert main([arguments[0], str(notebook), *arguments[1:]]) == 0
    printed = capsys.readouterr().out
    assert "+line_2 = 22" in printed and f"Accepted:\n  {MODULE}" in printed
    assert contents(project) == FILES | {MODULE: DONE[MODULE]}


def test_paths_folders_and_patterns_choose_and_ignored_files_need_naming(session, project):
    ran(session, f"{WORK}; mkdir build reports; touch build/x.o reports/q1.xlsx reports/q1.tmp")
    review = session.review()
    assert len(review.files) == 3 and len(review.ignored) == 3
    with pytest.raises(NotFoundError, match=f"Did you mean '{MODULE}'"):
        session.accept("README.md", "src/shop/claen.py")
    assert contents(project) == FILES
    assert session.accept("src/", "reports/*.xlsx") == ["reports/q1.xlsx", MODULE]
    assert session.accept(project / "README.md") == ["README.md"]
    assert session.accept() == ["docs/a/read me.md"]
    assert contents(project) == DONE | {"reports/q1.xlsx": ""}
    assert not session.review() and session.accept() == []


@pytest.mark.parametrize("saved_as", ["plain", "crlf", "bom", "latin-1"])
def test_edits_that_do_not_overlap_are_merged_and_revert_keeps_later_ones(
    saved_as, session, project
):
    def save(text):
        text = text.replace("line_19", "café").replace("\n", "\r\n" if saved_as == "crlf" else "\n")
        data = text.encode("latin-1" if saved_as == "latin-1" else "utf-8")
        return codecs.BOM_UTF8 * (saved_as == "bom") + data

    ran(session, FIX)
    (project / MODULE).write_bytes(save(CLEAN))
    (change,) = session.review().files
    assert change.conflict is None and "merged" in change.summary
    session.accept()
    assert (project / MODULE).read_bytes() == save(DONE[MODULE])
    assert ran(session, f"!grep -ac caf {MODULE}") == "1"
    replace_in(project / MODULE, "line_10", "later")
    session.revert()
    assert (project / MODULE).read_bytes() == save(CLEAN.replace("line_10", "later"))


def test_a_conflict_is_named_and_nothing_is_written(session, project):
    write_files(project, {"a.bin": "\0a"})
    ran(session, f"{WORK}; echo 3 >> data/sales.csv; printf '\\0b' > a.bin; echo fine > fine.txt")
    replace_in(project / MODULE, "line_2 = 2", "line_2 = 'mine'")
    write_files(project, {"README.md": "edited", "docs/a/read me.md": "mine", "a.bin": "\0c"})
    (project / "data/sales.csv").unlink()
    before = contents(project)
    with pytest.raises(ConflictError) as refusal:
        session.accept()
    conflicts = {each.path for each in session.review().files if each.conflict}
    assert conflicts == waiting(session).keys() - {"fine.txt"} and len(conflicts) == 5
    assert refusal.value.code == "CONFLICT" and all(p in str(refusal.value) for p in conflicts)
    assert contents(project) == before
    assert session.accept("fine.txt") == ["fine.txt"]

    session.apply(MODULE, overwrite=True)
    assert contents(project)[MODULE] == DONE[MODULE]
    session.revert()
    assert contents(project) == before | {"fine.txt": "fine\n"}
    with pytest.raises(ConflictError):
        session.accept(MODULE)


def test_an_edit_made_while_the_agent_works_is_never_overwritten(session, project, api):
    def edit_meanwhile(request):
        replace_in(project / MODULE, "line_19", "mine")
        return python(f"open('{MODULE}', 'w').write(text.replace('line_2 ', 'agents '))")

    api.add(python(f"text = open('{MODULE}').read()"), edit_meanwhile, "Done.")
    session.run("Fix it")
    with pytest.raises(ConflictError, match=MODULE):
        session.accept()


def test_a_revert_never_discards_a_later_edit(session, project):
    ran(session, WORK)
    session.accept()
    write_files(project, {"docs/a/read me.md": "mine now"})
    with pytest.raises(ConflictError, match="read me"):
        session.revert()
    assert contents(project) == DONE | {"docs/a/read me.md": "mine now"}


def test_nothing_is_written_through_a_link_or_into_git_or_a_hidden_file(copy, project, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    copy.execute(
        "!mkdir -p out .git/hooks sub/.GIT; touch out/a .git/hooks/pre-commit sub/.GIT/config\n"
        f"!echo TOKEN=x > .env; ln -s {outside} away; ln -s .env alias; ln -s README.md fine",
    )
    (project / "out").symlink_to(outside)
    for path in ("out/a", "away", "alias", ".env", "sub/.GIT/config", ".git/hooks/pre-commit"):
        with pytest.raises((ConflictError, NotFoundError)):
            copy.accept(path)
    assert copy.accept("fine") == ["fine"] and os.readlink(project / "fine") == "README.md"
    assert not os.listdir(outside) and "hunter2" in (project / ".env").read_text()
    assert git(project, "status", "--short").split() == ["??", "fine", "??", "out"]
    assert "hunter2" not in repr(copy.review())


def test_each_kind_of_file_is_shown_in_its_own_way(session, project):
    cells = [new_code_cell("a = 1"), new_code_cell("b = 2\nc = 3")]
    nbformat.write(new_notebook(cells=cells), project / "model.ipynb")
    ran(
        session,
        sed("model.ipynb", "c = 3", "c = 4") + "; head -c 2000 /dev/zero > plot.png\n"
        "!mkdir -p .github/workflows; printf 'on: \\033[2Jpush\\n' > .github/workflows/ci.yml\n"
        "!chmod +x README.md",
    )
    workflow, readme, notebook, plot = session.review().files
    assert "CI" in workflow.caution and "+on: \\x1b[2Jpush" in workflow.diff
    assert notebook.diff.endswith("@@ code cell 2, changed @@\n b = 2\n-c = 3\n+c = 4\n")
    assert (plot.summary, plot.diff, plot.caution) == ("2.0 kB", "", None)
    assert "executable" in readme.summary
    session.accept()
    assert os.access(project / "README.md", os.X_OK)


def test_files_and_folders_can_change_places(copy, project):
    ran(copy, "!rm -r data README.md; echo now > data; mkdir README.md; echo in > README.md/a")
    copy.accept()
    gone = ("README.md", "data/sales.csv")
    kept = {name: text for name, text in FILES.items() if name not in gone}
    assert contents(project) == kept | {"data": "now\n", "README.md/a": "in\n"}
    assert ran(copy, "!cat data README.md/a").split() == ["now", "in"]
    copy.revert()
    assert contents(project) == FILES
    copy.reject()
    assert ran(copy, "!cat README.md; ls data").split() == ["#", "Shop", "sales.csv"]


def test_an_undo_leaves_what_was_accepted_and_says_so(session, project):
    ran(session, FIX)
    session.accept()
    (notice,) = session.undo()
    assert MODULE in notice and "revert" in notice
    assert contents(project)[MODULE] == DONE[MODULE] and not session.review()
    session.revert()
    assert contents(project) == FILES and not session.review()


def test_attachments_wait_only_once_the_agent_has_changed_them(session, project, api, tmp_path):
    write_files(tmp_path, dict.fromkeys(("a.txt", "b.txt", "c.txt", "d.txt"), "mine"))
    api.add(python("!echo more >> attachments/b.txt"), "Done.")
    turn = session.run("Read these", attachments=sorted(tmp_path.glob("?.txt")))
    assert turn.to_review == 1 and waiting(session) == {"attachments/b.txt": "added"}
    assert session.accept() == ["attachments/b.txt"]
    assert session.accept("attachments/a.txt") == ["attachments/a.txt"]
    session.reject("attachments/c.txt")
    assert [each.path for each in session.review().ignored] == ["attachments/d.txt"]
    assert ran(session, "!ls attachments").split() == ["a.txt", "b.txt", "d.txt"]


def test_a_path_into_the_workspace_may_repeat_the_projects_own(session, project):
    """As the folder app does in the project /app."""
    inner = project.relative_to("/") / "a.txt"
    ran(session, f"!mkdir -p {inner.parent}; echo inner > {inner}; echo outer > a.txt")
    assert session.apply(session.workspace / inner).read_text() == "inner\n"
    # As the sidebar names a file of the review.
    assert session.apply(f"//{inner}", overwrite=True).read_text() == "inner\n"


def test_a_file_that_was_moved_into_an_ignored_folder_is_not_just_deleted(session, project):
    ran(session, "!mkdir build reports; mv data/sales.csv reports/old.csv; touch build/x.o")
    assert session.accept() == ["data/sales.csv", "reports/old.csv"]


@pytest.mark.parametrize("ignoring", ["", "*.db"])
def test_a_database_that_is_in_use_loses_no_commit_to_an_accept(ignoring, session, project):
    (project / ".git/info/exclude").write_text(ignoring)
    with closing(sqlite3.connect(project / "a.db")) as mine:
        mine.executescript("pragma journal_mode=wal; create table t(n); insert into t values (7)")
        read = "import sqlite3; db = sqlite3.connect('a.db'); print(*db.execute('select * from t'))"
        assert ran(session, f"{read}; db.close()") == "(7,)"
        assert session.accept() == []
        for path in ("a.db", "a.db-wal"):
            with pytest.raises(ConflictError, match="database is open"):
                session.accept(path)
        session.reject("a.db")
        assert not session.review().ignored
        assert (project / "a.db-wal").stat().st_size


def test_the_agent_goes_on_from_both_sides_edits(copy, project, api):
    ran(copy, FIX)
    replace_in(project / MODULE, "line_19 = 19", "line_19 = 'mine'")
    git(project, "commit", "-qam", "Mine")
    api.add(python(f"!git diff -U0 | tail -2; sed -i 's/mine/ours/' {MODULE}"), "Done.")
    copy.run("Go on")
    assert api.requests[-1].results == ["-line_2 = 2\n+line_2 = 22"]
    assert "you see the new versions" in api.requests[0].notes
    copy.accept()
    assert contents(project)[MODULE] == DONE[MODULE].replace("= 19", "= 'ours'")


def test_running_a_cell_does_not_conflict_with_the_agents_edit_of_it(session, project):
    book = new_notebook(cells=[new_code_cell("a = 1"), new_code_cell("b = 2")])
    nbformat.write(book, file := project / "model.ipynb")
    ran(session, sed("model.ipynb", "a = 1", "a = 9"))
    book.cells[0].update(execution_count=1, outputs=[new_output("stream", text="ran")])
    book.cells[1:] = [new_code_cell("mine")]
    nbformat.write(book, file)
    session.accept()
    book.cells[0].source = "a = 9"
    assert file.read_text() == nbformat.writes(book) + "\n"
    ran(session, sed("model.ipynb", "mine", "theirs"))
    del book.cells[1]
    nbformat.write(book, file)
    assert session.review().files[0].conflict


def test_a_file_that_is_open_can_be_accepted_and_written_further(session, project):
    session.execute("log = open('data/log.txt', 'w'); print(1, file=log, flush=True)")
    session.accept()
    assert session.execute("print(2, file=log); log.close()").status == "ok"
    session.accept()
    assert (project / "data/log.txt").read_text() == "1\n2\n"


def test_changes_keep_their_place_when_the_projects_top_moves(tmp_path):
    (notebook := tmp_path / "work/notebooks/a.ipynb").parent.mkdir(parents=True)
    with Session.open(notebook, warm_spare=False) as session:
        ran(session, "!echo made > out.txt")
    git(notebook.parent, "init", "-q", "..")
    with Session.open(notebook, warm_spare=False) as session:
        assert session.accept() == ["out.txt"] and notebook.with_name("out.txt").exists()
        assert "top is now" in notices(session.execute("pass"))[0]


def test_a_clean_export_starts_from_the_project_as_it_was_before_an_accept(copy, project):
    ran(copy, "!mkdir out && echo a >> README.md && touch out/made && rm data/sales.csv")
    copy.accept()
    ran(copy, "!echo b >> README.md; cat README.md; ls data")
    copy.accept()
    report = copy.export(project / "report.ipynb", clean=True)
    assert len(report.same) == 2 and "before you accepted README.md" in report.notes[-1]
