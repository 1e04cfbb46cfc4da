"""How two tables differ. This needs no kernel, so it can try many of them."""

import datetime
import decimal

import msgspec
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentkernel.checkpoints.comparison import Comparison
from agentkernel.inkernel.tables.comparing import compared
from agentkernel.inkernel.tables.nulls import NullCounter

RANDOM = np.random.default_rng(1)
BY_ORDER = "the key 'order'"
SALES = pd.DataFrame(
    {
        "order": [f"o{n}" for n in range(300)],
        "region": RANDOM.choice(["N", "S", "E"], 300),
        "units": RANDOM.integers(1, 9, 300),
        "price": RANDOM.random(300).round(3) + 1,
    }
)
KEYLESS = SALES.drop(columns="order")
TWICE = pd.DataFrame({"region": ["N", "S", "E"] * 2, "manager": list("abcdef")})
SOUTH = int((SALES.region == "S").sum())


def compare(old, new, *key):
    found = msgspec.convert(compared(old, new, list(key)), Comparison)
    assert found.rows_before + found.rows_added - found.rows_removed == found.rows_after
    assert str(found)
    return found


def in_polars(frame):
    return pl.DataFrame({name: frame[name].tolist() for name in frame})


def south(frame):
    return frame[frame.region == "S"]


def renumbered(frame):
    return frame.reset_index(drop=True)


@pytest.mark.parametrize(
    ("old", "new", "how", "added", "removed", "changed"),
    [
        (SALES, south(SALES), "the index", 0, 300 - SOUTH, 0),
        (SALES, renumbered(south(SALES)), BY_ORDER, 0, 300 - SOUTH, 0),
        (SALES, SALES.merge(TWICE), BY_ORDER, 300, 0, 0),
        (SALES, SALES.assign(price=SALES.price * 2), "position", 0, 0, 300),
        (SALES, renumbered(SALES.sort_values("price")), BY_ORDER, 0, 0, 0),
        (SALES, renumbered(SALES.sort_values("price")).head(200)[::2], BY_ORDER, 0, 200, 0),
        (KEYLESS, renumbered(south(KEYLESS)), "all that they hold", 0, 300 - SOUTH, 0),
        (
            KEYLESS,
            renumbered(south(KEYLESS)).assign(units=-1),
            "what they hold in region, price",
            0,
            300 - SOUTH,
            SOUTH,
        ),
        (SALES.set_index("order"), SALES.set_index("order")[::-1], "the index", 0, 0, 0),
        (*(f.set_index(["region", "order"]) for f in (SALES, SALES[5:])), "the index", 0, 5, 0),
        (in_polars(SALES), in_polars(SALES.merge(TWICE)), BY_ORDER, 300, 0, 0),
        (SALES, in_polars(SALES), "position", 0, 0, 0),
        (SALES.price, SALES.price[10:], "the index", 0, 10, 0),
        (pl.Series([1.5, 2.5, None]), pl.Series([1.5, None, None]), "position", 0, 0, 1),
        (
            np.arange(12.0).reshape(4, 3),
            np.arange(3.0, 18).reshape(5, 3),
            "all that they hold",
            2,
            1,
            0,
        ),
        (SALES, SALES[:0], BY_ORDER, 0, 300, 0),
        (pd.DataFrame(), SALES, "position", 300, 0, 0),
    ],
)
def test_rows_are_matched_in_the_way_that_tells_what_happened(
    old, new, how, added, removed, changed
):
    found = compare(old, new)
    counts = found.rows_added, found.rows_removed, found.rows_changed
    assert (found.matched_by, *counts) == (how, added, removed, changed)


