"""GeoJSON: a feature for each row."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import to_json

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files import formatting, names, places
from densigraph.graph_store.files.json_text import Json, line_pieces
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.rows import (
    TableBuilder,
    check_objects,
    column_of,
    skipped_columns,
)
from densigraph.graph_store.values import parsed_times

_NOWHERE = {"type": "Point", "coordinates": []}


def read(text: bytes, options: ReadOptions) -> pa.Table:
    """A FeatureCollection, an array of features, or a feature on each line."""
    builder = TableBuilder(skipped_columns(options), flatten=True)
    as_text = options.geometry_column == ""
    ids: list[Any] = []
    points = [np.empty((0, 3))]
    for features in _features(text):
        before = builder.row_count
        check_objects(features, "Feature", before)
        for at, feature in enumerate(features, before + 1):
            if "geometry" not in feature:
                raise InvalidData(f"Item {at} is not a GeoJSON feature: it has no `geometry`.")
        rows = [feature.get("properties") or {} for feature in features]
        shapes = [feature["geometry"] or _NOWHERE for feature in features]
        check_objects(rows, "`properties` of feature", before)
        check_objects(shapes, "`geometry` of feature", before)
        if as_text:
            rows = [row | {"geometry": wkt} for row, wkt in zip(rows, _wkt(shapes), strict=True)]
        elif "geometry" not in skipped_columns(options):
            points.append(_points(shapes, before))
        builder.add(rows)
        ids += [feature.get("id") for feature in features]
    table = _with_times(builder.table())
    if ids.count(None) < len(ids):
        name = "featureId" if names.find("id", table.column_names) else "id"
        column = column_of("_id", ids)
        table = table.add_column(0, name, column) if table.num_columns else pa.table({name: column})
    return places.with_points(table, "geometry", np.concatenate(points)) if points[1:] else table


def _with_times(table: pa.Table) -> pa.Table:
    """GeoJSON has no type for times, so a property that is ISO 8601 text throughout is one."""
    for place, field in enumerate(table.schema):
        is_text = field.type == pa.string() and not names.find("id", [field.name])
        if is_text and (times := parsed_times(table[place].combine_chunks())) is not None:
            table = table.set_column(place, field.name, times)
    return table


def _features(text: bytes) -> Iterable[list[Any]]:
    text = text.replace(b"\x1e", b"")  # which starts each line of a GeoJSON text sequence
    document = Json.of(text)
    if document.starts_with(b"["):
        return document.pieces()
    if document.is_lines:
        return line_pieces(text)
    members = document.members()
    if "crs" in members and isinstance(crs := members["crs"].value(), dict):
        details = crs.get("properties")
        places.check_degrees(
            str(*list(details.values())[:1]) if isinstance(details, dict) else None
        )
    return members["features"].pieces() if "features" in members else [[document.value()]]


def _points(shapes: list[dict[str, Any]], before: int) -> np.ndarray:
    """The x, y and z of each point, with NaN for what it lacks."""
    for row, shape in enumerate(shapes, before):
        if shape.get("type") != "Point":
            raise places.not_a_point(row, "geometry", str(shape.get("type"))[:40])
    lists = None
    with suppress(InvalidData):
        lists = column_of("", [shape.get("coordinates") for shape in shapes])
    xyz = np.full((len(shapes), 3), np.nan)
    if lists is not None and lists.type in (pa.null(), pa.list_(pa.null())):
        return xyz
    if lists is None or lists.type not in (pa.list_(pa.int64()), pa.list_(pa.float64())):
        raise InvalidData("The `coordinates` of a point must be a list of numbers.")
    padded = pc.list_slice(lists.fill_null([]), 0, 3, return_fixed_size_list=True)
    return np.asarray(padded.flatten().to_numpy(zero_copy_only=False), float).reshape(-1, 3)


def _wkt(shapes: list[dict[str, Any]]) -> list[str | None]:
    import shapely

    try:
        parsed = shapely.from_geojson([to_json(shape) for shape in shapes])
    except (shapely.errors.ShapelyError, NotImplementedError) as error:
        raise InvalidData(f"A geometry is not valid GeoJSON: {error}") from None
    return list(shapely.to_wkt(parsed, rounding_precision=-1))


def place_columns(tables: Iterable[pa.Table]) -> tuple[str, ...]:
    """Where the rows are: a column of WKT, or else one of latitudes and one of longitudes.

    Rows that cannot be written as features are refused.
    """
    place: tuple[str, ...] = ()
    for table in tables:
        place = place or _place_of(table)
        if len(place) > 1:
            break
        for start in range(0, len(table), places.BATCH_ROWS):
            places.geometries(place[0], table[place[0]][start : start + places.BATCH_ROWS], start)
    return place


def _place_of(table: pa.Table) -> tuple[str, ...]:
    numbers = [field.name for field in table.schema if _is_number(field.type)]
    texts = [field.name for field in table.schema if formatting.is_text(field.type)]
    shapes, place = places.wkt_columns(table), places.find_place(numbers)
    if "geometry" in shapes or ("geometry" in texts and not shapes and not place):
        return ("geometry",)
    if place or shapes:
        return place or (shapes[0],)
    raise InvalidData(
        "GeoJSON needs the columns `latitude` and `longitude`, or WKT in `geometry`. These rows "
        f"have {names.listed(table.column_names)}."
    )


def _is_number(type_: pa.DataType) -> bool:
    kinds = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_null)
    return any(is_kind(type_) for is_kind in kinds)


def features(batch: pa.RecordBatch, place: tuple[str, ...]) -> Iterator[pa.Array | str]:
    """The parts of a feature for each row. All columns but its place are its properties."""
    if len(place) == 1:
        import shapely

        shapes = shapely.orient_polygons(places.geometries(place[0], batch[place[0]]))
        shape = pa.array(shapely.to_geojson(shapes), pa.string())
    else:
        latitude, longitude = (formatting.json_values(batch[name]) for name in place)
        shape = formatting.joined('{"type":"Point","coordinates":[', longitude, ",", latitude, "]}")
    rest = batch.drop_columns(list(place))
    yield '{"type":"Feature","geometry":'
    yield shape.fill_null("null")
    yield ',"properties":'
    yield formatting.json_objects(rest.schema.names, rest.columns) if rest.num_columns else "{}"
    yield "}"
