"""A polygon around each cluster, in the plane or on the globe.

Every outline is a valid polygon with all of its points inside, even if they are one place or lie
on a line. To that end a hull is grown by a hair's width, and by more until that has been checked.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import shapely
import shapely.affinity
from numpy.lib.stride_tricks import sliding_window_view

from densigraph.algorithms.arrays import Floats, Mask

_HAIR = 1e-7
"""The least that a hull is grown by, as a share of its width."""
_WIDEST_ANGLE = np.radians(80)
"""How far from its centre a cluster may reach, and still be drawn on a tangent plane."""
_LONGEST_STEP = 1.0
"""In degrees. Readers draw straight lines in longitude and latitude, so arcs are cut up."""
_MANY_POINTS, _GRID = 5000, 128

Shape = Any
"""One of shapely's geometries."""


class HullSettings(NamedTuple):
    ratio: float
    """From 0, which follows the points most closely, to 1, the convex hull."""
    margin: float
    """The room to leave around the points: in their units, or in radians on the globe."""


def planar_outline(points: Floats, settings: HullSettings) -> Shape:
    """A polygon around one or more points, given as rows of x and y."""
    return _outline(points, settings, lambda shape: shape, points)


def spherical_outline(latitudes: Floats, longitudes: Floats, settings: HullSettings) -> Shape:
    """A polygon around places, in degrees of longitude and latitude, cut at the antimeridian.

    The hull is found in the gnomonic projection, whose straight lines are great circles, so it is
    as true at a pole as elsewhere. Places too widely spread for that are outlined on the flat map.
    """
    longitudes = longitudes - 360 * np.round(longitudes / 360)
    places = np.column_stack([longitudes, latitudes])
    directions = _directions(places)
    axes = _tangent_axes(directions.mean(axis=0))
    local = directions @ axes.T
    if local[:, 2].min() > np.cos(_WIDEST_ANGLE):
        return _outline(local[:, :2] / local[:, 2:], settings, partial(_on_map, axes), places)
    ordered = np.sort(longitudes)
    west = ordered[np.diff(ordered, prepend=ordered[-1] - 360).argmax()]  # after the widest gap
    unwrapped = np.column_stack([longitudes + 360 * (longitudes < west), latitudes])
    in_degrees = settings._replace(margin=np.degrees(settings.margin))
    return _outline(unwrapped, in_degrees, _wrapped, places)


@np.errstate(divide="ignore", invalid="ignore")  # within GEOS, whose results are checked
def _outline(
    points: Floats, settings: HullSettings, finish: Callable[[Shape], Shape], held: Floats
) -> Shape:
    """The grown hull of `points`, once `finish` makes it a valid shape that holds `held`."""
    origin = points.min(axis=0)
    scale = max(float(np.ptp(points, axis=0).max()), settings.margin) or 1.0
    hull = _hull((points - origin) / scale, settings.ratio)
    least = max(_HAIR, 64 * float(np.spacing(np.abs(held).max())) / scale)
    for growth in least * 4.0 ** np.arange(40):
        if settings.margin / scale > growth:
            grown = hull.buffer(settings.margin / scale + growth, quad_segs=8)
        else:
            grown = hull.buffer(growth, cap_style="square", join_style="mitre", mitre_limit=2)
        solid = shapely.polygons(shapely.get_exterior_ring(shapely.get_parts(grown)))
        if len(solid) != 1:
            continue
        shape = finish(shapely.transform(solid[0], lambda scaled: origin + scale * scaled))
        if shape.is_valid and _holds(shape, held):
            return shapely.orient_polygons(shape)
    raise AssertionError("A wide enough hull holds every point.")


def _holds(shape: Shape, points: Floats) -> bool:
    """Whether each point is inside. One on the border of the map can only be on the boundary."""
    shapely.prepare(shape)
    others = points[~shapely.contains_xy(shape, points)]
    is_on_border = (np.abs(others) == (180, 90)).any(axis=1)
    return bool((is_on_border & shapely.intersects_xy(shape, others)).all())


def _hull(points: Floats, ratio: float) -> Shape:
    """The hull of points in the unit square: a polygon, a line or a point."""
    if len(points) > _MANY_POINTS:
        is_kept = _outer_points(points)
        hull = _hull_of_all(points[is_kept], ratio)
        if shapely.intersects_xy(hull, points[~is_kept]).all():
            return hull
    return _hull_of_all(points, ratio)


