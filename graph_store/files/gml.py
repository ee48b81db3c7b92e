"""GML: nested `key value` lists, in ASCII."""

import html
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files import cells, formatting, names, pivot
from densigraph.graph_store.files.gml_pairs import Pairs, parse
from densigraph.graph_store.files.json_text import parse_json
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.rows import skipped_columns
from densigraph.graph_store.files.shape import rekeyed, tells_apart
from densigraph.graph_store.files.source import utf8

_ENTITY = re.compile(r"&#?\w{1,30};")
_LIST_START = '"_networkx_list_start"'
"""networkx writes this before the item of a list of one."""
_LEGEND = "densigraph"
"""The graph's key for what GML cannot say: each column's real name, and a type it lacks."""


def read(data: bytes, options: ReadOptions) -> tuple[pa.Table, pa.Table]:
    """Nodes are known by their labels, as in networkx, if each has one of its own."""
    pairs = parse(utf8(data, options.encoding))
    graphs = pairs.find("graph", -1)
    if len(graphs) != 1 or not pairs.is_list[graphs[0]]:
        raise InvalidData(f"Expected one `graph [ … ]` in the GML file, and found {len(graphs)}.")
    nodes = _table(pairs, graphs[0], "node", {"id": "_id"})
    edges = _table(pairs, graphs[0], "edge", {"source": "_from", "target": "_to"})
    if options.id_column is None and "label" in nodes.column_names and tells_apart(nodes["label"]):
        if not tells_apart(nodes["_id"]):
            raise InvalidData("Two nodes of the file have one `id`. Give each its own.")
        nodes, edges = rekeyed(nodes, edges, "label")
    for legend in _texts(pairs.values.take(pairs.find(_LEGEND, graphs[0])[:1])).to_pylist():
        nodes, edges = _restored(nodes, edges, legend)
    skipped = skipped_columns(options)
    nodes, edges = (
        table.select([name for name in table.column_names if name.casefold() not in skipped])
        for table in (nodes, edges)
    )
    return nodes, edges


def _table(pairs: Pairs, graph: int, kind: str, roles: dict[str, str]) -> pa.Table:
    """The nodes or the edges. `roles` has the columns of the keys that each must have."""
    records = pairs.find(kind, graph)
    rows, titles, tokens = pairs.within(records)
    groups = {group.name: group for group in pivot.groups(rows, titles, len(records))}
    columns = {}
    for key, role in roles.items():
        group = groups.pop(key, pivot.Group(key, rows[:0], rows[:0]))
        for row in np.flatnonzero(np.bincount(group.rows, minlength=len(records)) != 1)[:1]:
            raise InvalidData(f"GML {kind} {row + 1} needs one `{'` and one `'.join(roles)}`.")
        columns[role] = pivot.spread(_texts(tokens.take(group.places)), group.rows, len(records))
    for name, group in groups.items():
        title = f"property.{name}" if name in names.ID_COLUMNS else name
        columns[title] = _column(tokens.take(group.places), group, len(records))
    return pa.table(columns)


def _column(tokens: pa.Array, group: pivot.Group, row_count: int) -> pa.Array:
    """A key that some row repeats is a list in all of them."""
    if group.repeated_row() is None:
        return pivot.spread(_typed(tokens), group.rows, row_count)
    is_item = pc.not_equal(tokens, _LIST_START).to_numpy(zero_copy_only=False)
    rows = group.rows[is_item]
    counts = np.bincount(rows, minlength=row_count)
    items = _typed(tokens.filter(is_item)).take(np.argsort(rows, kind="stable"))
    offsets = pa.array(np.append(0, counts.cumsum()), pa.int32())
    return pa.ListArray.from_arrays(offsets, items, mask=pa.array(counts == 0))


def _typed(tokens: pa.Array) -> pa.Array:
    """Numbers, unless all are in quotes or some are words. networkx quotes only large integers."""
    tokens = pc.if_else(pc.equal(tokens, "NAN"), None, tokens)
    texts = _texts(tokens)
    if (
        pc.all(pc.starts_with(tokens, '"')).as_py()
        or pc.any(pc.match_substring(texts, ",")).as_py()
    ):
        return texts
    values = cells.typed(texts)
    is_number = values.type in (pa.int64(), pa.float64(), pa.null())
    return values if is_number else texts


def _texts(tokens: pa.Array) -> pa.Array:
    """The tokens without their quotes, and with characters for their entities."""
    texts = pc.ascii_trim(tokens, '"')
    if b"&" not in formatting.text_bytes(texts):
        return texts
    has_entity = pc.match_substring(texts, "&")
    plain = [_ENTITY.sub(_character, text) for text in texts.filter(has_entity).to_pylist()]
    return pc.replace_with_mask(texts, has_entity, pa.array(plain, pa.string()))


def _character(match: re.Match[str]) -> str:
    entity = match[0]
    if entity[1] == "#" and entity[2:-1].isdecimal() and int(entity[2:-1]) < 0xD800:
        return chr(int(entity[2:-1]))  # HTML would drop or remap the control characters
    return html.unescape(entity)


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
