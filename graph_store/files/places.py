"""Points in WKT, WKB and GeoArrow, as the columns `latitude` and `longitude`."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files import formatting, names
from densigraph.graph_store.files.json_text import parse_json
from densigraph.graph_store.files.options import ReadOptions

GEOMETRY_NAMES = ("geometry", "geom", "the_geom", "wkb_geometry", "wkt", "geography")
REPROJECT = "Convert it to EPSG:4326 first, as geopandas does with to_crs(4326)."

_START = r"(?i)^\s*(SRID=\d+;\s*)?"
_POINT = _START + r"POINT\s*(Z|M|ZM)?\s*(\(|EMPTY)"
_SHAPE = (
    _START + r"((MULTI)?(POINT|LINESTRING|POLYGON)|GEOMETRYCOLLECTION)\s*(Z|M|ZM)?\s*(\(|EMPTY)"
)
_HEX_POINT = r"^0101000020[0-9A-Fa-f]{40}$"
"""How PostGIS writes a point to CSV."""
_DEGREES = re.compile(r"(CRS:?(84|83|27)h?|\b(4326|4979|4269|4258|4283|4167|4674|7844))$")
"""Ends the name of WGS 84, or of a system of degrees that is within metres of it."""
BATCH_ROWS = 1 << 15


def find_place(columns: list[str]) -> tuple[str, str] | None:
    """The columns of latitudes and longitudes: `lat` and `lon`, or the only other such pair."""
    latitudes, longitudes = (
        {re.sub(word, "", name.lower()): name for name in columns if re.search(word, name.lower())}
        for word in (
            r"latitude|(?<![a-z])lat(?![a-z])",
            r"longitude|(?<![a-z])(lon|lng|long)(?![a-z])",
        )
    )
    pairs = sorted(latitudes.keys() & longitudes.keys())
    if len(pairs) == 1 or "" in pairs:
        return latitudes[pairs[0]], longitudes[pairs[0]]
    return None


def with_wkt_points(table: pa.Table, options: ReadOptions) -> pa.Table:
    """The table with the places that a column of WKT gives, unless it has places already."""
    wanted = options.geometry_column
    if wanted == "" or (wanted is None and find_place(table.column_names)):
        return table
    if wanted and not names.find(wanted, table.column_names) and find_place(table.column_names):
        return table  # a column that its file declared, and that has been read
    if wanted:
        found = [names.require("geometryColumn", wanted, table.column_names)]
    else:
        found = wkt_columns(table)
    if len(found) > 1:
        raise InvalidData(
            f"The columns {names.listed(found)} all hold geometries. Give one as the "
            "`geometryColumn` option, or an empty `geometryColumn` to keep them as text."
        )
    return with_points(table, found[0], _coordinates(found[0], table[found[0]])) if found else table


def wkt_columns(table: pa.Table) -> list[str]:
    pairs = zip(table.column_names, table.columns, strict=True)
    return [name for name, column in pairs if _is_wkt(name, column)]


def _is_wkt(name: str, column: pa.ChunkedArray) -> bool:
    """Whether each cell is a geometry, and the first is a point or the column is named for it."""
    if not formatting.is_text(column.type) or name in names.RESERVED:
        return False
    cells = column.drop_null() if column.null_count else column
    is_named = name.lower() in GEOMETRY_NAMES
    first = next(filter(None, cells[:100].to_pylist()), "")
    if not re.match(f"{_SHAPE if is_named else _POINT}|{_HEX_POINT}", first[:200]):
        return False
    fits = pc.match_substring_regex(cells.cast(pa.string()), f"{_SHAPE}|{_HEX_POINT}|^$")
    return is_named or bool(pc.all(fits).as_py())


def parquet_geometries(schema: Any) -> dict[str, Any]:
    """The coordinate system of each column that has one of Parquet's own geometry types."""
    types = {column.path: parse_json(column.logical_type.to_json()) for column in schema}
    return {
        name: type_.get("crs")
        for name, type_ in types.items()
        if type_["Type"] in ("Geometry", "Geography")
    }


