"""Outlines are valid polygons that hold their points, and are not much larger."""

import numpy as np
import pytest
import shapely

from densigraph.algorithms.outlines import HullSettings, planar_outline, spherical_outline

CONVEX, CONCAVE = HullSettings(1.0, 0.0), HullSettings(0.3, 0.0)
MAP = shapely.box(-180, -90, 180, 90)


def awkward_points(chance):
    points = chance.normal(size=(chance.choice([1, 2, 3, 30, 200]), 2))
    angles = points[:, 0] * 2
    line = points[:, :1] * [1, chance.choice([0, 1, 0.3])]
    shapes = [points, line, np.round(points), np.column_stack([np.cos(angles), np.sin(angles)])]
    return shapes[chance.integers(4)] * 10 ** chance.uniform(-12, 0.5)


def around(latitude, longitude, offsets):
    """Places at these offsets, east and north, in the plane that touches the globe there."""
    phi, lam = np.radians([latitude, longitude])
    up = np.array([np.cos(phi) * np.cos(lam), np.cos(phi) * np.sin(lam), np.sin(phi)])
    east = np.array([-np.sin(lam), np.cos(lam), 0])
    x, y, z = (up + offsets @ [east, np.cross(up, east)]).T
    return np.degrees(np.arctan2(z, np.hypot(x, y))), np.degrees(np.arctan2(y, x))


@pytest.mark.parametrize(
    "settings", [CONVEX, CONCAVE, HullSettings(0.0, 0.0), HullSettings(0.3, 0.01)]
)
def test_any_points_are_inside_a_valid_polygon(settings):
    chance = np.random.default_rng(1)
    for _ in range(60):
        points = awkward_points(chance) + chance.choice([0, 1e9])
        shape = planar_outline(points, settings)
        assert shape.is_valid and shape.geom_type == "Polygon"
        assert shapely.contains_xy(shape, points).all()
        assert planar_outline(chance.permutation(points), settings) == shape

        centre = chance.choice([0, 60, 89.99, 90, -90]), chance.choice([0, 33, 179.99, 180])
        latitudes, longitudes = around(*centre, awkward_points(chance))
        shape = spherical_outline(latitudes, longitudes, settings)
        assert shape.is_valid and shape.area and MAP.covers(shape)
        assert shapely.intersects_xy(shape, longitudes, latitudes).all()


@pytest.mark.parametrize("count", [2000, 30_000])
def test_a_concave_hull_follows_a_bend_and_a_convex_one_spans_it(count):
    chance = np.random.default_rng(2)
    angles, radii = chance.uniform(0, np.pi, count), chance.uniform(0.8, 1, count)
    points = np.column_stack([radii * np.cos(angles), radii * np.sin(angles)])
    concave = planar_outline(points, CONCAVE)
    assert concave.area == pytest.approx(np.pi / 2 * (1 - 0.8**2), rel=0.1)
    assert shapely.contains_xy(concave, points).all()
    hull = shapely.multipoints(points).convex_hull
    assert planar_outline(points, CONVEX).area == pytest.approx(hull.area, rel=1e-5)


def test_a_margin_is_room_around_the_points():
    disc = planar_outline(np.array([[3.0, 4.0]]), HullSettings(0.3, 2.0))
    assert disc.bounds == pytest.approx((1, 2, 5, 6))


@pytest.mark.parametrize("west", [-179.0, 181.0])
def test_an_outline_is_cut_at_the_antimeridian(west):
    shape = spherical_outline(np.array([0.0, 1, 0, 1]), np.array([179, 179, west, west]), CONVEX)
    bounds = sorted(part.bounds for part in shape.geoms)
    assert np.allclose(bounds, [(-180, 0, -179, 1), (179, 0, 180, 1)], atol=1e-3)


@pytest.mark.parametrize("sign", [1, -1])
def test_an_outline_covers_a_pole_only_if_its_places_surround_it(sign):
    ring = spherical_outline(np.full(12, sign * 89.0), np.arange(-165.0, 180, 30), CONVEX)
    assert shapely.contains_xy(ring, np.arange(-179, 180), sign * 89.1).all()
    assert not shapely.intersects_xy(ring, np.arange(-179, 180), sign * 88.9).any()
    # The great circle between its ends passes 0.5 degrees from the pole.
    arc = spherical_outline(np.full(3, sign * 89.0), np.array([-60.0, 0, 60]), CONVEX)
    assert shapely.contains_xy(arc, 0, sign * np.array([89.45, 89.55])).tolist() == [True, False]


def test_places_all_around_the_equator_give_a_belt():
    longitudes = np.arange(-180.0, 180, 5)
    belt = spherical_outline(np.resize([-5.0, 5.0], 72), longitudes, CONCAVE)
    assert belt.is_valid and MAP.covers(belt) and 3000 < belt.area < 3700
