"""Node-link JSON, as networkx and D3 have it."""

from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.rows import column_of, flat_table, parse_json
from densigraph.graph_store.files.shape import rekeyed, tells_apart
from densigraph.graph_store.files.source import utf8
from densigraph.graph_store.files.writers import json_array

_NODE_KEYS = {"id": "_id", "property.id": "id"}
_EDGE_KEYS = {"source": "_from", "target": "_to"} | {
    f"property.{name}": name for name in ("source", "target", "key")
}
"""The file's keys and our columns. A property steps aside where the format has its name."""


def read(data: bytes, options: ReadOptions) -> tuple[pa.Table, pa.Table]:
    graph = parse_json(utf8(data, options.encoding))
    nodes = _objects(graph, "nodes")
    links = _objects(graph, "links" if "links" in graph and "edges" not in graph else "edges")
    if graph.get("multigraph"):
        for link in links:
            link.pop("key", None)
    has_ids = any("id" in node for node in nodes)
    if _are_positions(nodes, links, has_ids):
        for at, node in enumerate(nodes):
            node.setdefault("id", at)
        for link in links:
            link.update({end: nodes[link[end]]["id"] for end in ("source", "target")})
    elif not has_ids:
        for node in nodes:
            node["id"] = node.get("name")
    node_table, edge_table = _table(nodes, "node", _NODE_KEYS), _table(links, "link", _EDGE_KEYS)
    named = "name" in node_table.column_names and tells_apart(node_table["name"])
    if named and not has_ids and options.id_column is None:
        return rekeyed(node_table, edge_table, "name")
    return node_table, edge_table


def _objects(graph: Any, key: str) -> list[dict[str, Any]]:
    items = graph.get(key) if isinstance(graph, dict) else None
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise InvalidData(
            'Node-link JSON is {"nodes": [{"id": …}], "edges": [{"source": …, "target": …}]}, or '
            f'the same with "links". This file has no such list of {key}.'
        )
    return items


def _are_positions(nodes: list[dict[str, Any]], links: list[dict[str, Any]], has_ids: bool) -> bool:
    """Whether links name nodes by their place in the list, as D3 and old networkx do."""
    ends = [link.get(end) for link in links for end in ("source", "target")]
    if not all(type(end) is int and 0 <= end < len(nodes) for end in ends):
        return False
    return not has_ids or not {str(node.get("id")) for node in nodes} & set(map(str, ends))


def _table(items: list[dict[str, Any]], kind: str, keys: Mapping[str, str]) -> pa.Table:
    columns = {}
    for key, name in keys.items():
        if name.startswith("_"):
            ids = [item.pop(key, None) for item in items]
            if None in ids:
                place = ids.index(None) + 1
                raise InvalidData(f"In the node-link file, {kind} {place} has no {key!r}.")
            if not set(map(type, ids)) <= {str, int}:
                ids = list(map(_id_text, ids))
            columns[name] = column_of(name, ids)
    rest = flat_table(items)
    names = (keys.get(key, key) for key in rest.column_names)
    return pa.table(columns | dict(zip(names, rest.columns, strict=True)))


def _id_text(id_: Any) -> str:
    """D3 puts the whole node in a link, and networkx writes a tuple as a list."""
    if isinstance(id_, dict) and "id" in id_:
        return str(id_["id"])
    return str(id_)


def write(nodes: pa.Table, edges: pa.Table) -> Iterator[bytes]:
    yield b'{"directed":true,"multigraph":true,"graph":{}'
    for key, table, keys in (("nodes", nodes, _NODE_KEYS), ("edges", edges, _EDGE_KEYS)):
        renamed = {name: key for key, name in keys.items()}
        yield f',"{key}":'.encode()
        yield from json_array(table.rename_columns([renamed.get(n, n) for n in table.column_names]))
    yield b"}\n"
