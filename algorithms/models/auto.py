"""How to measure between rows of numbers, where the caller has not said."""

import re
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from densigraph.algorithms.arrays import Floats
from densigraph.algorithms.embedding.settings import MOST_PLAIN_DIMENSIONS, auto_settings
from densigraph.algorithms.models.dataset import Dataset
from densigraph.algorithms.models.hdbscan import HdbscanSettings, fit_hdbscan
from densigraph.algorithms.workers import Workers

WEIGHT_NAMES = ("weight", "strength", "length", "distance")
"""An edge property with one of these names is used unasked."""

_MANY_COLUMNS = 50
"""From here on, columns are taken to be the parts of one vector and not separate measurements."""
_UNLIKE_SPREADS = 10
_UNLIKE_SPREADS_AMONG_MANY = 100
_ALIKE_LENGTHS = 2
_GAP = 20
_LEAST_VARIANCE = 1e-8
_MOST_TRIED_NUMBERS = 100_000
"""An exact run on a table of this many numbers takes about a second at most."""
_NUMBERS_AT_ONCE = 1 << 20
_LENGTH_NAMES = re.compile(r"length|dist|cost|duration|time|delay|^(km|m|mi|miles|met(er|re)s)$")


class Measure(NamedTuple):
    metric: Literal["euclidean", "cosine"]
    standardize: bool
    dimensions: int
    """How many the points really span: no constant column counts, nor one that others imply.

    It is at most 3 where the clusters are plain to see, so that they are not placed first.
    """


def choose_measure(points: NDArray[Any]) -> Measure:
    """The metric for finite points, and whether to give their columns one scale first.

    Columns are rescaled if the widest would drown most of the others. Long vectors are compared
    by direction, as embeddings and word counts should be, unless their lengths fall into
    distinct groups: then length is part of what tells the clusters apart.

    >>> choose_measure(np.array([[25.0, 31_000], [61, 54_000], [40, 48_000]]))
    Measure(metric='euclidean', standardize=True, dimensions=2)
    """
    size, width = points.shape
    if not size:
        return Measure("euclidean", False, width)
    lengths_sq, sums, squares, zero_count = np.empty(size), np.zeros(width), np.zeros(width), 0
    rows_at_once = max(_NUMBERS_AT_ONCE // width, 1)
    with np.errstate(over="ignore", invalid="ignore"):
        for start in range(0, size, rows_at_once):
            part = points[start : start + rows_at_once].astype(np.float64)
            lengths_sq[start : start + rows_at_once] = np.einsum("ij,ij->i", part, part)
            zero_count += part.size - int(np.count_nonzero(part))
            part -= points[0]  # so that a large offset does not swamp the spread
            sums += part.sum(axis=0)
            squares += np.einsum("ij,ij->j", part, part)
        spreads = np.sqrt((squares / size - (sums / size) ** 2).clip(0))
        lengths = np.sqrt(np.quantile(lengths_sq, np.linspace(0.05, 0.95, 19)))
    varying = int(np.count_nonzero(spreads))
    if varying < _MANY_COLUMNS:
        columns = points[:, spreads > 0].astype(np.float64)
        is_unlike = spreads_differ(spreads) and spreads_differ(_spreads_without_gaps(columns))
        spreads = spreads[spreads > 0]
        rank = _rank(columns, spreads)
        is_tried = rank > MOST_PLAIN_DIMENSIONS and columns.size <= _MOST_TRIED_NUMBERS
        if is_tried and np.isfinite(spreads).all():
            shifted = columns - columns.min(axis=0)
            if _is_plainly_divided(shifted / (spreads if is_unlike else spreads.max())):
                rank = MOST_PLAIN_DIMENSIONS
        return Measure("euclidean", is_unlike, rank)
    if 2 * zero_count > points.size and points.min() >= 0 and lengths[-1] > 0:
        return Measure("cosine", False, varying)
    if spreads_differ(spreads, _UNLIKE_SPREADS_AMONG_MANY):
        return Measure("euclidean", True, varying)
    return Measure("euclidean" if _fall_into_groups(lengths) else "cosine", False, varying)


def _is_plainly_divided(points: Floats) -> bool:
    """Whether exact HDBSCAN finds clear clusters that hold nearly every row, and not in one.

    A placement could then only do harm, by tearing a long or curved cluster.
    """
    settings = HdbscanSettings(None, auto_settings(*points.shape).min_samples)
    model = fit_hdbscan(Dataset.of_points(points, "euclidean"), settings, Workers())
    shares = model.clusters.sizes / len(points)
    return len(shares) > 1 and bool(shares.sum() >= 0.97 and shares[0] <= 0.95)


@np.errstate(over="ignore", invalid="ignore")
def _spreads_without_gaps(columns: Floats) -> Floats:
    """Each column's standard deviation once its empty stretches are closed.

    A column that is wide only because it holds well parted clusters must keep its width.
    """
    spreads = np.empty(columns.shape[1])
    for place, column in enumerate(columns.T):
        gaps = np.diff(np.sort(column))
        distinct = np.count_nonzero(gaps) + 1
        widest_by_chance = 3 * np.log(distinct) / distinct * gaps.sum()
        spreads[place] = np.append(0, np.where(gaps > widest_by_chance, 0, gaps).cumsum()).std()
    return spreads


def _rank(columns: Floats, spreads: Floats) -> int:
    """How many of the columns are not sums of others. Among few rows, all are taken to count."""
    size, width = columns.shape
    if size <= width or not width or not np.isfinite(spreads).all():
        return int(width)
    scaled = (columns - columns.mean(axis=0)) / spreads
    return int(np.linalg.matrix_rank(scaled.T @ scaled / size, _LEAST_VARIANCE, hermitian=True))


def _fall_into_groups(lengths: Floats) -> bool:
    """Whether these evenly spaced quantiles are unlike, and have a gap among them."""
    if not 0 < lengths[0] <= lengths[-1] < np.inf:
        return True
    steps = np.diff(np.log(lengths))
    is_unlike = lengths[-1] > _ALIKE_LENGTHS * lengths[0]
    return bool(is_unlike and steps.max() > _GAP * np.quantile(steps, 0.25))


def spreads_differ(spreads: Floats, factor: float = _UNLIKE_SPREADS) -> bool:
    """Whether the widest of these columns would drown most of the others that vary."""
    varying = np.sort(spreads[spreads > 0])
    return len(varying) > 0 and bool(varying[-1] > factor * varying[(len(varying) - 1) // 2])


def is_telling_weight(values: Floats) -> bool:
    """Whether edges' values are worth using unasked: all finite and positive, and not all equal."""
    return len(values) > 0 and bool(0 < values.min() < values.max() < np.inf)


def weight_type_of(name: str) -> Literal["length", "strength"]:
    """What an edge property of this name is taken to be: more of it binds closer, as a rule."""
    return "length" if _LENGTH_NAMES.search(name.lower()) else "strength"
