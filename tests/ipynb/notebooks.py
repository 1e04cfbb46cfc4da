"""Reading, editing and running notebooks as someone without agentkernel would."""

from contextlib import contextmanager

import nbclient
import nbformat


def read(path):
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    return notebook


def sources(path, kind):
    return [cell.source for cell in read(path).cells if cell.cell_type == kind]


def prose(path):
    return "\n".join(sources(path, "markdown"))


@contextmanager
def editing(path):
    notebook = read(path)
    yield notebook
    nbformat.write(notebook, path)


def run_all(path):
    """Runs and saves the notebook, and gives the value of its last code cell."""
    with editing(path) as notebook:
        nbclient.execute(notebook, cwd=str(path.parent))
    last = [cell for cell in notebook.cells if cell.cell_type == "code"][-1]
    return last.outputs[-1].data["text/plain"]


def notices(session):
    parts = session.turns[0].parts
    return "\n".join(part.text for part in parts if getattr(part, "kind", "") == "notice")
