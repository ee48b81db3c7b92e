"""GML: nested `key value` lists, in ASCII."""

import html
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.errors import InvalidData, TooLarge
from densigraph.graph_store.files import cells, formatting, names
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.rows import TableBuilder, parse_json
from densigraph.graph_store.files.shape import rekeyed, tells_apart
from densigraph.graph_store.files.source import MAX_NESTING, utf8

_TOKEN = re.compile(r'"[^"]*"|#[^\r\n]*|[\[\]"]|[^\s\[\]"]+')
_WHOLE = re.compile(r"[-+]?\d{1,30}")
_ENTITY = re.compile(r"&#?\w{1,30};")
_LIST_START = "_networkx_list_start"
_LEGEND = "densigraph"
"""The graph's key for what GML cannot say: each column's real name, and a type it lacks."""

Pairs = list[tuple[str, Any]]


def read(data: bytes, options: ReadOptions) -> tuple[pa.Table, pa.Table]:
    """Nodes are known by their labels, as in networkx, if each has one of its own."""
    found = [
        value for key, value in _parse(utf8(data, options.encoding).decode()) if key == "graph"
    ]
    if len(found) != 1 or not isinstance(found[0], list):
        raise InvalidData(f"Expected one `graph [ … ]` in the GML file, and found {len(found)}.")
    graph = found[0]
    nodes = _table(graph, "node", {"id": "_id"})
    edges = _table(graph, "edge", {"source": "_from", "target": "_to"})
    if options.id_column is None and "label" in nodes.column_names and tells_apart(nodes["label"]):
        nodes, edges = rekeyed(nodes, edges, "label")
    for key, legend in graph:
        if key == _LEGEND:
            nodes, edges = _restored(nodes, edges, legend)
    return nodes, edges


def _parse(text: str) -> Pairs:
    path: list[Pairs] = [[]]
    key = None
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token[0] == "#":
            continue
        if key is None and token == "]" and len(path) > 1:
            path.pop()
        elif token in ("]", '"') or (key is None and not token[0].isidentifier()):
            line = text.count("\n", 0, match.start()) + 1
            raise InvalidData(f"Line {line} of the GML file has an unexpected {token[:40]!r}.")
        elif key is None:
            key = token
        else:
            value = [] if token == "[" else _value(token)
            path[-1].append((key, value))
            key = None
            if token == "[":
                path.append(value)
            if len(path) > MAX_NESTING:
                raise TooLarge(f"The GML is nested more than {MAX_NESTING} deep.")
    if key or len(path) > 1:
        raise InvalidData("The GML file ends too early: a `]` or a value is missing.")
    return path[0]


def _value(token: str) -> Any:
    if token[0] == '"':
        text = token[1:-1]
        return _ENTITY.sub(lambda entity: _character(entity[0]), text) if "&" in text else text
    if _WHOLE.fullmatch(token):
        return int(token)
    try:
        return float(token)
    except ValueError:
        return token


def _character(entity: str) -> str:
    if entity[1] == "#" and entity[2:-1].isdecimal() and int(entity[2:-1]) < 0xD800:
        return chr(int(entity[2:-1]))  # HTML would drop or remap the control characters
    return html.unescape(entity)


def _record(pairs: Pairs) -> dict[str, Any]:
    """A repeated key is a list."""
    record = dict(pairs)
    if len(record) == len(pairs) and list not in map(type, record.values()):
        return record
    values: dict[str, list[Any]] = {}
    for key, value in pairs:
        values.setdefault(key, []).append(_record(value) if isinstance(value, list) else value)
    return {
        key: items[0] if len(items) == 1 else items[items[0] == _LIST_START :]
        for key, items in values.items()
    }


def _table(graph: Pairs, kind: str, roles: dict[str, str]) -> pa.Table:
    rows: list[dict[str, Any]] = []
    for key, pairs in graph:
        if key == kind:
            row = _record(pairs) if isinstance(pairs, list) else {}
            if not roles.keys() <= row.keys():
                raise InvalidData(f"GML {kind} {len(rows) + 1} needs `{'` and `'.join(roles)}`.")
            rows.append({role: row.pop(name) for name, role in roles.items()} | row)
    builder = TableBuilder(flatten=True)
    builder.add(rows)
    return builder.table()


