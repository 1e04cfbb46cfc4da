"""The host's own source folders that a kernel loads, whatever its interpreter has installed."""

import importlib.util
from pathlib import Path


def inkernel() -> Path:
    return Path(__file__).resolve().parent.with_name("inkernel")


def cloudpickle() -> Path:
    spec = importlib.util.find_spec("cloudpickle")
    assert spec and spec.origin
    return Path(spec.origin).resolve().parent
