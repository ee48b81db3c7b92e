"""Files named on the command line: what each holds, and how one is written whole or not at all."""

import os
import sys
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import typer

from app.errors import Refusal
from graph_store.errors import InvalidData
from graph_store.files import binary, cells, names, shape
from graph_store.files.delimited import Sheet
from graph_store.files.graphs import GRAPH_MEDIA_TYPES, GraphFormat, read_graph
from graph_store.files.options import ReadOptions
from graph_store.files.source import content
from graph_store.files.tables import TableFormat, read_sheet
from graph_store.files.writers import write_delimited, write_table
from graph_store.transaction import Transaction

Format = Literal[TableFormat, GraphFormat]
Kind = Literal["nodes", "edges"]

Inputs = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE",
        help="Tables of nodes or edges, edge lists or graph files. - is standard input.",
    ),
]
InputFormat = Annotated[
    Format | None,
    typer.Option("--format", metavar="FORMAT", help="The files' format.", show_default="by suffix"),
]
InputKind = Annotated[
    Kind | None,
    typer.Option("--as", help="What a table's rows are.", show_default="by its columns"),
]

STANDARD = Path("-")
_SUFFIXES: dict[Format, str] = {
    "csv": "csv tsv tab txt dat data",
    "json": "json",
    "ndjson": "ndjson jsonl",
    "parquet": "parquet pq",
    "arrow": "arrow arrows feather ipc",
    "xlsx": "xlsx xlsm",
    "graphml": "graphml xml",
    "gml": "gml",
    "gexf": "gexf",
    "edge-list": "edges edgelist el cedge ncol",
}


class Loaded(NamedTuple):
    """What one file holds."""

    path: Path
    format: Format
    data: bytes
    nodes: pa.Table | None = None
    edges: pa.Table | None = None
    sheet: Sheet | None = None
    """The user's own table, if its rows are nodes."""

    @property
    def notes(self) -> list[str]:
        tables = [table for table in (self.nodes, self.edges) if table is not None]
        return [f"{self.path.name}: {note}" for table in tables for note in shape.notes_of(table)]


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix[1:]


def format_of(path: Path) -> Format | None:
    suffix = suffix_of(path)
    return next((format for format, known in _SUFFIXES.items() if suffix in known.split()), None)


def load(
    path: Path,
    format: Format | None,
    kind: Kind | None,
    options: ReadOptions,
    *,
    merge: bool = True,
) -> Loaded:
    """Read a file. Unless `merge`, a column that is merely called `id` need not be distinct."""
    with _naming(path):
        data = content(sys.stdin.buffer.read() if path == STANDARD else path)
    return parse(path, data, format, kind, options, merge=merge)


def parse(
    path: Path,
    data: bytes,
    format: Format | None,
    kind: Kind | None,
    options: ReadOptions,
    *,
    merge: bool,
) -> Loaded:
    """What `load` finds in the `data` of a file of that name."""
    with _naming(path):
        format = format or format_of(path) or "csv"
        if format == "json" and data.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] == b"{":
            format = "node-link" if b'"nodes"' in data else "ndjson"
        if format == "edge-list" and kind == "nodes":
            format = "csv"
        if format in GRAPH_MEDIA_TYPES:
            nodes, edges = read_graph(data, format, options)
            return Loaded(path, format, data, None if format == "edge-list" else nodes, edges)
        return _table(Loaded(path, format, data), kind, options, merge)


def _table(file: Loaded, kind: Kind | None, options: ReadOptions, merge: bool) -> Loaded:
    suffix = suffix_of(file.path)
    if suffix in ("xls", "ods", "numbers") and file.format == "csv":
        raise InvalidData("Save this spreadsheet as .xlsx or CSV.")
    is_plain = suffix in ("txt", "") and kind is None and not options.id_column
    if suffix == "npy":
        sheet = Sheet(binary.read_npy(file.data))
    else:
        edges = kind == "edges" or is_plain or bool(options.from_column)
        sheet = read_sheet(file.data, cast(TableFormat, file.format), options, edges=edges)
    if kind is None and _are_edges(sheet, options, is_plain):
        kind = "edges"
    if kind == "edges":
        return file._replace(edges=shape.as_edges(sheet, options))
    if not merge and options.id_column is None and shape.has_repeated_id(sheet):
        options = options.model_copy(update={"id_column": ""})
    return file._replace(nodes=shape.as_nodes(sheet, options), sheet=sheet)


