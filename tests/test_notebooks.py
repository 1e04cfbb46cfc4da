"""The example notebooks, run as a newcomer with no key would run them."""

import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

SOURCE = Path(__file__).parents[1] / "notebooks"


@pytest.fixture
def run(tmp_path):
    for path in (*SOURCE.glob("*.ipynb"), SOURCE / "scripted.py", SOURCE / "sales.csv"):
        shutil.copy(path, tmp_path)

    def execute(name, *more):
        notebook = nbformat.read(tmp_path / name, 4)
        notebook.cells += [nbformat.v4.new_code_cell(source) for source in more]
        NotebookClient(notebook, resources={"metadata": {"path": str(tmp_path)}}).execute()
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        return "\n".join(each.get("text") or each["data"].get("text/plain", "") for each in outputs)

    return execute


def test_the_tour_runs_then_replays_and_explains_a_prompt_of_your_own(run, tmp_path):
    shown = run("tour.ipynb")
    assert "replies are scripted" in shown and "'West'" in shown and "-85" in shown
    assert "DataFrame" in shown.partition("Now at turn 2")[2] and "replayed" not in shown
    nbformat.validate(nbformat.read(tmp_path / "tour-export.ipynb", 4))
    again = run("tour.ipynb")
    assert again.count("replayed") == 4 and "Turn 5" not in again
    with pytest.raises(CellExecutionError, match="ANTHROPIC_API_KEY") as stopped:
        run("tour.ipynb", "%%agent\nMy own prompt")
    assert "Traceback" not in str(stopped.value)


def test_the_analysis_undoes_forks_and_proves_its_export(run):
    shown = run("analysis.ipynb", "print('better:', min(results, key=lambda k: results[k][1]))")
    assert "288 rows, 18 months" in shown and "better: seasonal" in shown
    assert "seasonal-export.ipynb" in shown


def test_the_support_agent_resumes_in_a_new_process(run):
    shown = run("support_agent.ipynb")
    assert "'turns': 2, 'orders': [1042], 'topics': ['delivery']" in shown


def test_two_sessions_share_work(run):
    shown = run("two_sessions.ipynb")
    assert "'currency': 'Revenue is in euros.'" in shown and "West leads" in shown