def _hull_of_all(points: Floats, ratio: float) -> Shape:
    distinct = np.unique(points, axis=0)  # in one order, whatever came in
    cloud = shapely.multipoints(distinct)
    convex = shapely.convex_hull(cloud)
    if len(distinct) > 1 and convex.area < _HAIR:  # a sliver cannot be grown reliably; a line can
        along = distinct[:, np.ptp(distinct, axis=0).argmax()]
        return shapely.LineString(distinct[[along.argmin(), along.argmax()]])
    if ratio == 1 or len(distinct) == 1:
        return convex
    try:
        concave = shapely.concave_hull(cloud, ratio)
    except shapely.errors.GEOSException:  # its triangulation can fail on points that nearly meet
        return convex
    return concave if concave.is_valid and concave.area else convex


def _outer_points(points: Floats) -> Mask:
    """The points that can shape a hull: all of those beside an empty cell of a grid.

    Each other cell keeps its first point, so that the inside is not taken for a bay.
    """
    columns, rows = (1 + points * (_GRID - 1)).astype(np.intp).T
    is_filled = np.zeros((_GRID + 2, _GRID + 2), bool)
    is_filled[columns, rows] = True
    is_inner = np.asarray(sliding_window_view(is_filled, (3, 3)).all(axis=(2, 3)))
    is_kept: Mask = ~is_inner[columns - 1, rows - 1]
    is_kept[np.unique(columns * (_GRID + 2) + rows, return_index=True)[1]] = True
    return is_kept


def _directions(places: Floats) -> Floats:
    """Unit vectors for rows of longitude and latitude."""
    longitudes, latitudes = np.radians(places).T
    across = np.cos(latitudes)
    return np.column_stack(
        [across * np.cos(longitudes), across * np.sin(longitudes), np.sin(latitudes)]
    )


def _places(directions: Floats) -> Floats:
    x, y, z = directions.T
    radians = np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))
    return np.column_stack([np.degrees(angles) for angles in radians])


def _tangent_axes(direction: Floats) -> Floats:
    """East, north and up where the direction meets the globe."""
    [[longitude, latitude]] = _places(direction[None])
    return _directions(
        np.array([[longitude + 90, 0], [longitude, latitude + 90], [longitude, latitude]])
    )


def _on_map(axes: Floats, polygon: Shape) -> Shape:
    """A polygon of the tangent plane in longitude and latitude."""
    corners = shapely.get_coordinates(polygon)
    ring = np.column_stack([corners, np.ones(len(corners))]) @ axes
    for _ in range(40):  # an arc through a pole stays a leap in longitude, however short
        ring /= np.linalg.norm(ring, axis=1, keepdims=True)
        places = _places(ring)
        places[:, 0] = np.unwrap(places[:, 0], period=360)
        long = np.flatnonzero(np.abs(np.diff(places, axis=0)).max(axis=1) > _LONGEST_STEP)
        if not len(long):
            break
        ring = np.insert(ring, long + 1, ring[long] + ring[long + 1], axis=0)
    turn = 360 * round((places[-1, 0] - places[0, 0]) / 360)
    if not turn:
        return _wrapped(shapely.Polygon(places[:-1]))
    # The ring goes around a pole. On the map it is a line that repeats, with the cap beyond it.
    line = np.concatenate([places[:-1] + np.array([turn * lap, 0]) for lap in range(-2, 3)])
    pole = np.copysign(91, axes[2, 2])
    return _clipped(shapely.Polygon([*line, (line[-1, 0], pole), (line[0, 0], pole)]))


def _wrapped(polygon: Shape) -> Shape:
    """The polygon on the map, where what passes one side comes in at the other."""
    west, south, east, north = polygon.bounds
    if max(-west, east) <= 180 and max(-south, north) <= 90:
        return polygon
    copies = [shapely.affinity.translate(polygon, shift) for shift in (-360, 0, 360)]
    return shapely.union_all([_clipped(copy) for copy in copies])


def _clipped(polygon: Shape) -> Shape:
    """The areas of the polygon that are on the map."""
    inside = shapely.make_valid(polygon, method="structure").intersection(
        shapely.box(-180, -90, 180, 90)
    )
    parts = shapely.get_parts(inside)
    return shapely.union_all(parts[shapely.area(parts) > 0])
