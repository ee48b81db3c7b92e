"""Each metric as coordinates to search among, and the distance that a measure there stands for.

Cosine and haversine order pairs as the chord between points on the unit sphere does.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from algorithms.arrays import Floats
from algorithms.errors import InvalidInput

MetricName = Literal["euclidean", "manhattan", "cosine", "haversine"]

EARTH_RADIUS_M = 6_371_008.8
"""The mean radius of the WGS 84 ellipsoid."""
_LARGEST_COORDINATE = 1e150


class Metric(NamedTuple):
    coordinates: Callable[[Floats], Floats]
    distance: Callable[[Floats], Floats]
    """Never falls as the measure grows."""

    def reach(self, eps: float) -> float:
        """The greatest measure whose distance is at most `eps`, found among the floats' bits."""
        low, high = 0, int(np.float64(1e308).view(np.int64))
        while high - low > 1:
            step = (high - low) // 256 + 1
            tried = np.arange(low, high, step)
            low = int(tried[self.distance(tried.view(np.float64)) <= eps][-1])
            high = min(high, low + step)
        return float(np.int64(low).view(np.float64))


def _as_given(points: Floats) -> Floats:
    if points.size and max(points.max(), -points.min()) > _LARGEST_COORDINATE:
        raise InvalidInput(
            f"A coordinate is beyond ±{_LARGEST_COORDINATE:g}, where distances overflow. "
            "Rescale the values, or remove those that stand for missing ones."
        )
    return points


def _unit_length(vectors: Floats) -> Floats:
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    if np.all((lengths > 1e-140) & (lengths < np.inf)):
        return vectors / lengths[:, None]
    # Some squares left the range of floats. Scaling by a power of two changes no direction.
    exponent = np.frexp(np.abs(vectors).max(axis=1, keepdims=True))[1]
    scaled = np.ldexp(vectors, -exponent)
    units: Floats = scaled / np.sqrt(np.einsum("ij,ij->i", scaled, scaled))[:, None]
    return units


def _on_the_globe(degrees: Floats) -> Floats:
    latitude, longitude = np.radians(degrees.T)
    ring = np.cos(latitude)
    return np.column_stack((ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)))


def _arc_m(measure: Floats) -> Floats:
    arc = 2 * EARTH_RADIUS_M * np.arcsin(np.minimum(np.sqrt(measure) / 2, 1))
    return np.where(measure < np.inf, arc, np.inf)


METRICS: dict[MetricName, Metric] = {
    "euclidean": Metric(_as_given, np.sqrt),
    "manhattan": Metric(_as_given, lambda measure: measure),
    "cosine": Metric(_unit_length, lambda measure: measure / 2),
    "haversine": Metric(_on_the_globe, _arc_m),
}