def _are_edges(sheet: Sheet, options: ReadOptions, is_plain: bool) -> bool:
    """Named ends make edges. So do two columns of whole numbers or words in headless text."""
    if shape.has_ends(sheet) or names.find(options.from_column or "", sheet.table.column_names):
        return True
    if not is_plain or sheet.named or sheet.table.num_columns < 2:
        return False
    ends = [cells.typed(column[:1000]).type for column in sheet.table.columns[:2]]
    return ends[0] == ends[1] and ends[0] in (pa.int64(), pa.string())


def with_row_numbers(file: Loaded) -> Loaded:
    """Rows with no ids are known by their numbers, padded so that they sort in order."""
    if file.nodes is None or "_id" in file.nodes.column_names:
        return file
    numbers = pa.array(np.arange(1, len(file.nodes) + 1)).cast(pa.string())
    ids = pc.ascii_lpad(numbers, len(str(len(numbers))), "0")
    return file._replace(nodes=file.nodes.append_column("_id", ids))


def add_all(transaction: Transaction, loaded: list[Loaded]) -> Counter[str]:
    """Add the files, and count `nodes`, `merged` rows and `edges`. Nodes keep their order."""
    counts: Counter[str] = Counter()
    for file in sorted(loaded, key=lambda file: file.nodes is None):
        with _naming(file.path):
            if file.nodes is not None:
                created, merged = transaction.add_nodes(file.nodes)
                counts.update(nodes=created, merged=merged)
            if file.edges is not None:
                created, ends = transaction.add_edges(file.edges)
                counts.update(nodes=ends, edges=created)
    return counts


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except InvalidData as error:
        raise InvalidData(f"{path}: {error}") from None


def output_format(path: Path) -> Format:
    if format := "csv" if path == STANDARD else format_of(path):
        return format
    suffixes = ", ".join(f".{known.split()[0]}" for known in _SUFFIXES.values())
    raise Refusal(f"The name {path} does not say its format. End it with one of {suffixes}.")


def table_pieces(table: pa.Table, path: Path, format: TableFormat) -> Iterator[bytes]:
    if format == "csv" and suffix_of(path) in ("tsv", "tab"):
        return write_delimited(table, "\t")
    return write_table(table, format)


def check_destination(path: Path, inputs: Sequence[Path] = ()) -> None:
    """Refuse, before any work is done, a place that cannot or must not be written."""
    if path == STANDARD:
        return
    if path.exists() and any(each != STANDARD and path.samefile(each) for each in inputs):
        raise Refusal(f"{path} is an input, and is never overwritten. Choose another --output.")
    folder = path.resolve().parent
    if path.is_dir() or not (path.exists() or os.access(folder, os.W_OK)):
        raise Refusal(f"{path} cannot be written: it is a folder, or not in a writable one.")


def save(path: Path, pieces: Iterable[bytes]) -> None:
    """Write the file, gzipped if its name says so. If this fails, what was there is unchanged."""
    if path.suffix.lower() == ".gz":
        pieces = _gzipped(pieces)
    if path == STANDARD:
        sys.stdout.buffer.writelines(pieces)
        sys.stdout.buffer.flush()
        return
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        with path.open("wb") as file:
            file.writelines(pieces)
        return
    path = path.resolve()
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            if path.exists():
                partial.chmod(path.stat().st_mode)
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _gzipped(pieces: Iterable[bytes]) -> Iterable[bytes]:
    packer = zlib.compressobj(wbits=31)
    yield from map(packer.compress, pieces)
    yield packer.flush()
