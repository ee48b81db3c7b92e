"""What the rows of a table are, where the user has not said: nodes, edges or a matrix."""

import re
from typing import Literal

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files import cells, names, shape
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.sheet import Sheet

Kind = Literal["nodes", "edges", "distances", "adjacency"]

_SAMPLE_ROWS = 100_000
_FEW_ROWS = 20
_FEW_CLASSES = 10
_NAMES_AN_END = re.compile(
    r"[uvij]|.*(id|node|user|vertex|account|head|tail|parent|child|sender|receiver|recipient|"
    r"origin|dest|from|source|target|citing|cited|follow|friend).*|start|end|to([ _].*)?",
    re.IGNORECASE,
)


class UnclearKind(InvalidData):
    """The rows could be nodes or edges."""


def kind_of(sheet: Sheet, options: ReadOptions, *, is_plain: bool, likely: Kind | None) -> Kind:
    """`is_plain` text is an edge list by custom. `likely` settles what would be a question."""
    headings = sheet.table.column_names
    if names.find(options.from_column or "", headings):
        return "edges"
    if shape.has_ends(sheet):
        return _kind_with_named_ends(sheet, likely)
    if (
        options.from_label
        and options.to_label
        and len(headings) == 2
        and not shape.id_heading(sheet)
    ):
        return "edges"
    if likely == "nodes" or options.id_column is not None:
        return "nodes"
    if _is_matrix_of_pairs(sheet, options):
        raise InvalidData(
            "This is a square matrix, with a row and a column for each node. Say what it holds "
            "with the `kind` option (--as): distances, adjacency (where 0 is no edge), or nodes "
            "if each row is a point."
        )
    verdict = _ends_by_values(sheet, is_plain)
    if verdict is None and likely is None:
        raise UnclearKind(
            f"The columns {names.listed(headings[:2])} could be the ends of edges, or values of "
            "nodes. Say which with the `kind` option (--as): edges or nodes."
        )
    return "nodes" if verdict is False else "edges"


def _kind_with_named_ends(sheet: Sheet, likely: Kind | None) -> Kind:
    """Edges, unless `source` and `target` are rather a node's origin and its class."""
    headings, ends = set(sheet.table.column_names), names.find_ends(sheet.table.column_names)
    if not ends or "_from" in headings:
        return "edges"
    if {"_id", "_labels"} & headings:
        return "nodes"
    table = sheet.table.select(ends)[:_SAMPLE_ROWS]
    if (
        len(table) < _FEW_ROWS
        or len(headings) < 4
        or any(map(pa.types.is_nested, table.schema.types))
    ):
        return "edges"
    first, second = (column.cast(pa.string()).unique() for column in table.columns)
    if max(len(first), len(second)) > _FEW_CLASSES or pc.any(pc.is_in(first, second)).as_py():
        return "edges"
    if likely is None:
        raise UnclearKind(
            f"The columns {names.listed(ends)} have few values, so they could be the ends of edges "
            "or classes of nodes. Say which with the `kind` option (--as): edges or nodes."
        )
    return likely


def ends_come_first(sheet: Sheet) -> bool:
    """Whether the values of the first two columns are like the ends of edges."""
    return sheet.named and not shape.has_ends(sheet) and _ends_by_values(sheet, False) is not False


