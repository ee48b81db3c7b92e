"""What edge lists have that other tables do not: a line of counts, and networkx's dictionaries."""

import ast
import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files.dialect import line_at
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.rows import flattened, rows_to_table

_COUNTS = re.compile(
    rb"(?:\s*+[#%][^\r\n]*+)*+\s*+([0-9]{1,12}(?:[ \t,]++[0-9]{1,12}){0,2})[ \t]*+[\r\n]"
)
_ROW = re.compile(rb"(?<![^\r\n])[ \t]*+[^\s#%][^\r\n]*")
_NO_COINCIDENCE = 30
"""With this many rows, a first row that counts them does not do so by chance."""
_CONSTANTS = {"nan": float("nan"), "inf": float("inf"), "np.True_": True, "np.False_": False}


def counts_line(text: bytes, options: ReadOptions) -> tuple[int, list[str]]:
    """How many lines to skip, which may end in one that counts the nodes and edges; and a note."""
    if options.skip_lines is not None or not (match := _COUNTS.match(text)):
        return options.skip_lines or 0, []
    counts = [int(count) for count in re.findall(rb"\d+", match[1])]
    line = line_at(text, match.start(1))
    shown = f"Line {line} ({match[1].decode()!r})"
    if text.startswith(b"%%MatrixMarket"):
        if len(counts) < 3 or (counts[0] != counts[1] and not options.to_label):
            raise InvalidData(
                f"{shown} gives the size of a matrix that is dense or not square. If its rows and "
                "columns are two kinds of nodes, give the `fromLabel` and `toLabel` options."
            )
        return line, []
    below = _ROW.findall(text, match.end(), match.end() + (1 << 16))
    rows = [re.split(rb"[\s,]+", row.strip()) for row in below[:-1] or below]
    if not rows or (width := len(rows[0])) < 2:
        return 0, []
    ends = (end for row in rows for end in row[:2])
    may_count_nodes = all(re.fullmatch(rb"\d{1,18}", end) and int(end) <= counts[0] for end in ends)
    is_unlike = len(counts) != width or (b"\t" in match[1]) != (b"\t" in below[0])
    if not may_count_nodes and not is_unlike:
        return 0, []
    lines = pc.split_pattern(pa.scalar(text, pa.large_binary()), "\n").values
    size = pc.sum(pc.match_substring_regex(lines, r"^\s*[^\s#%]")).as_py() - 1
    counts_edges = may_count_nodes and counts[-1] == size
    are_points = is_unlike and not re.search(rb"[({]", below[0])  # unlike networkx's tuples
    counts_points = are_points and counts in ([size], [size, width - 1], [size, width])
    if counts_points or (counts_edges and (is_unlike or size >= _NO_COINCIDENCE)):
        return line, [f"{shown} was skipped: it counts the rows below it."]
    if counts_edges or (may_count_nodes and is_unlike):
        raise InvalidData(
            f"{shown} could be a row, or count the nodes and edges below it. "
            f"Give the `skipLines` option as {line} to skip it, or as 0 to keep it."
        )
    return 0, []


def dictionary_columns(column: pa.ChunkedArray) -> dict[str, pa.ChunkedArray]:
    """The properties in cells such as `{'weight': 1.5}`. None of the text is run."""
    distinct = column.unique()
    try:
        records = [
            _value(ast.parse(cell or "{}", mode="eval").body) for cell in distinct.to_pylist()
        ]
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError) as error:
        raise InvalidData(
            f"The data after an edge must be a plain {{'name': value}} ({error}). "
            "To leave it out, name its column in the `skipColumns` option."
        ) from None
    values, rows = rows_to_table(list(map(flattened, records))), pc.index_in(column, distinct)
    return {name: values[name].take(rows) for name in values.column_names}


def _value(node: ast.expr) -> Any:
    """A Python literal, in which numpy's `np.float64(1.5)` and `array([1, 2])` may stand."""
    match node:
        case ast.Constant(value):
            return value
        case ast.Dict(keys, values) if all(keys):
            return {
                str(_value(key)): _value(item)
                for key, item in zip(keys, values, strict=True)
                if key
            }
        case ast.List(items) | ast.Tuple(items):
            return [_value(item) for item in items]
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand)
        case ast.Call(function, [argument]) if re.fullmatch(
            r"np\.(u?int|float|str)\w*|array", ast.unparse(function)
        ):
            return _value(argument)
    if (name := ast.unparse(node)) in _CONSTANTS:
        return _CONSTANTS[name]
    raise ValueError(f"{name[:60]} is not")