def with_declared_points(
    table: pa.Table, systems: Mapping[str, Any], options: ReadOptions
) -> pa.Table:
    """The table with places for its main geometry, as GeoParquet or GeoArrow declare it.

    `systems` has the coordinate systems of further columns of geometries. All but the main one
    are kept as WKT.
    """
    declared, main, boxes = _declared(table)
    systems = {
        name: crs for name, crs in {**systems, **declared}.items() if name in table.schema.names
    }
    if options.geometry_column is not None:
        main = names.find(options.geometry_column, list(systems))
    elif main not in systems:
        main = next(iter(systems), None)
    for name in systems.keys() - {main}:
        at = table.column_names.index(name)
        table = table.set_column(at, name, _as_wkt(name, table[name]))
    if main is None:
        return table
    check_degrees(systems[main])
    others = table.drop_columns([main, *set(boxes) & set(table.column_names)])
    return with_points(others, main, _coordinates(main, table[main]))


def _declared(table: pa.Table) -> tuple[dict[str, Any], str | None, list[str]]:
    """Each geometry's coordinate system, the main geometry, and columns that only index it."""
    systems: dict[str, Any] = {}
    try:
        for field in table.schema:
            extension = field.metadata or {}
            if extension.get(b"ARROW:extension:name", b"").startswith((b"geoarrow.", b"ogc.wkb")):
                details = parse_json(extension.get(b"ARROW:extension:metadata") or b"{}")
                systems[field.name] = details.get("crs")
            elif field.name.lower() in GEOMETRY_NAMES and _is_binary(field.type):
                systems[field.name] = None
        geo = parse_json((table.schema.metadata or {}).get(b"geo", b'{"columns": {}}'))
        systems |= {name: column.get("crs") for name, column in geo["columns"].items()}
        coverings = filter(None, (column.get("covering") for column in geo["columns"].values()))
        boxes = [str(covering["bbox"]["xmin"][0]) for covering in coverings]
        return systems, str(geo.get("primary_column")), boxes
    except (InvalidData, LookupError, TypeError, AttributeError):
        raise InvalidData("The file's description of its geometries is damaged.") from None


def _is_binary(type_: pa.DataType) -> bool:
    type_ = type_.value_type if pa.types.is_dictionary(type_) else type_
    return type_ in (pa.binary(), pa.large_binary(), pa.binary_view())


def check_degrees(system: Any) -> None:
    """Refuse a coordinate system, in PROJJSON or by name, that is not longitude and latitude."""
    if isinstance(system, str) and system.startswith("{"):
        system = parse_json(system)
    if isinstance(system, dict):
        described = str(system)
        is_degrees = "GeographicCRS" in described or "'degree'" in described
        is_degrees, name = is_degrees and "ProjectedCRS" not in described, system.get("name")
        is_degrees = is_degrees and "'grad'" not in described
    else:
        name = str(system)
        is_degrees = (
            not system or bool(_DEGREES.search(name)) or name.startswith(("GEOGC", "GEODC"))
        )
    if not is_degrees:
        raise InvalidData(
            f"The coordinates are in the system {str(name)[:80]!r}, which is projected or not "
            f"known to be longitude and latitude. {REPROJECT}"
        )


