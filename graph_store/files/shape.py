"""A user's table to the flat row shape: which columns are ids, ends and labels."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files import cells, names, places
from densigraph.graph_store.files.adding import with_id_options, with_notes
from densigraph.graph_store.files.cells import Column
from densigraph.graph_store.files.declared import declared, label_lists
from densigraph.graph_store.files.edge_lists import dictionary_columns
from densigraph.graph_store.files.ids import with_plain_ids
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.sheet import Sheet

_APOC_ENDS = {"_start": "_from", "_end": "_to", "_type": "_label"}


def as_nodes(sheet: Sheet, options: ReadOptions) -> pa.Table:
    if is_apoc(sheet):
        sheet = _only(*apoc_sheets(sheet))
    roles, name = {}, id_heading(sheet)
    if options.id_column:
        chosen = names.require("idColumn", options.id_column, sheet.table.column_names)
        roles = {} if chosen == name and _heading(sheet, name).role else {chosen: "_id"}
    elif options.id_column is None and name:
        if name.lower() == "id" or name.endswith(":id"):
            check_distinct(name, sheet.table[name])
        roles = {} if _heading(sheet, name).role else {name: "_id"}
    elif options.id_column is None and sheet.row_names:
        roles = {sheet.row_names: "_id"} if tells_apart(sheet.table[sheet.row_names]) else {}
    notes = list(sheet.notes)
    table = with_plain_ids(shaped(sheet, roles), sheet, notes)
    table = labelled(places.with_wkt_points(table, options), "_labels", options.label)
    return with_notes(with_id_options(table, options), notes)


def id_heading(sheet: Sheet) -> str | None:
    """The column that is named as the nodes' ids."""
    headings = sheet.table.column_names
    declared_ids = (name for name in headings if _heading(sheet, name).role == "_id")
    return next(declared_ids, None) or names.find("id", headings)


def is_apoc(sheet: Sheet) -> bool:
    """Whether this is the CSV of Neo4j's APOC, with rows of nodes and then rows of edges."""
    return sheet.delimiter is not None and _APOC_ENDS.keys() <= set(sheet.table.column_names)


def apoc_sheets(sheet: Sheet) -> tuple[Sheet, Sheet]:
    """The nodes and the edges. APOC writes `""` where one has no value."""
    table = sheet.table
    table = pa.table(
        [pc.if_else(pc.equal(c, ""), None, c) for c in table.columns], table.schema.names
    )
    parts = []
    for rows in (table.filter(table["_start"].is_null()), table.filter(table["_start"].is_valid())):
        filled = [name for name in rows.column_names if rows[name].null_count < len(rows)]
        headings = [_APOC_ENDS.get(name, name).removesuffix(names.EDGE_TWIN) for name in filled]
        parts.append(rows.select(filled).rename_columns(headings))
    return sheet._replace(table=parts[0]), sheet._replace(table=parts[1], notes=())


def _only(wanted: Sheet, other: Sheet) -> Sheet:
    if len(other.table):
        raise InvalidData(
            "This is a whole graph as APOC exports it, with both nodes and edges. Send it to the "
            "graph's /files, or give it to `densigraph import` without --as."
        )
    return wanted


def as_edges(sheet: Sheet, options: ReadOptions, *, by_position: bool = False) -> pa.Table:
    """With `by_position`, ends that no name gives away are the first two columns."""
    if is_apoc(sheet):
        sheet = _only(*reversed(apoc_sheets(sheet)))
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
    table = with_plain_ids(shaped(sheet, roles), sheet, notes)
    if not sheet.named:
        table = _name_edge_values(table, notes)
    return with_notes(with_id_options(labelled(table, "_label", options.label), options), notes)


def has_ends(sheet: Sheet) -> bool:
    """Whether the names of the columns say that the rows are edges."""
    return {"_from", "_to"} <= _roles(sheet) or bool(names.find_ends(sheet.table.column_names))


def has_repeated_id(sheet: Sheet) -> bool:
    """Whether a column is called `id`, and yet does not tell the rows apart."""
    name = names.find("id", sheet.table.column_names)
    return name is not None and not tells_apart(sheet.table[name])


def _roles(sheet: Sheet) -> set[str | None]:
    return {_heading(sheet, name).role for name in sheet.table.column_names}


def _heading(sheet: Sheet, name: str) -> names.Heading:
    """What a column's name says. Only text tables declare types and roles in their names."""
    if sheet.delimiter is None:
        return names.Heading(name, name if name in names.RESERVED else None)
    heading = names.parse_heading(name)
    if heading.name and name.endswith(":id"):  # like osm:id, it is no key if there is another
        others = set(sheet.table.column_names) - {name}
        if any(
            other.lower() in ("id", "_id", "_from") or other.lower().endswith(":id")
            for other in others
        ):
            return names.Heading(name)
    return heading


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


