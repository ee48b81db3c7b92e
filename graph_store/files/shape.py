"""A user's table to the flat row shape: which columns are ids, ends and labels."""

import ast
from collections.abc import Iterable, Mapping

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files import cells, names, places
from densigraph.graph_store.files.cells import Column
from densigraph.graph_store.files.delimited import Sheet
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.rows import rows_to_table


def notes_of(table: pa.Table) -> list[str]:
    """What a reader skipped or assumed to make this table, in words for the user."""
    return list(orjson.loads((table.schema.metadata or {}).get(b"densigraph.notes", b"[]")))


def with_notes(table: pa.Table, notes: Iterable[str]) -> pa.Table:
    if not (notes := list(notes)):
        return table
    return table.replace_schema_metadata({"densigraph.notes": orjson.dumps(notes)})


def as_nodes(sheet: Sheet, options: ReadOptions) -> pa.Table:
    headings = sheet.table.column_names
    roles, name = {}, names.find("id", headings)
    if options.id_column:
        roles[names.require("idColumn", options.id_column, headings)] = "_id"
    elif options.id_column is None and name and "_id" not in _roles(sheet):
        _check_distinct(name, sheet.table[name])
        roles[name] = "_id"
    elif options.id_column is None and sheet.row_names and "_id" not in _roles(sheet):
        roles = {sheet.row_names: "_id"} if tells_apart(sheet.table[sheet.row_names]) else {}
    table = places.with_wkt_points(_shaped(sheet, roles, options), options)
    return with_notes(labelled(table, "_labels", options.label), sheet.notes)


def as_edges(sheet: Sheet, options: ReadOptions, *, by_position: bool = False) -> pa.Table:
    """With `by_position`, ends that no name gives away are the first two columns."""
    headings = sheet.table.column_names
    notes = list(sheet.notes)
    given = {"fromColumn": (options.from_column, "_from"), "toColumn": (options.to_column, "_to")}
    roles = {
        names.require(option, name, headings): role
        for option, (name, role) in given.items()
        if name
    }
    if headings and not roles and not {"_from", "_to"} & _roles(sheet):
        ends = names.find_ends(headings)
        if not ends:
            ends = _ends_by_position(sheet, by_position)
            notes.append(f"Took {ends[0]!r} and {ends[1]!r} for the ends of the edges.")
        roles = dict(zip(ends, ("_from", "_to"), strict=True))
    table = _shaped(sheet, roles, options)
    if not sheet.named:
        table = _name_edge_values(table, notes)
    return with_notes(labelled(table, "_label", options.label), notes)


def has_ends(sheet: Sheet) -> bool:
    """Whether the names of the columns say that the rows are edges."""
    return {"_from", "_to"} <= _roles(sheet) or bool(names.find_ends(sheet.table.column_names))


def has_repeated_id(sheet: Sheet) -> bool:
    """Whether a column is called `id`, and yet does not tell the rows apart."""
    name = names.find("id", sheet.table.column_names)
    return name is not None and not tells_apart(sheet.table[name])


def _roles(sheet: Sheet) -> set[str | None]:
    if sheet.delimiter is None:
        return set(sheet.table.column_names)
    return {names.parse_heading(name).role for name in sheet.table.column_names}


def tells_apart(ids: Column) -> bool:
    """Whether each row has a value of its own."""
    return not pa.types.is_nested(ids.type) and not ids.null_count and len(ids.unique()) == len(ids)


def rekeyed(nodes: pa.Table, edges: pa.Table, name: str) -> tuple[pa.Table, pa.Table]:
    """The graph with the property `name` for its node ids."""
    if not tells_apart(nodes[name]):
        raise InvalidData(f"`idColumn`: {name!r} is missing or repeated on some nodes.")
    old, new = nodes["_id"], nodes[name].cast(pa.string())
    for at, end in enumerate(edges.column_names):
        if end in ("_from", "_to"):
            rows = pc.index_in(edges[end], old)
            if rows.null_count:
                stray = edges[end].filter(rows.is_null())[0].as_py()
                raise InvalidData(f"An edge ends at {stray!r}, which is not among the nodes.")
            edges = edges.set_column(at, end, new.take(rows))
    return nodes.drop_columns(list({"_id", name})).add_column(0, "_id", new), edges


def _check_distinct(name: str, ids: Column) -> None:
    """Rows merge on their ids, which must not happen merely because a column is called `id`."""
    if tells_apart(ids):
        return
    raise InvalidData(
        f"The column {name!r} has empty or repeated values. To merge the rows that share an id, "
        f"give {name!r} as the `idColumn` option. To keep each row, give an empty `idColumn`."
    )


