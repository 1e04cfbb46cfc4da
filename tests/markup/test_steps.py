import json

import pytest

from agentkernel import wording
from agentkernel.turns import Step


@pytest.mark.parametrize(
    ("status", "title"),
    [
        ("running", "Copy df from the notebook"),
        ("error", "Copy df from the notebook"),
        ("ok", "Copied df from the notebook"),
    ],
)
def test_only_a_call_that_worked_is_told_in_the_past_tense(status, title):
    code = json.dumps({"action": "fetch", "name": "df"})
    assert wording.step_title(Step(call_id="1", tool="notebook", code=code, status=status)) == title
