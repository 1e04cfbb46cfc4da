"""Stands in for the model in these notebooks when you have no key.

Only the replies are scripted. The code in them really runs, in a real kernel, and is really stored.
"""

import os

from IPython import get_ipython

from agentkernel.testing import Call, Request, ScriptedModel, python

REVENUE = """\
import pandas as pd

sales = pd.read_csv("sales.csv", parse_dates=["date"])
monthly = sales.resample("MS", on="date")["revenue"].sum()
monthly.plot(title="Monthly revenue", xlabel="", figsize=(7, 2.6))
sales.head(3)"""
REGIONS = """\
by_region = sales.groupby("region")["revenue"].sum().sort_values(ascending=False)
by_region.to_csv("by_region.csv")
by_region.round().to_frame()"""
SENTENCE = 'print(f"{by_region.idxmax()} leads, with {by_region.max():,.0f}.")'
DAMAGE = """\
sales = sales[sales["revenue"] >= 500]
!rm by_region.csv
len(sales)"""
PROFILE = """\
import pandas as pd

sales = pd.read_csv("sales.csv", parse_dates=["date"])
print(f"{len(sales)} rows, {sales.duplicated().sum()} of them duplicates")
sales[["units", "revenue"]].describe().round(1)"""
OUTLIERS = """\
before = len(sales)
sales = sales[sales["revenue"] < sales["revenue"].quantile(0.9)]
print(f"{before - len(sales)} rows removed")"""
DUPLICATES = """\
sales = sales.drop_duplicates()
monthly = sales.resample("MS", on="date")["revenue"].sum()
train, held_out = monthly[:-6], monthly[-6:]
print(f"{len(sales)} rows, {len(train)} months to train on")"""
SCORE = """
error = float((forecast / held_out - 1).abs().mean())
pd.DataFrame({"actual": monthly, "forecast": forecast}).plot(figsize=(3.6, 2.4), xlabel="");"""
TREND = """\
import numpy as np

line = np.polynomial.Polynomial.fit(range(len(train)), train, 1)
forecast = pd.Series(line(np.arange(len(train), len(monthly))), held_out.index)"""
SEASONAL = """\
growth = train[-6:].sum() / train[-18:-12].sum()
forecast = monthly.shift(12)[-6:] * growth"""
FLAT = "forecast = pd.Series(train[-6:].mean(), held_out.index)"

# The first words of a prompt, and the model's replies to it in order.
SCRIPT = {
    "Load sales.csv and plot": [
        ["I'll read the file and add up the revenue by month.", python(REVENUE)],
        "Revenue grows over the two years, and peaks **each December**. "
        "The rows are in `sales`, and the totals in `monthly`.",
    ],
    "Which region": [
        python(REGIONS),
        "**West** sells the most. The table is in `by_region`, and in `by_region.csv`.",
    ],
    "Drop the small orders": [
        python(DAMAGE),
        "The orders under $500 are gone, and so is the file.",
    ],
    "What is odd about": [
        Call("notebook", {"action": "fetch", "name": "prices"}),
        python("prices[prices < 0]"),
        "One price is negative. I looked at a copy, so your `prices` is as it was.",
    ],
    "Make my idxmax cell": [
        python(SENTENCE),
        Call("notebook", {"action": "edit", "cell": "tour-7", "source": SENTENCE}),
        "I tried it here first. The edit waits for you in that cell.",
    ],
    "Load sales.csv and check": [
        python(PROFILE),
        "Some rows are exact duplicates, and a few orders are far larger than the rest.",
    ],
    "Remove the outliers": [python(OUTLIERS), "I removed the largest tenth of the orders."],
    "Remove only the duplicates": [
        python(DUPLICATES),
        "The duplicates are gone. `train` and `held_out` split the monthly totals.",
    ],
    "Forecast with a linear": [python(TREND + SCORE), "A straight line misses the December peak."],
    "Forecast from the same": [python(SEASONAL + SCORE), "Last year, scaled by the growth since."],
    "Forecast the mean": [python(FLAT + SCORE), "A flat line is too low in most months."],
    "Where is order": [
        Call("look_up_order", {"number": 1042}),
        Call("state", {"action": "set", "name": "topics", "value": ["delivery"]}),
        '{"text": "Order 1042 is held up at the depot. I am sorry.", "needs_staff": false}',
    ],
    "Then refund": [
        Call("refund", {"number": 1042, "amount": 240}),
        '{"text": "A refund of that size needs a supervisor.", "needs_staff": true}',
    ],
    "I have moved": [
        Call("memory", {"action": "remember", "key": "address", "text": "12 Elm Street"}),
        '{"text": "Thank you. I have noted your new address.", "needs_staff": false}',
    ],
    "Total the revenue": [
        python(
            'import pandas as pd\ntotals = pd.read_csv("sales.csv").groupby("region").revenue.sum()'
        ),
        Call("memory", {"action": "remember", "key": "currency", "text": "Revenue is in euros."}),
        "The sums are in `totals`, and I will remember the currency.",
    ],
    "Write a line": [
        python('print(f"{totals.idxmax()} leads, with €{totals.max():,.0f}.")'),
        "That is the line, in euros as memory says.",
    ],
}
NO_MODEL = """\
I am only a script, and know just the prompts in these notebooks. For your own, give a key:

```python
import getpass, os; os.environ["ANTHROPIC_API_KEY"] = getpass.getpass()
```

Or name a local server, with `%env AGENTKERNEL_BASE_URL=…`. Then run the first cell again."""
_SOURCES = ("API_KEY", "AUTH_TOKEN", "PROFILE", "BASE_URL")


def reply(request: Request) -> str | Call | list[str | Call]:
    for opening, replies in SCRIPT.items():
        if request.prompt.startswith(opening):
            return replies[request.step]
    return NO_MODEL


def model_settings() -> dict[str, str]:
    """No settings where a real model is set up, and else those of the scripted one."""
    names = ["AGENTKERNEL_BASE_URL", "AGENTKERNEL_PROVIDER"]
    names += [f"ANTHROPIC_{source}" for source in _SOURCES]
    if any(map(os.environ.get, names)):
        return {}
    print("No key is set, so the model's replies are scripted. Code, kernel and storage are real.")
    return {"base_url": ScriptedModel(reply, delay=0.03).url, "model": "scripted"}


def set_up_magics() -> None:
    """Scripted turns get a session of their own, so that a real model never replays them."""
    shell, settings = get_ipython(), model_settings()
    shell.extension_manager.load_extension("agentkernel")
    for name in ("base_url", "model"):
        shell.run_line_magic("config", f"AgentKernel.{name} = {settings.get(name)!r}")
    shell.run_line_magic("agent", f"use {'scripted' if settings else 'default'}")
