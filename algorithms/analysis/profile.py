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


def mean_and_median_longitude(
    groups: Rows, group_count: int, degrees: Floats
) -> tuple[Floats, Floats]:
    """The same on a circle: a group on both sides of the date line is described near it.

    The results are from -180 to 180, or from 0 to 360 where the longitudes are.
    """
    degrees = np.where(np.isfinite(degrees), degrees, np.nan)
    parts = (np.nan_to_num(part(np.radians(degrees))) for part in (np.sin, np.cos))
    east, ahead = (np.bincount(groups, part, group_count) for part in parts)
    centre = np.degrees(np.arctan2(east, ahead))
    unwrapped = degrees - 360 * np.round((degrees - centre[groups]) / 360)
    middle = 180 if (degrees > 180).any() else 0
    mean, median = mean_and_median(groups, group_count, unwrapped)
    return mean - 360 * np.round((mean - middle) / 360), median - 360 * np.round(
        (median - middle) / 360
    )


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