def _restored(nodes: pa.Table, edges: pa.Table, legend: str) -> tuple[pa.Table, pa.Table]:
    def restore(table: pa.Table, keys: dict[str, tuple[str, str | None]]) -> pa.Table:
        columns = {}
        for key, column in zip(table.column_names, table.columns, strict=True):
            name, kind = keys.get(key, (key, "string"))
            if kind == "boolean":
                column = column.cast(pa.bool_())
            columns[name] = column if kind else cells.typed(column)
        return pa.table(columns)

    try:
        node_keys, edge_keys = parse_json(legend)
        return restore(nodes, node_keys), restore(edges, edge_keys)
    except (TypeError, ValueError, AttributeError, pa.ArrowException):
        raise InvalidData(f"The graph's `{_LEGEND}` key is damaged. Remove it.") from None


def write(nodes: pa.Table, edges: pa.Table) -> Iterator[bytes]:
    """GML's ids are integers, so ours become the labels."""
    node_keys, edge_keys = _keys(nodes, {"id", "label"}), _keys(edges, {"source", "target", "key"})
    legend = _values(pa.array([orjson.dumps([node_keys, edge_keys]).decode()]))[0]
    ids = nodes["_id"].combine_chunks()
    source, target = (pc.index_in(edges[end], ids) for end in ("_from", "_to"))
    repeats = len(pa.table([source, target], ["a", "b"]).group_by(["a", "b"]).aggregate([]))
    multigraph = int(repeats < len(edges))
    yield f"graph [\n  directed 1\n  multigraph {multigraph}\n  {_LEGEND} {legend}\n".encode()
    yield from _records("node", {"id": np.arange(len(nodes)), "label": ids}, nodes, node_keys)
    yield from _records("edge", {"source": source, "target": target}, edges, edge_keys)
    yield b"]\n"


def _keys(table: pa.Table, taken: set[str]) -> dict[str, tuple[str, str | None]]:
    """A key of letters, digits and `_` for each column, with the column's name and type."""
    keys: dict[str, tuple[str, str | None]] = {}
    for field in table.schema:
        if field.name not in names.ID_COLUMNS:
            key = re.sub(r"[^A-Za-z0-9]+", "_", field.name).lstrip("_0123456789") or "property"
            while key in taken or key in keys:
                key += f"_{len(keys)}"
            keys[key] = (field.name, cells.KINDS.get(field.type))
    return keys


def _records(
    kind: str, ids: dict[str, Any], table: pa.Table, keys: dict[str, tuple[str, str | None]]
) -> Iterator[bytes]:
    keyed = pa.table(ids | {key: table[name] for key, (name, _) in keys.items()})
    for batch in formatting.batches(keyed):
        lines = [
            pc.fill_null(formatting.joined(f"    {key} ", _values(batch[key]), "\n"), "")
            for key in keyed.column_names
        ]
        yield formatting.text_bytes(formatting.joined(f"  {kind} [\n", *lines, "  ]\n"))


def _values(column: pa.Array) -> pa.Array:
    text = formatting.as_text(column.cast(pa.int8()) if column.type == pa.bool_() else column)
    if pa.types.is_floating(column.type):  # a real must have a point
        text = pc.replace_substring_regex(pc.ascii_upper(text), r"^(-?\d+)E", r"\1.0E")
        return pc.replace_substring_regex(text, "^INF", "+INF")
    if pa.types.is_integer(column.type) or column.type == pa.bool_():
        return text
    text = formatting.replaced(text, {"&": "&amp;", '"': "&quot;"})
    odd = pc.fill_null(pc.invert(pc.ascii_is_printable(text)), False)
    escaped = [
        re.sub("[^ -~]", lambda mark: f"&#{ord(mark[0])};", cell)
        for cell in text.filter(odd).to_pylist()
    ]
    return formatting.joined(
        '"', pc.replace_with_mask(text, odd, pa.array(escaped, text.type)), '"'
    )
