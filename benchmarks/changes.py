"""What a turn costs beside a full dump, for each kind of change: `python -m benchmarks.changes`."""

import argparse
import importlib.util
import itertools
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from agentkernel import Session
from benchmarks.harness import (
    DUMPS,
    MEMORY,
    RESET_PEAK,
    execute,
    heading,
    medians,
    report,
    stock_kernel,
    stored,
    timed,
)

START = "import numpy as np, pandas as pd; rng = np.random.default_rng(0)"
STRINGS = "[f'name-{i:07}' for i in range(5_000_000)]"
NUMBERS = "df = pd.DataFrame({f'x{i}': rng.random(2_500_000) for i in range(10)})"
MIXED = """
df = pd.DataFrame({f'x{i}': rng.random(3_000_000) for i in range(6)})
df['id'] = pd.Series(rng.integers(10**7, 10**8, len(df))).astype('str')
"""
ROWS = (
    "df = pd.concat([df, df.iloc[[5]]], ignore_index=True)",
    "df = pd.concat([df.iloc[[9]], df], ignore_index=True)",
    "df = df.iloc[:-1]",
    "df = df.iloc[1:]",
    "df = df.drop(index=df.index[0]).reset_index(drop=True)",
)
ORDERS = """
n = 400_000
df = pd.DataFrame({
    'day': pd.Timestamp('2025-01-01') + pd.to_timedelta(rng.integers(0, 730, n), 'D'),
    'region': rng.choice(['north', 'south', 'east', 'west'], n),
    'customer': rng.integers(0, 50_000, n), 'units': rng.integers(1, 50, n),
    'price': rng.gamma(3, 20, n).round(2), 'score': rng.random(n)})
"""
ORDINARY = (
    "part = df[df.score > 0.5 + {round} / 1000]",
    "df['derived'] = df.price * df.units * (1 + {round} / 100)",
    "top = df[df.units > 30 + {round} % 15].sort_values(['price', 'score'][{round} % 2])",
    "totals = df.groupby('customer').derived.sum()",
    "df['large'] = df.derived > {round} * 5",
)
MODEL = """
import torch
model = torch.nn.Sequential(*(torch.nn.Linear(2048, 2048) for _ in range(30)))
optimiser = torch.optim.Adam(model.parameters())
model(torch.ones(2048)).sum().backward(); optimiser.step()
"""
TORCH_SAVE = """
with open({path!r}, 'wb') as _file:
    torch.save([model, optimiser.state_dict()], _file); _file.flush(); os.fsync(_file.fileno())
"""


@dataclass
class Case:
    title: str
    build: str
    change: str
    at_most: float
    most_bytes: int = 0


TIMED = {
    "array": Case(
        "A 1 GB array; one value changes",
        "a = rng.random(125_000_000)",
        "a[{round} * 999_983] += 1",
        0.05,
    ),
    "column": Case(
        "An object column of 5M strings; one changes",
        f"df = pd.DataFrame({{'name': pd.Series({STRINGS}, dtype=object)}})",
        "df.iat[{round} * 99_991, 0] = 'changed'",
        0.1,
        3_000_000,
    ),
    "list": Case(
        "A list of 5M strings; one changes",
        f"names = {STRINGS}",
        "names[{round} * 99_991] = 'changed'",
        0.1,
        3_000_000,
    ),
    "dicts": Case(
        "A million small dicts; another variable changes",
        "records = [{'id': i, 'name': f'n{i}', 'score': i / 2} for i in range(10**6)]",
        "x = {round}",
        0.5,
    ),
}
TEN = Case(
    "A 10 GB array; one value changes",
    "a = rng.random(1_250_000_000)",
    "a[{round} * 999_983] += 1",
    0.05,
)


@contextmanager
def started() -> Iterator[tuple[Session, Path]]:
    with tempfile.TemporaryDirectory() as name, Session.open(name, warm_spare=False) as session:
        execute(session, START)
        yield session, Path(name)


def extra_memory(session: Session, code: str) -> int:
    """The kernel's peak from the end of the cell to the end of its save, over what it held."""
    held = int(execute(session, f"{code}\n{RESET_PEAK}\n{MEMORY.format('VmRSS')}").text)
    return int(execute(session, MEMORY.format("VmHWM")).text) - held


def resident(session: Session) -> int:
    return int(execute(session, MEMORY.format("VmRSS")).text)


