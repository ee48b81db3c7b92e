"""Each metric as coordinates to search among, and the distance that a measure there stands for.

Cosine and haversine order pairs as the chord between points on the unit sphere does.
"""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats
from densigraph.algorithms.errors import InvalidInput

MetricName = Literal["euclidean", "manhattan", "cosine", "haversine"]

EARTH_RADIUS_M = 6_371_008.8
"""The mean radius of the WGS 84 ellipsoid."""
LARGEST_COORDINATE = 1e150
"""Beyond this, the square of a difference could overflow."""


class Metric(NamedTuple):
    coordinates: Callable[[Floats], Floats]
    distance: Callable[[Floats], Floats]
    """Never falls as the measure grows."""
    measure: Callable[[float], float]
    """The inverse, to within a few roundings."""

    def reach(self, eps: float) -> float:
        """The greatest measure whose distance is at most `eps`, among the floats near it."""
        guess = int(np.float64(min(self.measure(float(eps)), 1e308)).view(np.int64))
        tried = np.arange(max(guess - 64, 0), guess + 64).view(np.float64)
        return float(tried[self.distance(tried) <= eps].max(initial=tried[0]))


def _as_given(points: Floats) -> Floats:
    if points.size and max(points.max(), -points.min()) > LARGEST_COORDINATE:
        raise InvalidInput(
            f"A coordinate is beyond ±{LARGEST_COORDINATE:g}, where distances overflow. "
            "Rescale the values, or remove those that stand for missing ones."
        )
    return points


def _unit_length(vectors: Floats) -> Floats:
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    if not np.all((lengths > 1e-140) & (lengths < np.inf)):
        # Some squares left the range of floats. Scaling by a power of two changes no direction.
        vectors = np.ldexp(vectors, -np.frexp(np.abs(vectors).max(axis=1, keepdims=True))[1])
        lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    units: Floats = vectors / lengths[:, None]
    return units


def _on_the_globe(degrees: Floats) -> Floats:
    latitude, longitude = np.radians(degrees.T)
    ring = np.cos(latitude)
    return np.column_stack((ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)))


def _arc_m(measure: Floats) -> Floats:
    arc = 2 * EARTH_RADIUS_M * np.arcsin(np.minimum(np.sqrt(measure) / 2, 1))
    return np.where(measure < np.inf, arc, np.inf)


def _squared_chord(arc_m: float) -> float:
    angle = arc_m / EARTH_RADIUS_M
    return (2 * math.sin(angle / 2)) ** 2 if angle < math.pi else math.inf


METRICS: dict[MetricName, Metric] = {
    "euclidean": Metric(_as_given, np.sqrt, lambda distance: distance * distance),
    "manhattan": Metric(_as_given, lambda measure: measure, lambda distance: distance),
    "cosine": Metric(_unit_length, lambda measure: measure / 2, lambda distance: distance * 2),
    "haversine": Metric(_on_the_globe, _arc_m, _squared_chord),
}
