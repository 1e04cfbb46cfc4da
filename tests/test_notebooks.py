"""The example notebooks, run as a newcomer with no key would run them."""

import re
import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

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


def test_the_tour_tells_the_same_story_twice_and_its_export_runs(run, tmp_path, monkeypatch):
    monkeypatch.setenv("JPY_SESSION_NAME", str(tmp_path / "tour.ipynb"))
    shown = run("tour.ipynb")
    assert "replies are scripted" in shown and "'West'" in shown and "-85" in shown
    assert "DataFrame" in shown.partition("Now at turn 4")[2] and "replayed" not in shown
    again = run("tour.ipynb", "%%agent\nMy own prompt")
    assert again.count("replayed, with no model call") == 5 and "ANTHROPIC_API_KEY" in again
    assert all("by_region.csv (+" in each and "+print(f" in each for each in (shown, again))
    [damage] = re.findall(r"^\W*sales.*→.*", shown, re.MULTILINE)
    assert damage in again
    assert "-85" in run("tour-export.ipynb")


def test_the_analysis_compares_explores_and_proves_its_export(run):
    shown = run("analysis.ipynb")
    assert "Some removed rows" in shown and "288 rows, 18 months" in shown
    errors = [float(each) for each in re.search(r"^error +(.*)", shown, re.MULTILINE)[1].split()]
    assert len(errors) == 3 and min(errors) == errors[1]
    assert "Kept seasonal" in shown and "seasonal-export.ipynb" in shown


def test_the_support_agent_resumes_in_a_new_process(run):
    last = run("support_agent.ipynb").strip().splitlines()[-1]
    assert "'turns': 2, 'orders': [1042], 'topics': ['delivery']" in last
    assert "'needs_staff': True" in last and "'memory': {}" in last


def test_two_sessions_share_work(run):
    shown = run("two_sessions.ipynb")
    assert "'currency': 'Revenue is in euros.'" in shown and "West leads" in shown
