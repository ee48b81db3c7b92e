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


def framed(places: Floats) -> Floats:
    """Places in a plane, turned wider than tall, with far strays brought nearer.

    Otherwise a few strays would shrink all the rest of the picture.
    """
    places = places - places.mean(axis=0)
    radius = np.hypot(*places.T)[:, None]
    beyond = (radius / (1.2 * np.quantile(radius, 0.9) or 1.0)).clip(1)
    drawn_in = places * (1 + np.log1p(8 * (beyond - 1)) / 8) / beyond
    return principal_components(drawn_in, Workers())[0]
