"""Python's values as JSON."""

import json
import math
from collections.abc import Mapping
from datetime import date
from typing import Any


def to_json(value: object, *, allow_nan: bool = False) -> bytes:
    """JSON with every number exact. NaN is null, unless allowed, as it is in a stored batch."""
    try:
        return _dumps(value, allow_nan)
    except ValueError:  # Few bodies hold NaN, so they are first taken to have none.
        return _dumps(_without_nan(value), allow_nan)


def _without_nan(value: Any, *, in_nodes: bool = False) -> Any:
    """The same value with None for each NaN in it.

    So is an infinity among `nodes`, where a run skips both alike. Any other is refused.
    """
    if isinstance(value, float):
        if math.isinf(value) and not in_nodes:
            raise ValueError(f"JSON cannot carry the number {value}. Send a finite one, or None.")
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {
            key: _without_nan(item, in_nodes=in_nodes or key == "nodes")
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_without_nan(item, in_nodes=in_nodes) for item in value]
    if value is None or isinstance(value, str | int):
        return value
    return _without_nan(plain(value), in_nodes=in_nodes)


def plain(value: Any) -> Any:
    """A value that JSON lacks, as one that it has or that is nearer to one."""
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas' missing values
        return None
    if isinstance(value, date):
        return {"$timestamp": value.isoformat()}
    if str(getattr(value, "dtype", "")) == "datetime64[ns]":  # Its `tolist` gives integers.
        value = value.astype("datetime64[us]")
    if hasattr(value, "tolist"):  # numpy's arrays and scalars
        return value.tolist()
    if hasattr(value, "to_numpy"):  # a data frame of points
        return value.to_numpy()
    if isinstance(value, range):
        return list(value)
    raise TypeError(f"A value of type {type(value).__name__} cannot be sent: {value!r:.60}")


def _dumps(value: object, allow_nan: bool) -> bytes:
    return json.dumps(value, default=plain, allow_nan=allow_nan, separators=(",", ":")).encode()
