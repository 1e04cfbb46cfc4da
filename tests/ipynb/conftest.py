from contextlib import ExitStack

import pytest

from agentkernel import Session


@pytest.fixture
def target(notebook):
    return notebook.with_name("report.ipynb")


@pytest.fixture
def elsewhere(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    return tmp_path / "elsewhere"


@pytest.fixture
def start_from(elsewhere, api):
    """Starts sessions in another folder from a notebook, and closes them after the test."""
    with ExitStack() as opened:

        def start(source, name="default", **options):
            options = {"base_url": api.url, "warm_spare": False} | options
            session = Session.from_notebook(source, elsewhere / "next.ipynb", name, **options)
            return opened.enter_context(session)

        yield start