def check_distinct(name: str, ids: Column) -> None:
    """Rows merge on their ids, which must not happen merely because a column is called `id`."""
    if tells_apart(ids):
        return
    to_keep = "rename the column" if name == "_id" else "give an empty `idColumn`"
    raise InvalidData(
        f"The column {name!r} has empty or repeated values. To merge the rows that share an id, "
        f"give {name!r} as the `idColumn` option. To keep each row, {to_keep}."
    )


def _ends_by_position(sheet: Sheet, allowed: bool) -> tuple[str, str]:
    headings = sheet.table.column_names
    is_pair = len(headings) == 2 and not names.find("weight", headings)
    if len(headings) > 2 and not sheet.named and _joins_its_neighbours(sheet.table[:1000]):
        raise InvalidData(
            f"The second column, with {sheet.table[1][0].as_py()!r:.80}, could be an end or "
            "a kind of edge. Give `fromColumn` as column1, and `toColumn` as column2 or column3."
        )
    if len(headings) >= 2 and (allowed or is_pair or not sheet.named):
        if len(headings) < 4 or not _counts_rows(sheet.table[0]):
            return headings[0], headings[1]
        if _are_alike(sheet.table[1], sheet.table[2]):
            return headings[1], headings[2]
    raise InvalidData(
        f"Which columns are the ends of the edges? There are {names.listed(headings)}. "
        "Call them `_from` and `_to`, or give the `fromColumn` and `toColumn` options."
    )


def _joins_its_neighbours(table: pa.Table) -> bool:
    """Whether the rows are like `a -> b` or `a knows b`."""
    first, second, third = table.columns[:3]
    if {first.type, second.type, third.type} != {pa.string()} or not len(table):
        return False
    if cells.all_match(second, "^([-<=>]+|p[pd])$"):
        return not cells.all_match(first, "^([-<=>]+|p[pd])$")
    shared = [pc.any(pc.is_in(other, first)).as_py() for other in (second, third)]
    return shared == [False, True] and cells.typed(third).type == pa.string()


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


def shaped(sheet: Sheet, roles: Mapping[str, str]) -> pa.Table:
    """The table with `roles` for new names, and with types if its cells are text."""
    table = sheet.table
    if sheet.delimiter is None:
        headings = [roles.get(name, name) for name in table.column_names]
        _check_unique(headings)
        return table.rename_columns(headings) if roles else table
    columns: list[tuple[str, Column]] = []
    untyped, labels, place = {}, [], table.num_columns + 1
    for name, column in zip(table.column_names, table.columns, strict=True):
        heading = names.Heading("", roles[name]) if name in roles else _heading(sheet, name)
        if (
            heading.role
            and sheet.may_be_padded
            and (heading.id_space or heading.role not in names.ID_COLUMNS)
        ):
            column = pc.utf8_trim(column, " ")
        if heading.label:
            labels.append(pa.repeat(heading.label, len(table)))
        if heading.role == "_labels":
            labels.append(column)
            place = len(columns)
        elif heading.role:
            columns += _reserved(heading, column)
        elif heading.kind:
            mark, zone = sheet.options.decimal or ".", heading.timezone or "UTC"
            column = declared(heading.name, column, heading.kind, heading.is_list, mark, zone)
            columns.append((heading.name, column))
        else:
            columns.append((name, column))
            untyped[name] = column
    if len(labels) > 1:
        joined = pc.binary_join_element_wise(*labels, ";", null_handling="replace")
        labels = [pc.utf8_trim(pc.replace_substring_regex(joined, ";+", ";"), ";")]
    columns[place:place] = [("_labels", label_lists(column)) for column in labels]
    _check_unique([name for name, _ in columns])
    return pa.table(dict(columns) | sheet.typed(untyped))


def _reserved(heading: names.Heading, column: Column) -> list[tuple[str, Column]]:
    """The columns that a column of ids, or of edges' labels, gives. Ids stay text."""
    if heading.role == "ignore" or heading.role is None:
        return []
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
    for name in table.column_names[:at] + table.column_names[at + 1 :]:
        top = table[name][:1000]
        if top.type == pa.string() and pc.any(pc.match_substring_regex(top, r"^\{('|\}$)")).as_py():
            raise InvalidData(
                "A {…} does not follow the two ends of an edge. So names hold spaces, or this is "
                "an adjacency list. Write an edge list with tabs, or GraphML."
            )
    if at == table.num_columns:
        return table
    column, name = table[at], table.column_names[at]
    if column.type in (pa.int64(), pa.float64()):
        notes.append(f"Named {name!r} 'weight'. The `columns` option gives other names.")
        return table.rename_columns({name: "weight"})
    if column.type != pa.string() or not pc.all(pc.starts_with(column, "{")).as_py():
        return table
    table = table.remove_column(at)
    for key, values in dictionary_columns(column).items():
        table = table.append_column(key, values)
    _check_unique(table.column_names)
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