def _ends_by_values(sheet: Sheet, is_plain: bool) -> bool | None:
    """Whether the first two columns hold the ends of edges, or None if they may."""
    table, is_edge_list = sheet.table[:_SAMPLE_ROWS], is_plain and not sheet.named
    has_ids = shape.id_heading(sheet) is not None
    if has_ids or table.num_columns < 2 or (table.num_columns > 4 and not is_edge_list):
        return False
    first, second = (cells.typed(end) if sheet.delimiter else end for end in table.columns[:2])
    if sheet.delimiter and pa.float64() in (first.type, second.type):
        both = pa.chunked_array([*table[0].chunks, *table[1].chunks])
        return None if cells.are_codes("", both) and is_edge_list else False  # as 1.1 and 1.10 are
    for end in (first, second):
        if end.null_count or not (pa.types.is_integer(end.type) or end.type == pa.string()):
            return False
    words = [end.type == pa.string() and not cells.stray_cell(end) for end in (first, second)]
    first, second = (column.cast(pa.string()).unique() for column in table.columns[:2])
    shared = pc.sum(pc.is_in(first, second), min_count=0).as_py()
    overlap = shared > 0 and 4 * shared >= min(len(first), len(second))
    if sheet.named:
        is_weighted = [name.lower() for name in table.column_names[2:]] == ["weight"]
        named_so = is_weighted or all(map(_NAMES_AN_END.fullmatch, table.column_names[:2]))
        has_many_words = all(words) and len(first) + len(second) - shared > 2
        header_recurs = any(words) and any(
            table.column_names[0] in ends.to_pylist() for ends in (first, second)
        )
        return None if header_recurs or (overlap and (named_so or has_many_words)) else False
    if any(words):
        return overlap or (is_edge_list and all(words))
    # Nodes recur in edges, whereas points seldom share a coordinate unless they are on a grid.
    recur = len(table) < _FEW_ROWS or len(first) + len(second) - shared < 1.5 * len(table)
    if is_edge_list:
        return recur or None
    return None if recur else False


def _is_matrix_of_pairs(sheet: Sheet, options: ReadOptions) -> bool:
    if len(sheet.table) < 3 or not (found := _square(sheet, options)):
        return False
    ids, matrix = found
    is_headed_alike = ids.to_pylist() == sheet.table.column_names[1:]
    return is_headed_alike or np.allclose(matrix, matrix.T, atol=0, equal_nan=True)


def _square(sheet: Sheet, options: ReadOptions) -> tuple[pa.Array, npt.NDArray[np.float64]] | None:
    """The ids and the numbers of a table with as many columns of numbers as rows."""
    table, size = sheet.table, len(sheet.table)
    ids = pa.array(np.arange(1, size + 1)).cast(pa.string())
    ids = pc.ascii_lpad(ids, len(str(size)), "0")
    if table.num_columns == 1 and pa.types.is_fixed_size_list(table[0].type):  # as numpy has it
        columns = [pc.list_flatten(table[0])]
    elif table.num_columns in (size, size + 1):
        if table.num_columns > size and shape.tells_apart(table[0]):
            ids, table = table[0].combine_chunks().cast(pa.string()), table.remove_column(0)
        elif sheet.named and "column1" not in table.column_names:
            ids = pa.array(table.column_names, pa.string())
        named = dict(zip(table.column_names, table.columns, strict=True))
        if sheet.delimiter:
            named = sheet.typed(named)
        columns = list(named.values())
    else:
        return None
    are_numbers = all(pa.types.is_integer(c.type) or pa.types.is_floating(c.type) for c in columns)
    if not are_numbers or not size or sum(map(len, columns)) != size * size:
        return None
    values = [column.cast(pa.float64(), safe=False).to_numpy() for column in columns]
    return ids, np.column_stack(values).reshape(size, size)


def matrix_graph(sheet: Sheet, options: ReadOptions, kind: Kind) -> tuple[pa.Table, pa.Table]:
    """A node for each row of a square matrix, and an edge with a `weight` for each pair's cell."""
    if not (found := _square(sheet, options)):
        raise InvalidData(f"A matrix of {kind} has as many columns of numbers as it has rows.")
    ids, matrix = found
    is_edge = np.isfinite(matrix) & ((matrix != 0) | (kind == "distances"))
    np.fill_diagonal(is_edge, False)
    if np.allclose(matrix, matrix.T, atol=0, equal_nan=True):
        is_edge = np.triu(is_edge)
    elif kind == "distances":
        raise InvalidData("The matrix is not symmetric, so it does not hold distances.")
    rows, columns = np.nonzero(is_edge)
    edges = {"_from": ids.take(rows), "_to": ids.take(columns), "weight": matrix[rows, columns]}
    return pa.table({"_id": ids}), pa.table(edges)
