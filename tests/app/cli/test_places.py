"""Places from GeoJSON and WKT to labelled features and outlines, by the command and over HTTP."""

import json
from pathlib import Path

import pytest
import shapely

from tests.servers import answered

GEOJSON = "application/geo+json"
FIJI = [(179.999, -17.0), (-179.999, -17.0), (180.0, -17.001), (179.9995, -17.002)]
PIER = [(10.0, 50.0)] * 4
PLACES = [*FIJI, *PIER, (0.0, 0.0)]
FEATURES = [
    {
        "type": "Feature",
        "geometry": {"type": "Point", "coordinates": [x, y]},
        "properties": {"n": n},
    }
    for n, (x, y) in enumerate(PLACES)
]
FILES = {
    "places.geojson": json.dumps({"type": "FeatureCollection", "features": FEATURES}),
    "places.csv": "\n".join(["n,at", *(f"{n},POINT ({x} {y})" for n, (x, y) in enumerate(PLACES))]),
}
DBSCAN = {"latitude": "latitude", "longitude": "longitude", "eps": 500, "minPts": 3}


def check_outlines(collection):
    shapes = [shapely.geometry.shape(feature["geometry"]) for feature in collection["features"]]
    assert [feature["properties"]["size"] for feature in collection["features"]] == [4, 4]
    for shape, places in zip(
        sorted(shapes, key=lambda shape: shape.bounds), (FIJI, PIER), strict=True
    ):
        assert shape.is_valid and 0 < shape.area < 1e-5
        assert shapely.intersects_xy(shape, places).all()


@pytest.mark.parametrize("name", FILES)
def test_the_command_writes_features_and_outlines(command, name):
    Path(name).write_text(FILES[name])
    options = ["--eps", 500, "--min-pts", 3, "-o", "out.geojson"]
    assert not command("cluster", name, "--procedure", "dbscan", *options).refusal
    features = json.loads(Path("out.geojson").read_text())["features"]
    assert [each["geometry"] for each in features] == [each["geometry"] for each in FEATURES]
    assert [each["properties"]["cluster"] for each in features] == [0] * 4 + [1] * 4 + [-1]
    assert not command("cluster", name, "--procedure", "outline", *options).refusal
    check_outlines(json.loads(Path("out.geojson").read_text()))


def test_the_service_takes_and_gives_geojson(api, graph):
    body, headers = FILES["places.geojson"], {"Content-Type": GEOJSON}
    answered(api.post(f"{graph}/nodes", content=body, headers=headers))
    page = api.get(f"{graph}/nodes", headers={"Accept": GEOJSON})
    assert page.headers["content-type"] == GEOJSON
    assert page.json()["features"][1]["geometry"] == FEATURES[1]["geometry"]
    outlines = api.post(f"{graph}/algo/outline/stream", json=DBSCAN, headers={"Accept": GEOJSON})
    check_outlines(outlines.json())


def test_stored_clusters_are_outlined_in_the_plane(api, graph):
    rows = [{"x": x, "y": y, "z": 0, "c": 7} for x, y in [(0, 0), (4, 0), (0, 3), (1, 1)]]
    answered(api.post(f"{graph}/nodes", json=[*rows, {"x": 9, "y": 9, "z": 0, "c": -1}]))
    url, config = f"{graph}/algo/outline/run", {"clusterProperty": "c", "hull": "convex"}
    [row] = answered(api.post(url, json=config | {"nodeProperty": ["x", "y"]}))["rows"]
    assert (row["cluster"], row["size"]) == (7, 4)
    assert shapely.from_wkt(row["geometry"]).area == pytest.approx(6, rel=1e-5)
    for keys in ({"nodeProperty": ["x", "y", "z"]}, {}):
        assert "An outline needs" in api.post(url, json=config | keys).json()["detail"]
