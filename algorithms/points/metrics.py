"""Each metric as coordinates to search among, and the distance that an rdist there stands for.

An *rdist*, or reduced distance, orders pairs as their distance does and is cheaper to find: the
squared Euclidean distance between coordinates, or the plain Manhattan one. Cosine and haversine
order pairs as the chord between points on the unit sphere does.
"""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from densigraph.algorithms.arrays import Floats
from densigraph.algorithms.checks import MOST_NODES, as_floats
from densigraph.algorithms.errors import InvalidInput
from densigraph.algorithms.kernels.jit import kernel
from densigraph.algorithms.points.directions import PARALLEL_CHORD_SQ

MetricName = Literal["euclidean", "manhattan", "cosine", "haversine"]

EARTH_RADIUS_M = 6_371_008.8
"""The mean radius of the WGS 84 ellipsoid."""
LARGEST_COORDINATE = 1e150
"""Beyond this, the square of a difference could overflow."""
_LONGITUDE_PLACES = 12
"""The decimal places that survive in a longitude with a few turns added."""
_SAME_PLACE_CHORD_SQ = 2e-14**2
"""An eighth of a micrometre: more than rounding to those places can move a point."""


class Metric(NamedTuple):
    coordinates: Callable[[Floats], Floats]
    """Raises `InvalidInput` for a point that the metric cannot place."""
    distance: Callable[[Floats], Floats]
    """Never falls as the rdist grows."""
    rdist: Callable[[float], float]
    """The inverse, to within a few roundings."""

    def rdist_within(self, eps: float) -> float:
        """The greatest rdist whose distance is at most `eps`.

        Trying the floats around the inverse makes DBSCAN agree with the distances reported.
        """
        guess = int(np.float64(min(abs(self.rdist(float(eps))), 1e308)).view(np.int64))
        tried = np.arange(max(guess - 64, 0), guess + 64).view(np.float64)
        return float(tried[self.distance(tried) <= eps].max(initial=tried[0]))


def metric_named(name: MetricName) -> Metric:
    """The metric, or `InvalidInput` with the names that there are."""
    if name not in METRICS:
        raise InvalidInput(f"The metric {name!r} is not one of {', '.join(METRICS)}.")
    return METRICS[name]


def as_points(points: ArrayLike) -> Floats:
    """A table of float64 with a row for each point."""
    table = as_floats(points, "The points")
    if table.ndim != 2 or (len(table) and not table.shape[1]):
        raise InvalidInput(
            "The points must have a row each, and at least one column. "
            f"They have the shape {table.shape}."
        )
    if len(table) > MOST_NODES:
        raise InvalidInput(f"There are {len(table):,} points, and the most is {MOST_NODES:,}.")
    return table


def _check_finite(points: Floats) -> None:
    if len(faults := np.flatnonzero(~np.isfinite(points).all(axis=1))):
        raise InvalidInput(
            f"Row {faults[0]:,} has a coordinate that is NaN or infinite. "
            "Fill in such values, or leave their rows out."
        )


def _as_given(points: Floats) -> Floats:
    # One pass clears nearly all inputs. BLAS would leave its threads spinning on our cores.
    if np.einsum("ij,ij", points, points) < LARGEST_COORDINATE:
        return points
    if not max(points.max(), -points.min()) <= LARGEST_COORDINATE:  # or NaN
        _check_finite(points)
        raise InvalidInput(
            f"A coordinate is beyond ±{LARGEST_COORDINATE:g}, where distances overflow. "
            "Rescale the values, or remove those that stand for missing ones."
        )
    return points


def _directions(vectors: Floats) -> Floats:
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    if not np.all((lengths > 1e-140) & (lengths < np.inf)):
        _check_finite(vectors)
        largest = np.abs(vectors).max(axis=1, keepdims=True)
        if not largest.all():
            raise InvalidInput(
                f"Row {largest.argmin():,} is all zeros, which has no direction for cosine "
                "distance. Leave such rows out, or use the metric euclidean."
            )
        # Some squares left the range of floats. Scaling by a power of two changes no direction.
        vectors = np.ldexp(vectors, -np.frexp(largest)[1])
        lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    units = np.empty(vectors.shape)
    _divide_rows(vectors, lengths, units)
    return units


@kernel
def _divide_rows(vectors: Floats, lengths: Floats, units: Floats) -> None:
    """numpy's broadcasting is several times slower on short rows."""
    for row in range(len(vectors)):
        length = lengths[row]
        for dimension in range(vectors.shape[1]):
            units[row, dimension] = vectors[row, dimension] / length


def _cosine_distance(chord_sq: Floats) -> Floats:
    distance = chord_sq / 2
    distance[chord_sq <= PARALLEL_CHORD_SQ] = 0.0
    return distance


def _cosine_chord_sq(distance: float) -> float:
    return max(2 * distance, PARALLEL_CHORD_SQ)


def _on_the_globe(degrees: Floats) -> Floats:
    """Unit vectors, the same for every way to write one place."""
    if not len(degrees):
        return np.empty((0, 3))
    if degrees.shape[1] != 2:
        raise InvalidInput(
            "Haversine distance takes two columns, latitude and longitude, "
            f"and there are {degrees.shape[1]:,}."
        )
    latitude, longitude = np.radians(degrees.T, order="C")
    reaches_pole = not max(latitude.max(), -latitude.min()) < math.pi / 2  # or NaN
    if reaches_pole:
        _check_latitudes(degrees)
    ring = np.cos(latitude)
    if reaches_pole:
        ring[np.abs(degrees[:, 0]) == 90] = 0.0  # the cosine of a rounded right angle is not 0
    if not -math.pi <= longitude.min() <= longitude.max() < math.pi:
        _check_finite(degrees)
        longitude = np.radians(_wrapped(degrees[:, 1]))
    return np.column_stack((ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)))


def _check_latitudes(degrees: Floats) -> None:
    _check_finite(degrees)
    if len(faults := np.flatnonzero(np.abs(degrees[:, 0]) > 90)):
        raise InvalidInput(
            f"Row {faults[0]:,} has the latitude {degrees[faults[0], 0]}, which is not from "
            "-90 to 90. Give degrees, with the latitude before the longitude."
        )


def _wrapped(longitude: Floats) -> Floats:
    """Degrees from -180 to under 180. Those that were there already do not change."""
    turned = np.round((longitude % 360 + 180) % 360 - 180, _LONGITUDE_PLACES)
    turned[turned == 180] = -180
    return np.where((longitude >= -180) & (longitude < 180), longitude, turned)


def _arc_m(chord_sq: Floats) -> Floats:
    arc = 2 * EARTH_RADIUS_M * np.arcsin(np.minimum(np.sqrt(chord_sq) / 2, 1))
    arc[chord_sq <= _SAME_PLACE_CHORD_SQ] = 0.0
    arc[chord_sq == np.inf] = np.inf
    return arc


def _arc_chord_sq(arc_m: float) -> float:
    angle = arc_m / EARTH_RADIUS_M
    chord = 2 * math.sin(angle / 2) if angle < math.pi else math.inf
    return max(chord**2, _SAME_PLACE_CHORD_SQ)


METRICS: dict[MetricName, Metric] = {
    "euclidean": Metric(_as_given, np.sqrt, lambda distance: distance * distance),
    "manhattan": Metric(_as_given, lambda rdist: rdist, lambda distance: distance),
    "cosine": Metric(_directions, _cosine_distance, _cosine_chord_sq),
    "haversine": Metric(_on_the_globe, _arc_m, _arc_chord_sq),
}