def geometries(name: str, column: pa.Array | pa.ChunkedArray, before: int = 0) -> np.ndarray:
    """Cells of WKT or WKB as shapely's geometries, with None for an empty cell."""
    import shapely

    cells = np.array(column.to_pylist(), object)
    if not (formatting.is_text(column.type) or _is_binary(column.type) or not any(cells)):
        raise InvalidData(f"The column {name!r} holds neither points nor geometries in WKT or WKB.")
    cells[~cells.astype(bool)] = None
    if _is_binary(column.type) or re.match("0[01]", next(filter(None, cells), "")):
        parse = shapely.from_wkb
    else:
        parse, text = shapely.from_wkt, pa.array(cells, pa.string())
        codes = pc.extract_regex(text, r"(?i)^\s*SRID=(?P<code>\d+)").drop_null()
        for code in codes.field("code").unique():
            check_degrees(f"EPSG:{code}")
        cells = pc.replace_substring_regex(text, _START, "").to_numpy(zero_copy_only=False)
        # The parser recurses, so collections within collections could overflow its stack.
        cells[
            np.asarray(pc.count_substring(pc.ascii_upper(text), "COLLECTION").fill_null(0)) > 64
        ] = "?"
    try:
        with np.errstate(invalid="ignore", over="ignore"):
            shapes: np.ndarray = parse(cells, on_invalid="ignore")
    except NotImplementedError as error:
        raise InvalidData(f"The column {name!r} cannot be read: {error}.") from None
    for row in np.flatnonzero(shapely.is_missing(shapes) & cells.astype(bool))[:1]:
        raise InvalidData(
            f"Row {before + row + 1}: {name!r} is not a geometry: {column[row].as_py()[:60]!r}. "
            "Mend it, or leave the column out with the `skipColumns` option."
        )
    for code in np.unique(shapely.get_srid(shapes)):
        check_degrees(f"EPSG:{code}" if code > 0 else None)
    return shapes


def _as_wkt(name: str, column: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    import shapely

    if not _is_binary(column.type):
        return column
    return pa.array(shapely.to_wkt(geometries(name, column), rounding_precision=-1), pa.string())


def _coordinates(name: str, column: pa.ChunkedArray) -> np.ndarray:
    """The x, y and z of each point, with NaN for what it lacks."""
    import shapely

    xyz = np.full((len(column), 3), np.nan)
    if pa.types.is_struct(column.type) and {"x", "y"} <= set(column.type.names):
        for axis, letter in enumerate("xyz"):
            if letter in column.type.names:
                xyz[:, axis] = pc.struct_field(column, letter).cast(pa.float64())
        return xyz
    if pa.types.is_fixed_size_list(column.type) and pa.types.is_floating(column.type.value_type):
        for axis in range(3 if column.type.value_field.name.startswith("xyz") else 2):
            xyz[:, axis] = pc.list_element(column, axis)
        return xyz
    for start in range(0, len(column), BATCH_ROWS):
        shapes = geometries(name, column[start : start + BATCH_ROWS], start)
        others = (shapely.get_type_id(shapes) > 0) & ~shapely.is_empty(shapes)
        for row in np.flatnonzero(others)[:1]:
            raise not_a_point(start + row, name, shapes[row].geom_type)
        points, rows = shapely.get_coordinates(shapes, include_z=True, return_index=True)
        xyz[start + rows] = points
    return xyz


def not_a_point(row: int, name: str, kind: str) -> InvalidData:
    return InvalidData(
        f"Row {row + 1}: {name!r} is a {kind}, and only a point can be read as a place. Replace "
        "each shape with its centroid, or give an empty `geometryColumn` to keep it as text."
    )


def with_points(table: pa.Table, name: str, xyz: np.ndarray) -> pa.Table:
    """The table with `latitude`, `longitude` and any `altitude`, from the geometry `name`.

    A column that has such a name and other values steps aside, as `property.latitude`.
    """
    for row in np.flatnonzero((np.abs(xyz[:, 0]) > 360) | (np.abs(xyz[:, 1]) > 90))[:1]:
        raise InvalidData(
            f"Row {row + 1}: {name!r} is at ({xyz[row, 0]}, {xyz[row, 1]}), which is not a "
            f"longitude and then a latitude, so its system is projected. {REPROJECT} "
            "An empty `geometryColumn` keeps it as text."
        )
    for title, values in (
        ("latitude", xyz[:, 1]),
        ("longitude", xyz[:, 0]),
        ("altitude", xyz[:, 2]),
    ):
        column = pa.chunked_array([pa.array(values, from_pandas=True)])
        if title == "altitude" and column.null_count == len(column):
            continue
        if own := names.find(title, table.column_names):
            is_same = table[own].equals(column)
            renamed = table.rename_columns({own: f"property.{own}"})
            table = table.drop_columns(own) if is_same else renamed
        table = (
            table.append_column(title, column) if table.num_columns else pa.table({title: column})
        )
    return table
