"""Codecs for polars, by Arrow's stream format."""

import io
from typing import Any

import polars

from .codec import Codec, NotPlainError, Raw


def _stream(frame: Any, level: Any) -> list[Any]:
    if polars.Object in frame.dtypes:
        raise NotPlainError("polars.Object")
    return [Raw.of(frame.write_ipc_stream(None, compat_level=level).getbuffer())]


CODECS = {
    "polars.DataFrame": Codec(
        lambda frame: _stream(frame, polars.CompatLevel.newest()),
        lambda data: polars.read_ipc_stream(io.BytesIO(data)),
        # The newest layout of strings depends on how they were made.
        canonical=lambda frame: _stream(frame.rechunk(), polars.CompatLevel.oldest()),
    ),
    "polars.Series": Codec(lambda series: [series.to_frame()], lambda frame: frame.to_series()),
}
