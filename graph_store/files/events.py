"""One wide table of events, such as payments, as a graph of the entities that its rows name."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store import batch
from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files import adding, cells, names, shape
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.sheet import Sheet
from densigraph.graph_store.files.tables import ReadableFormat, read_sheet


class Entity(NamedTuple):
    """A column whose cells are nodes."""

    column: str
    label: str

    def prefix(self, options: ReadOptions) -> str:
        """What stands before a cell's text in the id of its node."""
        return f"{options.id_prefix or ''}{self.label}:"


class Events(NamedTuple):
    """How the rows of a table become a graph."""

    entities: list[Entity]
    """The first is joined to each of the others."""
    key: str | None = None
    """The column that tells one event from another."""

    @classmethod
    def parse(cls, entities: str, key: str | None = None) -> "Events":
        """From text such as `account_id:Account,ip`, where a column's name is its default label."""
        parsed = []
        for item in names.split(entities):
            column, colon, label = item.rpartition(":")
            parsed.append(Entity(column.strip() if colon else item, label.strip()))
        if len(parsed) < 2 or not all(all(entity) for entity in parsed):
            raise InvalidData(
                "`entities`: name two or more columns, each with a label if you like, as in "
                "account_id:Account,device_id:Device."
            )
        return cls(parsed, key)


def read_events(
    data: bytes, format: ReadableFormat, events: Events, options: ReadOptions
) -> tuple[pa.Table, pa.Table]:
    """The nodes and edges of a table of events. A row that names an entity is its header."""
    named = options.model_copy(update={"from_column": events.entities[0].column})
    return as_graph(read_sheet(data, format, named), events, options)


def as_graph(sheet: Sheet, events: Events, options: ReadOptions) -> tuple[pa.Table, pa.Table]:
    """A node such as `Account:17` for each entity, and edges that carry the rows' other columns."""
    table, notes = sheet.table, list(sheet.notes)
    if not len(table):
        return pa.table({}), pa.table({})
    columns = [
        names.require("entities", each.column, table.column_names) for each in events.entities
    ]
    key = events.key and names.require("key", events.key, table.column_names)
    if len({*columns, key}) <= len(columns):
        raise InvalidData("`entities` and `key` must name a different column each.")

    nodes, ids = [], []
    for column, entity in zip(columns, events.entities, strict=True):
        encoded = _identifiers(column, table[column], options, notes).dictionary_encode()
        distinct = adding.prefixed(entity.prefix(options), column, encoded.dictionary)
        nodes.append(pa.table({"_id": distinct, "_labels": pa.repeat(entity.label, len(distinct))}))
        ids.append(distinct.take(encoded.indices))
    if ids[0].null_count:
        notes.append(f"{ids[0].null_count:,} rows have no {columns[0]!r}, and so gave no edges.")

    others = table.drop_columns([*columns, *filter(None, [key])])
    if clash := set(others.column_names) & {"_from", "_to", "_label", "_labels"}:
        raise InvalidData(f"List {min(clash)!r} in `entities`, or leave it out with `skipColumns`.")
    shaped = shape.shaped(sheet._replace(table=others), {})
    values = dict(zip(shaped.column_names, shaped.columns, strict=True))
    if key:
        values[key] = _keys(key, table[key])
        _check_repeats(table, [key, *columns])
    edges = []
    for column, ends in zip(columns[1:], ids[1:], strict=True):
        labels = pa.repeat(options.label or column, len(table))
        rows = pa.table({"_from": ids[0], "_to": ends, "_label": labels, **values})
        edges.append(rows.filter(pc.and_(ids[0].is_valid(), ends.is_valid())))
    distinct_nodes = pa.concat_tables(nodes)  # two columns may have one label, and share ids
    distinct_nodes = distinct_nodes.take(pc.index_in(distinct_nodes[0].unique(), distinct_nodes[0]))
    return adding.with_notes(distinct_nodes, notes), adding.with_key(pa.concat_tables(edges), key)


def _as_text(name: str, column: cells.Column) -> pa.Array:
    """Ids as text, and null for a blank. A data frame writes 17 as 17.0 in a column with gaps."""
    if pa.types.is_floating(column.type):
        return batch.id_values(name, pc.if_else(pc.is_nan(column), None, column)).cast(pa.string())
    try:
        text = pa.chunked_array(column).cast(pa.string()).combine_chunks()
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise InvalidData(f"{name!r} holds {column.type} values, which cannot be ids.") from None
    text = pc.if_else(pc.equal(text, ""), None, text)
    present = cells.without_missing(text)
    if pc.all(pc.ends_with(present, ".0")).as_py():
        return pc.replace_substring_regex(text, r"^(-?\d+)\.0$", r"\1")
    return text


def _identifiers(
    name: str, column: cells.Column, options: ReadOptions, notes: list[str]
) -> pa.Array:
    """A word for no value, such as NULL, must not become a node that links all rows with it."""
    text = _as_text(name, column)
    if options.trim is not False:
        text = pc.utf8_trim_whitespace(text)
    present = cells.without_missing(text)
    if present.null_count == text.null_count:
        return present
    if pc.all(pc.match_substring_regex(present, "^[A-Z]{2}$")).as_py():  # so NA is Namibia
        present = pc.if_else(pc.equal(text, "NA"), text, present)
    words = [word for word in text.filter(present.is_null()).unique().to_pylist() if word]
    if words:
        notes.append(f"Took {names.listed(words)} in {name!r} for no value.")
    return present


def _keys(name: str, column: cells.Column) -> pa.Array:
    """The keys as text, so that they compare equal whatever format they come in."""
    keys = cells.without_missing(_as_text(name, column))
    if keys.null_count:
        row = np.argmax(keys.is_null()) + 1
        raise InvalidData(f"`key`: row {row} has no {name!r}. Each row needs its key.")
    return keys


def _check_repeats(table: pa.Table, identity: list[str]) -> None:
    """Of rows with one key and the same entities only the first counts, so they must agree."""
    if shape.tells_apart(table[identity[0]]):
        return
    flat = [field.name for field in table.schema if not pa.types.is_nested(field.type)]
    distinct = table.select(flat).group_by(flat).aggregate([])
    counts = distinct.select(identity).group_by(identity).aggregate([([], "count_all")])
    for key in counts[identity[0]].filter(pc.greater(counts.columns[-1], 1))[:1]:
        raise InvalidData(
            f"`key`: two rows have {key.as_py()!r} and the same entities, but other values. "
            "Give each its own key, or remove one."
        )
