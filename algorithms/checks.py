"""Checks of what callers give a space. Kernels check no index, so these guard them."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from densigraph.algorithms.arrays import Floats, Mask, Rows
from densigraph.algorithms.errors import InvalidInput

MOST_NODES = 2**31 - 1024
"""Nodes are numbered in 32 bits, with room for padding."""


def as_floats(values: ArrayLike, name: str) -> Floats:
    """The values as an array that kernels take. It is a copy only where it has to be."""
    if type(values) is np.ndarray and values.dtype == np.float64 and values.flags.carray:
        return values
    try:
        if not np.iscomplexobj(values):
            return np.require(values, np.float64, ["C", "W", "A", "E"])
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidInput(f"{name} must be an array of real numbers: {error}") from None
    raise InvalidInput(f"{name} must be real numbers, not complex ones.")


def as_rows(values: ArrayLike, count: int, name: str) -> Rows:
    """A flat array of whole numbers from 0 to under `count`, as kernels take it."""
    given = np.asarray(values)
    if given.ndim != 1 or (given.size and given.dtype.kind not in "iu"):
        raise InvalidInput(f"{name} must be a flat array of whole numbers.")
    if given.size and not (given.min() >= 0 and given.max() < count):
        fault = given[(given < 0) | (given >= count)][0]
        raise InvalidInput(f"{name} name node {fault}, but there are {count:,}, numbered from 0.")
    return np.require(given, np.int32, ["C", "W", "A"])


def as_mask(values: ArrayLike, size: int) -> Mask:
    """One boolean for each of `size` rows."""
    mask = np.asarray(values)
    if mask.shape != (size,) or mask.dtype != np.bool_:
        raise InvalidInput(f"Choose rows with one boolean for each of the {size:,}.")
    return mask


def check_count(value: int, least: int, name: str) -> None:
    """Refuse all but a whole number of `least` or more."""
    if not isinstance(value, Integral) or value < least:
        raise InvalidInput(f"{name} must be a whole number of {least} or more, not {value!r}.")


def check_eps(eps: float) -> None:
    """Refuse a radius that is negative or NaN."""
    if not eps >= 0:
        raise InvalidInput(f"eps must be 0 or more, not {eps!r}.")