def timed_case(case: Case, dumps: dict[str, str], rounds: int = 5, start: str = START) -> None:
    numbers = itertools.count(1)
    with started() as (session, folder), stock_kernel() as peer:
        execute(session, start)
        empty = resident(session)
        code = f"{case.build}\n{RESET_PEAK}\n{MEMORY.format('VmRSS')}"
        held = int(execute(session, code).text)
        first = int(execute(session, MEMORY.format("VmHWM")).text) - held
        peer(f"import os\n{start}\n{case.build}")

        def change() -> float:
            return timed(lambda: execute(session, case.change.format(round=next(numbers))))

        def dump(kind: str) -> Callable[[], float]:
            def once() -> float:
                seconds = timed(lambda: peer(dumps[kind].format(path=str(folder / "dump"))))
                (folder / "dump").unlink()
                return seconds

            return once

        before, (best, *others) = stored(folder / ".agentkernel"), dumps
        ours, theirs = medians(rounds, change, dump(best))
        added = (stored(folder / ".agentkernel") - before) / rounds
        also = "".join(f"; {kind} takes {dump(kind)():.1f} s" for kind in others)
        report(f"{case.title}, to {best}{also}", ours, theirs, "ms", case.at_most)
        if case.most_bytes:
            report("… the bytes that it adds, to the limit", added, case.most_bytes, "MB", 1)
        later = extra_memory(session, case.change.format(round=next(numbers)))
        report("… extra memory in the first save, to the data", first, held - empty, "MB", 0.3)
        report("… and in a later one", later, held - empty, "MB", 0.3)


def rows() -> None:
    for title, build in (("of ten numbers", NUMBERS), ("with a column of text", MIXED)):
        with started() as (session, folder):
            execute(session, build)
            sizes = [stored(folder)]
            for code in ROWS:
                execute(session, code)
                sizes.append(stored(folder))
            added = [after - before for before, after in itertools.pairwise(sizes)]
            what = f"A 200 MB frame {title} gains or loses a row: the worst of {len(ROWS)} ways"
            report(what, max(added), sizes[0], "MB", 0.05)
            print("  each:", *(f"{each / sizes[0]:.1%}" for each in added))
            session.gc()
            print(f"  all together, after a gc: {stored(folder) / sizes[0] - 1:.1%}")


def column() -> None:
    with started() as (session, folder):
        execute(session, "a = rng.random((250_000, 100))")
        sizes = [stored(folder)]
        for number in range(3):
            execute(session, f"a[:, {number}] = rng.random(len(a))")
            seconds = timed(session.gc)
            sizes.append(stored(folder))
        added = max(after - before for before, after in itertools.pairwise(sizes))
        what = f"One column of 100 changes in a row-major array, after a gc of {seconds:.1f} s"
        report(what, added, sizes[0], "MB", 0.05)


def ordinary() -> None:
    with started() as (session, folder):
        execute(session, ORDERS)
        first = stored(folder)
        for number in range(300):
            execute(session, ORDINARY[number % len(ORDINARY)].format(round=number))
        before, seconds = stored(folder), timed(session.gc)
        what = (
            f"300 pandas turns on {first / 1e6:.0f} MB, after a gc of {seconds:.0f} s, to before it"
        )
        report(what, stored(folder), before, "MB", 1 / 3)
        print(f"  Going back to turn 10 then takes {timed(lambda: session.checkout(10)):.2f} s.")


def files() -> None:
    make = (
        "import os\nfor i in range(100_000):\n"
        " os.makedirs(f'f/{i // 500}', exist_ok=True); open(f'f/{i // 500}/{i}', 'w').close()"
    )
    with started() as (full, _), started() as (empty, _):
        execute(full, make)
        time.sleep(2)
        execute(full, "pass")
        samples = []
        for number in range(3):
            time.sleep(60)
            samples.append([timed(lambda s=s: execute(s, f"x = {number}")) for s in (full, empty)])  # noqa: B023
        ours, peer = (sorted(column)[1] for column in zip(*samples, strict=True))
        report(
            "100,000 unchanged files after an idle minute, to an empty session", ours, peer, "ms", 4
        )


def torch() -> None:
    if not importlib.util.find_spec("torch"):
        print("| torch is not installed | | | | | |")
        return
    layer = "with torch.no_grad(): model[{round}].weight += 1"
    for title, change in (("nothing changes", "x = {round}"), ("one layer changes", layer)):
        case = Case(f"A 2 GB torch model with an optimiser; {title}", MODEL, change, 0.3)
        timed_case(case, {"torch.save": TORCH_SAVE}, 3, "import torch")


def main() -> None:
    cases = {name: lambda case=case: timed_case(case, DUMPS) for name, case in TIMED.items()}
    cases |= {each.__name__: each for each in (rows, ordinary, files, torch)} | {
        "row-major": column
    }
    # Two kernels hold it at once, so it needs 21 GB of memory.
    asked_for = {"10GB": lambda: timed_case(TEN, {"cloudpickle": DUMPS["cloudpickle"]}, 3)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(cases | asked_for))
    heading("What a turn costs")
    for name in parser.parse_args().cases or cases:
        (cases | asked_for)[name]()


if __name__ == "__main__":
    main()
