"""The first two principal components, by subspace iteration (Halko, Martinsson and Tropp, 2011)."""

import numpy as np

from densigraph.algorithms.arrays import Floats
from densigraph.algorithms.workers import Workers

_FITTED_NUMBERS = 4_000_000
_WIDTH = 16
"""The directions that are carried along. Up to this many dimensions, the answer is exact."""
_ROUNDS = 8


def principal_components(points: Floats, workers: Workers) -> tuple[Floats, Floats]:
    """Each point's two coordinates, and the share of the variance that each coordinate keeps.

    Among very many points, the directions are those of an even sample.
    """
    centre = points.mean(axis=0)
    fitted = points[:: 1 + points.size // _FITTED_NUMBERS] - centre
    fitted /= np.abs(fitted).max() or 1.0  # so that no square overflows
    basis = np.random.default_rng(0).standard_normal((points.shape[1], _WIDTH))
    for done in range(_ROUNDS):
        workers.checkpoint(done / _ROUNDS)
        basis = np.linalg.qr(fitted.T @ (fitted @ basis)).Q
    within = fitted @ basis
    variances, turns = np.linalg.eigh(within.T @ within)
    directions = basis @ turns[:, :-3:-1]
    directions *= np.sign(directions[np.abs(directions).argmax(axis=0), [0, 1]])
    shares = variances[:-3:-1].clip(0) / (np.square(fitted).sum() or 1.0)
    return (points - centre) @ directions, shares