def test_a_bad_join_and_a_bad_cast_are_spelled_out():
    joined = compare(SALES, SALES.merge(TWICE))
    assert (joined.rows_repeated, joined.columns_added) == (300, ["manager"])
    old = pd.DataFrame({"id": [7, 8, 9], "price": ["1.5", "n/a", "2"], "gone": 0})
    new = old.assign(price=pd.to_numeric(old.price, errors="coerce")).drop(columns="gone")[::-1]
    found = compare(old, new, "id")
    assert (found.nulls, found.types["price"][1]) == ({"price": (0, 1)}, "float64")
    assert (found.columns_changed, found.columns_removed) == (["price"], ["gone"])
    assert ("id=8", "price", "'n/a'", "nan") in map(msgspec.structs.astuple, found.sample)
    assert found.reordered
    assert "not a column of both" in compared(old, new, ["gone"])["refusal"]
    assert "list, 1 item" in compared([1], new, [])["refusal"]


class Plain:
    def __init__(self, value):
        self.value = value


def awkward(n):
    day = datetime.datetime(2026, 1, 1)
    return {
        "big": pd.array([2**60 + n, None], dtype="Int64"),
        "flag": pd.array([bool(n), None], dtype="boolean"),
        "zoned": pd.to_datetime([day + datetime.timedelta(n), None], utc=True),
        "span": pd.to_timedelta([n, None], unit="s"),
        "period": pd.PeriodIndex([f"202{n}-01", None], freq="M"),
        "kind": pd.Categorical([f"k{n}", None]),
        "arrow": pd.array([n, None], dtype="int64[pyarrow]"),
        "lists": [[n, float("nan")], [float("nan")]],
        "arrays": [np.array([n, 1]), np.array([2, 3])],
        "objects": [Plain(n), Plain(5)],
        "money": [decimal.Decimal(n), pd.NA],
        "complex": [complex(n, 1), complex("nan")],
    }


@pytest.mark.filterwarnings("error")
def test_every_type_of_cell_is_compared_exactly():
    old, same, new = (pd.DataFrame(awkward(n)).rename_axis("id") for n in (0, 0, 1))
    assert not compare(old, same)
    assert compare(old, new).cells_changed == dict.fromkeys(old, 1)
    assert compare(renumbered(old), renumbered(pd.concat([same, new[:1]]))).rows_added == 1
    assert NullCounter().nulls_of(old) == {name: 1 for name in old if old[name].isna().any()}

    def nested(n):
        columns = {"list": [[n], None], "struct": [{"a": n}, None], "big": [2**60 + n, None]}
        return pl.DataFrame(columns | {"day": [datetime.date(2026, 1, 1 + n), None]})

    assert not compare(nested(0), nested(0))
    assert compare(nested(0), nested(1)).cells_changed == dict.fromkeys(nested(0).columns, 1)
    exact = pd.Series([1, 2**60 + 1])
    assert compare(exact, exact.astype(float)).cells_changed == {"value": 1}
    twins = pd.DataFrame([[1, 2]], columns=["a", "a"])
    assert compare(twins, twins * [1, 2]).columns_changed == ["a (2)"]


def test_an_image_like_array_is_compared_where_each_cell_stands():
    old = np.zeros((4, 300, 3))
    new = np.concatenate([old, old[:1]]).astype("float32")
    new[2, 7, 1] = np.nan
    found = compare(old, new)
    assert (found.rows_added, found.rows_changed, found.nulls) == (1, 1, {"value": (0, 1)})
    assert msgspec.structs.astuple(found.sample[0]) == ("2", "7, 1", "0.0", "nan")


ROWS = st.dictionaries(st.integers(-3, 12), st.sampled_from([None, 0.0, 1.5, -2.0]), max_size=10)


@settings(max_examples=60)
@given(ROWS, ROWS, st.sampled_from([pd.DataFrame, pl.DataFrame]))
def test_counts_by_a_key_agree_with_plain_python(old, new, make):
    def frame(rows):
        values = np.array([np.nan if v is None else v for v in rows.values()], float)
        made = make({"id": np.array(list(rows), int), "v": values})
        return made.fill_nan(None) if make is pl.DataFrame else made

    found = compare(frame(old), frame(new), "id")
    assert found.rows_added == len(new.keys() - old.keys())
    assert found.rows_removed == len(old.keys() - new.keys())
    assert found.rows_changed == sum(old[key] != new[key] for key in old.keys() & new.keys())