def _ends_by_position(sheet: Sheet, allowed: bool) -> tuple[str, str]:
    headings = sheet.table.column_names
    is_pair = len(headings) == 2 and not names.find("weight", headings)
    if len(headings) >= 2 and (allowed or is_pair or not sheet.named):
        if len(headings) < 4 or not _counts_rows(sheet.table[0]):
            return headings[0], headings[1]
        if _are_alike(sheet.table[1], sheet.table[2]):
            return headings[1], headings[2]
    raise InvalidData(
        f"Which columns are the ends of the edges? There are {names.listed(headings)}. "
        "Call them `_from` and `_to`, or give the `fromColumn` and `toColumn` options."
    )


def _whole_numbers(column: Column) -> "np.ndarray | None":
    column = cells.typed(column) if column.type == pa.string() else column
    return column.to_numpy() if column.type == pa.int64() and not column.null_count else None


def _counts_rows(column: Column) -> bool:
    """Whether the column runs 0, 1, 2… or 1, 2, 3…, as the ids of edges do."""
    numbers = _whole_numbers(column) if len(column) > 2 else None
    return numbers is not None and numbers[0] in (0, 1) and bool(np.all(np.diff(numbers) == 1))


def _are_alike(first: Column, second: Column) -> bool:
    """Whether two long columns draw on the same ids."""
    if len(first) < 100:
        return False
    return bool(pc.mean(pc.is_in(first, second)).as_py() > 0.5) and len(first.unique()) > 50


def _shaped(sheet: Sheet, roles: Mapping[str, str], options: ReadOptions) -> pa.Table:
    """The table with `roles` for new names, and with types if its cells are text."""
    table = sheet.table
    if sheet.delimiter is None:
        headings = [roles.get(name, name) for name in table.column_names]
        _check_unique(headings)
        return table.rename_columns(headings) if roles else table
    columns: list[tuple[str, Column]] = []
    untyped = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        heading = names.Heading("", roles[name]) if name in roles else names.parse_heading(name)
        if heading.role:
            columns += _reserved(heading, column)
        elif heading.kind:
            mark = options.decimal or "."
            column = cells.declared(heading.name, column, heading.kind, heading.is_list, mark)
            columns.append((heading.name, column))
        else:
            columns.append((name, column))
            untyped[name] = column
    _check_unique([name for name, _ in columns])
    return pa.table(dict(columns) | cells.typed_columns(untyped, options.decimal, sheet.delimiter))


def _reserved(heading: names.Heading, column: Column) -> list[tuple[str, Column]]:
    """The columns that a column of ids or labels gives. Ids stay text."""
    if heading.role == "ignore" or heading.role is None:
        return []
    if heading.role == "_labels":
        return [("_labels", cells.label_lists(column))]
    own = [(heading.name, column)] if heading.name and heading.role == "_id" else []
    if heading.id_space:
        column = pc.binary_join_element_wise(heading.id_space, column, ":")
    return [(heading.role, column), *own]


def _check_unique(headings: list[str]) -> None:
    if len(set(headings)) < len(headings):
        twice = next(name for at, name in enumerate(headings) if name in headings[:at])
        raise InvalidData(f"Two columns would both be {twice!r}. Rename or remove one.")


def _name_edge_values(table: pa.Table, notes: list[str]) -> pa.Table:
    """In an edge list with no header, what follows the ends is a weight, or networkx's data."""
    at = table.column_names.index("_to") + 1 if "_to" in table.column_names else table.num_columns
    if at == table.num_columns:
        return table
    column, name = table[at], table.column_names[at]
    if column.type in (pa.int64(), pa.float64()):
        notes.append(f"Named {name!r} 'weight'. The `columns` option gives other names.")
        return table.rename_columns({name: "weight"})
    if column.type != pa.string() or not pc.all(pc.starts_with(column, "{")).as_py():
        return table
    distinct = column.unique()
    try:
        values = rows_to_table([ast.literal_eval(cell or "{}") for cell in distinct.to_pylist()])
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise InvalidData("The data after an edge must be a plain {'name': value}.") from None
    table = table.remove_column(at)
    for key, value in zip(values.column_names, values.columns, strict=True):
        table = table.append_column(key, value.take(pc.index_in(column, distinct)))
    return table


def labelled(table: pa.Table, name: str, text: str | None) -> pa.Table:
    """Give a label to the rows that have none."""
    if text is None or not len(table):
        return table
    label = pa.scalar([text] if name == "_labels" else text)
    if name not in table.column_names:
        return table.append_column(name, pa.repeat(label, len(table)))
    column = table[name]
    if pa.types.is_list(column.type):
        column = pc.if_else(pc.equal(pc.list_value_length(column), 0), None, column)
    if column.null_count == len(column):
        column = pa.repeat(label, len(table))
    elif column.type == label.type:
        column = pc.fill_null(column, label)
    return table.set_column(table.column_names.index(name), name, column)
