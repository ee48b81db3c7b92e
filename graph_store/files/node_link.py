"""Node-link JSON, as networkx and D3 have it."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files import names
from densigraph.graph_store.files.json_text import Json
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.rows import (
    TableBuilder,
    check_objects,
    column_of,
    skipped_columns,
)
from densigraph.graph_store.files.shape import tells_apart
from densigraph.graph_store.files.source import utf8
from densigraph.graph_store.files.writers import json_array

_NODE_KEYS = {"id": "_id", "property.id": "id"}
_EDGE_KEYS = {"source": "_from", "target": "_to"} | {
    f"property.{name}": name for name in ("source", "target", "key")
}
"""The file's keys and our columns. A property steps aside where the format has its name."""


class _Items(NamedTuple):
    """The nodes or the links of a file."""

    ids: dict[str, pa.ChunkedArray]
    """The text of `id`, or of `source` and `target`."""
    are_integers: bool
    """Whether the file wrote those as whole numbers."""
    properties: pa.Table


def read(data: bytes, options: ReadOptions) -> tuple[pa.Table, pa.Table]:
    graph = Json.of(utf8(data, options.encoding)).members()
    link_keys = [key for key in ("edges", "links") if key in graph]
    link_keys = [key for key in link_keys if not graph[key].starts_with(b"[]")] or link_keys[:1]
    if "nodes" not in graph or len(link_keys) != 1:
        raise InvalidData(
            'Node-link JSON is {"nodes": [{"id": …}], "edges": [{"source": …, "target": …}]}, or '
            f'the same with "links". This file has {names.listed(list(graph))}.'
        )
    nodes = _items(graph.pop("nodes"), "Node", ("id",), options)
    links = _items(graph.pop(link_keys[0]), "Link", ("source", "target"), options)
    header = {key: part.value() for key, part in graph.items()}
    if header.get("multigraph") and pa.field("key", pa.int64()) in list(links.properties.schema):
        links = links._replace(properties=links.properties.drop_columns("key"))  # networkx's count
    _check_present(links, "link")
    has_ids = nodes.ids["id"].null_count < len(nodes.ids["id"])
    is_old = isinstance(header.get("graph"), list)  # networkx 1 gave positions
    by_position = _are_positions(nodes, links, has_ids, is_old, options)
    if not has_ids:
        nodes = _named(nodes, by_position, options)
    _check_present(nodes, "node")
    if links.are_integers and not by_position and options.links is None:
        _check_joined(nodes, links)
    if by_position:
        ends = {key: nodes.ids["id"].take(end.cast(pa.int64())) for key, end in links.ids.items()}
        links = links._replace(ids=ends)
    return _table(nodes, _NODE_KEYS), _table(links, _EDGE_KEYS)


def _items(array: Json, noun: str, keys: tuple[str, ...], options: ReadOptions) -> _Items:
    builder = TableBuilder(skipped_columns(options), flatten=True)
    chunks: dict[str, list[pa.Array]] = {key: [] for key in keys}
    kinds: set[type] = set()
    for items in array.pieces():
        check_objects(items, noun, builder.row_count)
        for key in keys:
            ids = [item.pop(key, None) for item in items]
            kinds.update(map(type, ids))
            if not kinds <= {str, int, type(None)}:
                ids = list(map(_id_text, ids))
            chunks[key].append(column_of("_id", ids).cast(pa.string()))
        builder.add(items)
    columns = {key: pa.chunked_array(parts, pa.string()) for key, parts in chunks.items()}
    return _Items(columns, kinds <= {int}, builder.table())


def _id_text(id_: Any) -> str | None:
    """D3 puts the whole node in a link, and networkx writes a tuple as a list."""
    if isinstance(id_, dict):
        id_ = id_.get("id", id_.get("name"))
    return None if id_ is None else str(id_)


def _check_present(items: _Items, noun: str) -> None:
    for key, ids in items.ids.items():
        if ids.null_count:
            place = pc.index(ids.is_null(), True).as_py() + 1
            raise InvalidData(f"In the node-link file, {noun} {place} has no {key!r}.")


def _check_joined(nodes: _Items, links: _Items) -> None:
    """Refuse numbers that are neither ids nor positions, such as positions counted from 1."""
    ids, ends = nodes.ids["id"], links.ids.values()
    if (
        len(ids)
        and len(links.properties)
        and not any(pc.any(pc.is_in(end, ids)).as_py() for end in ends)
    ):
        raise InvalidData(
            "The links give numbers that are neither ids of the nodes, nor their positions "
            "counted from 0. If they are the ids of further nodes, give `links` as ids."
        )


def _are_positions(
    nodes: _Items, links: _Items, has_ids: bool, is_old: bool, options: ReadOptions
) -> bool:
    """Whether links give the places of nodes in their list, from 0, as D3 and old networkx do."""
    ids = nodes.ids["id"]
    ends = pa.chunked_array([chunk for end in links.ids.values() for chunk in end.chunks]).unique()
    are_places = pc.is_in(ends, pa.array(np.arange(len(ids))).cast(pa.string()))
    if options.links == "positions" and are_places.false_count:
        stray = ends.filter(pc.invert(are_places))[0].as_py()
        raise InvalidData(f"`links`: {stray!r} is not a position among {len(ids):,} nodes.")
    if options.links:
        return options.links == "positions"
    if are_places.false_count or not links.are_integers:
        return False
    are_ids = pc.is_in(ends, ids)
    if not has_ids or not are_ids.true_count:
        return True
    if ids.take(ends.cast(pa.int64())).combine_chunks() == ends:
        return False  # both readings give the same edges
    if not are_ids.false_count and nodes.are_integers and not is_old:
        return False
    raise InvalidData(
        "The links could give the ids of their nodes, or their positions in the list of nodes. "
        "Say which with the `links` option: ids or positions."
    )


def _named(nodes: _Items, by_position: bool, options: ReadOptions) -> _Items:
    """Nodes with no `id` are known by their names, or else by their positions."""
    properties = nodes.properties
    if "name" in properties.column_names and tells_apart(properties["name"]):
        if options.id_column is None:
            properties = properties.drop_columns("name")
        if options.id_column is None or not by_position:
            return _Items({"id": nodes.properties["name"].cast(pa.string())}, False, properties)
    if not by_position:
        return nodes
    positions = pa.chunked_array([np.arange(len(properties))]).cast(pa.string())
    return nodes._replace(ids={"id": positions})


def _table(items: _Items, keys: Mapping[str, str]) -> pa.Table:
    renamed = {name: f"property.{name}" for name in names.ID_COLUMNS} | dict(keys)
    titles = [renamed.get(key, key) for key in [*items.ids, *items.properties.column_names]]
    return pa.table([*items.ids.values(), *items.properties.columns], titles)


def write(nodes: pa.Table, edges: pa.Table) -> Iterator[bytes]:
    yield b'{"directed":true,"multigraph":true,"graph":{},"nodes":'
    yield from json_array(lambda: [_with_keys(nodes, _NODE_KEYS)])
    yield b',"edges":'
    yield from json_array(lambda: [_with_keys(edges, _EDGE_KEYS)])
    yield b"}\n"


def _with_keys(table: pa.Table, keys: Mapping[str, str]) -> pa.Table:
    renamed = {name: key for key, name in keys.items()}
    return table.rename_columns([renamed.get(name, name) for name in table.column_names])
