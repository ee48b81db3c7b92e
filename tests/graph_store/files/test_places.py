"""GeoJSON, GeoParquet and WKT points, read as latitude and longitude; and GeoJSON written."""

import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.tables import read_nodes
from densigraph.graph_store.files.writers import check_writable, write_table

PLACES = {"latitude": [52.5, None, -0.123456789012345], "longitude": [13.0, None, 179.9]}
POINTS = [shapely.Point(13, 52.5), None, shapely.Point(179.9, -0.123456789012345)]
SQUARE = shapely.box(0, 0, 1, 1)
DEGREES = {"type": "GeographicCRS", "name": "WGS 84"}
METRES = {"type": "ProjectedCRS", "name": "UTM 33N", "base_crs": DEGREES}


def features(shapes):
    return [
        {"type": "Feature", "geometry": shape and shape.__geo_interface__, "properties": {"n": at}}
        for at, shape in enumerate(shapes)
    ]


def geojson(shapes, **more):
    return json.dumps({"type": "FeatureCollection", "features": features(shapes), **more}).encode()


def geoparquet(shapes, **column):
    geo = {"primary_column": "shape", "columns": {"shape": {"encoding": "WKB", **column}}}
    table = pa.table({"n": range(len(shapes)), "shape": shapely.to_wkb(shapes)})
    pq.write_table(table.replace_schema_metadata({"geo": json.dumps(geo)}), file := io.BytesIO())
    return file.getvalue()


def geoarrow(column, kind, crs=None):
    extension = {"ARROW:extension:name": kind, "ARROW:extension:metadata": json.dumps({"crs": crs})}
    schema = pa.schema([pa.field("shape", column.type, metadata=extension)])
    return b"".join(write_table(pa.table([column], schema=schema), "arrow"))


def wkt(shapes, name="geometry", prefix=""):
    cells = (f'"{prefix}{shapely.to_wkt(shape, -1)}"' if shape else "" for shape in shapes)
    return "\n".join([f"n,{name}", *(f"{at},{cell}" for at, cell in enumerate(cells))]).encode()


PAIRS = [point and {"x": point.x, "y": point.y} for point in POINTS]


@pytest.mark.parametrize(
    ("data", "format"),
    [
        (geojson(POINTS), "geojson"),
        (geojson(POINTS, crs={"properties": {"name": "urn:ogc:def:crs:OGC:1.3:CRS84"}}), "json"),
        ("\n".join(f"\x1e{json.dumps(each)}" for each in features(POINTS)).encode(), "geojson"),
        (geoparquet(POINTS), "parquet"),
        (geoparquet(POINTS, crs=DEGREES), "parquet"),
        (geoarrow(pa.array(shapely.to_wkb(POINTS)), "geoarrow.wkb", DEGREES), "arrow"),
        (geoarrow(pa.array(PAIRS), "geoarrow.point", "OGC:CRS84"), "arrow"),
        (wkt(POINTS), "csv"),
        (wkt(POINTS, "Store location", "SRID=4326;"), "csv"),
        (json.dumps([{"at": point and point.wkt} for point in POINTS]).encode(), "json"),
    ],
    ids=range(10),
)
def test_points_are_read_as_places(data, format):
    table = read_nodes(data, format)
    assert table.select(list(PLACES)).to_pydict() == PLACES


@pytest.mark.parametrize(
    ("write", "format"), [(geojson, "geojson"), (geoparquet, "parquet"), (wkt, "csv")]
)
def test_a_shape_that_is_not_a_point_is_refused_or_kept_as_text(write, format):
    data = write([POINTS[0], SQUARE])
    with pytest.raises(InvalidData, match=r"Row 2: .* is a Polygon.*`geometryColumn`"):
        read_nodes(data, format)
    assert read_nodes(data, format, ReadOptions(geometryColumn=""))[1][1].as_py() == SQUARE.wkt


@pytest.mark.parametrize(
    ("data", "format"),
    [
        (geojson(POINTS, crs={"properties": {"name": "urn:ogc:def:crs:EPSG::3857"}}), "geojson"),
        (geojson([shapely.Point(390_000, 5_820_000)]), "geojson"),
        (geoparquet(POINTS, crs=METRES), "parquet"),
        (geoarrow(pa.array(PAIRS), "geoarrow.point", "EPSG:32633"), "arrow"),
        (wkt(POINTS, prefix="SRID=3857;"), "csv"),
        (wkt([shapely.Point(52.5, 113)]), "csv"),
    ],
    ids=range(6),
)
def test_projected_coordinates_are_refused(data, format):
    with pytest.raises(InvalidData, match=r"projected.*4326"):
        read_nodes(data, format)


def test_a_feature_keeps_its_id_height_and_properties():
    [feature] = features([shapely.Point(1, 2, 3)])
    feature |= {"id": 7, "properties": {"Latitude": "2N", "longitude": 1.0, "a": {"b": 1}}}
    assert read_nodes(json.dumps(feature).encode(), "geojson").to_pylist() == [
        {"_id": "7", "property.Latitude": "2N", "a.b": 1}
        | {"latitude": 2.0, "longitude": 1.0, "altitude": 3.0}
    ]


def test_which_column_of_wkt_is_read():
    text = b"a,b,note\nPOINT (1 2),POINT (3 4),Point (of sale)\nPOINT (1 2),POINT (3 4),x"
    with pytest.raises(InvalidData, match=r"'a', 'b' all hold.*`geometryColumn`"):
        read_nodes(text, "csv")
    assert read_nodes(text, "csv", ReadOptions(geometryColumn="b"))["latitude"][0].as_py() == 4
    placed = b"lat,lon,geometry\n1,2,POINT (500000 4000000)"
    assert read_nodes(placed, "csv").column_names == ["lat", "lon", "geometry"]
    with pytest.raises(InvalidData, match="Row 2: 'geometry' is not a geometry"):
        read_nodes(b"n,geometry\n1,POINT (1 2)\n2,POINT (1)", "csv")
    with pytest.raises(InvalidData, match="not a geometry"):
        read_nodes(json.dumps([{"wkt": "GEOMETRYCOLLECTION (" * 50_000}]).encode(), "json")


def written(table):
    return json.loads(b"".join(write_table(table, "geojson")))


def test_places_and_shapes_are_written_as_features():
    table = pa.table({"n": range(3), "Lat": PLACES["latitude"], "lng": PLACES["longitude"]})
    assert written(table) == json.loads(geojson(POINTS))
    assert written(table[:0])["features"] == []
    shapes = pa.table({"n": range(2), "geometry": [SQUARE.reverse().wkt, None]})
    assert written(shapes) == json.loads(geojson([SQUARE, None]))


@pytest.mark.parametrize("columns", [{"x": [1], "y": [2]}, {"geometry": ["round"]}])
def test_rows_with_no_place_are_refused_before_they_are_written(columns):
    with pytest.raises(InvalidData, match="geometry"):
        check_writable(pa.table(columns), "geojson")
