"""What a turn did to the data: in its footer, to the model, and in full."""

import pytest

from agentkernel import InvalidInputError, NotFoundError, verbs
from tests.support.fake_api import python

LOAD = (
    "import pandas as pd\n"
    "sales = pd.DataFrame({'id': range(293)})\n"
    "sales['price'] = [str(n) if n % 8 else '?' for n in range(293)]"
)
SPOIL = "sales = sales[:90].assign(price=lambda f: pd.to_numeric(f.price, errors='coerce'))"
SAID = "sales: 293 → 90 rows, 12 new nulls in price, price str → float64"


def files_of(session):
    folder = session.workspace.parents[1]
    kept = [folder / "log.jsonl", *folder.glob("packs/*"), *folder.glob("transfer/*")]
    return {path: path.stat().st_size for path in kept}


def test_the_footer_and_the_model_hear_of_quiet_damage(session, api):
    session.execute(LOAD)
    api.add(python(SPOIL), python("sales.head()"), python("top = sales.head(9)"), "Done.")
    turn = session.run("Clean it")
    assert turn.effects == session.timeline()[-1].effects == f"{SAID} · Made top (9 × 2, 2 nulls)"
    assert SAID in api.requests[1].notes and "The data" not in api.requests[2].notes
    assert "new top (9 × 2, 2 nulls)" in api.requests[3].notes
    session.pause()
    assert (
        session.execute("sales = sales.rename(columns={'price': 'p'})").effects == "Changed sales"
    )
    assert session.execute("sales.p = sales.p.fillna(0)").effects == "sales: 12 fewer nulls in p"


def test_counts_stay_exact_where_only_changed_pages_are_read(session, api):
    session.execute(
        "import numpy as np, pandas as pd, polars as pl\n"
        "a = np.zeros(9_000_000); wide = pd.DataFrame(np.zeros((300_000, 4)), copy=False)\n"
        "long = pd.DataFrame({'x': np.zeros(1_000_000), 'c': pd.Categorical(['k'] * 1_000_000)})\n"
        "p = pl.DataFrame({'n': [1, 2]})\n"
        "def spoil(): a[5] = np.nan"
    )
    steps = {
        "a[[0, 32_768, 262_144, -1]] = np.nan": "a: 4 new NaNs",
        "a[262_144] = 0": "a: 1 fewer NaN",
        "wide.iloc[[0, -1], 2] = np.nan": "wide: 2 new nulls in 2",
        "long.iloc[-3:] = None": "long: 3 new nulls in c, 3 new nulls in x",
        "p = p.shift()": "p: 1 new null in n",
    }
    for code, said in steps.items():
        assert sorted(session.execute(code).effects.replace(":", ",").split(", ")) == sorted(
            said.replace(":", ",").split(", ")
        )
    api.add(python("spoil()"), python("1"), "Done.")
    assert session.run("Go").effects == "a: 1 new NaN"
    assert "a: 1 new NaN" in api.requests[1].notes + api.requests[2].notes


def test_compare_reads_any_two_turns_or_forks_and_changes_nothing(session):
    session.execute(LOAD + "\nstream = iter(open('/dev/null')); n = 1")
    session.execute(SPOIL)
    with session.fork("other") as fork:
        fork.execute("sales = pd.concat([sales, sales]); open('f.txt', 'w').write('hi')")
    session.execute("n = 2")
    session.pause()
    before = files_of(session)
    change = session.compare("sales")
    assert (change.old, change.new, change.matched_by) == ("turn 1", "turn 3", "the key 'id'")
    assert (change.rows_before, change.rows_after, change.columns_changed) == (293, 90, ["price"])
    assert change.nulls == {"price": (0, 12)} and "'?'" in str(change)
    doubled = verbs.diff(session, ["sales", "2", "other"], ["id"])
    assert "90 → 180, 90 added (90 of them repeat another)" in doubled
    assert "+ f.txt" in verbs.diff(session, ["default", "other"], [])
    assert "+hi" in session.diff(new="other").lines
    for error, words, arguments in [
        (NotFoundError, "Did you mean sales", ["sale"]),
        (NotFoundError, "at the start", ["sales", 0]),
        (InvalidInputError, "Only frames", ["n"]),
    ]:
        with pytest.raises(error, match=words):
            session.compare(*arguments)
    assert (files_of(session), session.status) == (before, "paused")
