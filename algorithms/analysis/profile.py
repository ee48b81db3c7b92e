"""Each group's typical values and typical rows. Groups count from 0."""

import numpy as np

from densigraph.algorithms.arrays import Floats, Longs, Rows
from densigraph.algorithms.kernels.sorting import ascending


def mean_and_median(groups: Rows, group_count: int, values: Floats) -> tuple[Floats, Floats]:
    """Of each group's finite values; NaN where it has none."""
    finite = np.isfinite(values)
    groups, values = groups[finite], values[finite]
    sizes = np.bincount(groups, minlength=group_count)
    totals = np.bincount(groups, values, group_count)
    mean = np.where(sizes > 0, totals / np.maximum(sizes, 1), np.nan)
    ranked = np.append(values[_by_group(groups, np.argsort(values))], np.nan)
    start = np.cumsum(sizes) - sizes
    low, high = (ranked[np.where(sizes > 0, start + half // 2, -1)] for half in (sizes - 1, sizes))
    return mean, low / 2 + high / 2


def first_rows(
    groups: Rows, group_count: int, key: Floats, most: int | Longs
) -> tuple[Longs, Longs]:
    """Up to `most` rows of each group, least key first; and the offsets that part the groups."""
    order = _by_group(groups, np.argsort(key, kind="stable"))
    sizes = np.bincount(groups, minlength=group_count)
    rank = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    kept = np.minimum(sizes, most)
    return order[rank < np.repeat(kept, sizes)], np.append(0, np.cumsum(kept))


def _by_group(groups: Rows, order: Longs) -> Longs:
    return order[ascending(groups[order].astype(np.float64))]
