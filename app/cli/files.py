"""Files named on the command line: how one is read, and how one is written whole or not at all."""

import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import pyarrow as pa
import typer

from densigraph.app.schema.errors import Refusal
from densigraph.graph_store.database import FILE_NAME
from densigraph.graph_store.files.atomic import written_whole
from densigraph.graph_store.files.detection import (
    SUFFIXES,
    Format,
    Kind,
    Loaded,
    format_of,
    naming,
    suffix_of,
)
from densigraph.graph_store.files.events import Events
from densigraph.graph_store.files.joining import Given, read_together
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.source import content
from densigraph.graph_store.files.tables import TableFormat
from densigraph.graph_store.files.writers import write_delimited, write_table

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
Entities = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMNS",
        help="Read a wide table as a graph: account_id:Account,device_id:Device,ip. "
        "Each of these cells is a node, and the first is joined to the others.",
    ),
]
EventKey = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="With --entities: a row whose key repeats adds nothing."),
]

STANDARD = Path("-")
_OF_A_DATA_FOLDER = re.compile(r"((graphs|tasks)\.sqlite|lock)(-\w+)?|url", re.IGNORECASE)


def events_of(entities: str | None, key: str | None, kind: Kind | None) -> Events | None:
    """What --entities and --key say."""
    if entities is None:
        if key is not None:
            raise Refusal("--key is for a table of events. Name its columns with --entities.")
        return None
    if kind:
        raise Refusal("Give --entities or --as, not both.")
    return Events.parse(entities, key)


def load_all(
    paths: Sequence[Path],
    format: Format | None,
    kind: Kind | Events | None,
    options: ReadOptions,
    *,
    merge: bool = True,
    likely: Kind | None = None,
) -> list[Loaded]:
    """Read files that make one graph. `merge` and `likely` are as `parse` has them."""
    given = [Given(path, _content(path), options, kind, format) for path in paths]
    return read_together(given, merge=merge, likely=likely)


def _content(path: Path) -> bytes:
    with naming(path):
        return content(sys.stdin.buffer.read() if path == STANDARD else path)


def output_format(path: Path) -> Format:
    if format := "csv" if path == STANDARD else format_of(path):
        return format
    suffixes = ", ".join(f".{known.split()[0]}" for known in SUFFIXES.values())
    raise Refusal(f"The name {path} does not say its format. End it with one of {suffixes}.")


def table_pieces(table: pa.Table, path: Path, format: TableFormat) -> Iterator[bytes]:
    if format == "csv" and suffix_of(path) in ("tsv", "tab"):
        return write_delimited(table, "\t")
    return write_table(table, format)


def check_destination(path: Path, inputs: Sequence[Path] = ()) -> None:
    """Refuse, before any work is done, a place that cannot or must not be written.

    To name any other file as the output is to ask that it be replaced.
    """
    if path == STANDARD:
        return
    if path.is_file() and any(_is_read_as(path, each) for each in inputs):
        raise Refusal(f"{path} is an input, and is never overwritten. Choose another --output.")
    folder = path.resolve().parent
    if (folder / FILE_NAME).exists() and _OF_A_DATA_FOLDER.fullmatch(path.resolve().name):
        raise Refusal(f"{path} belongs to a data folder, and is never overwritten.")
    if path.is_dir() or not (path.exists() or os.access(folder, os.W_OK)):
        raise Refusal(f"{path} cannot be written: it is a folder, or not in a writable one.")


def _is_read_as(path: Path, input_: Path) -> bool:
    """Whether the input is that file: by any name, or redirected to standard input."""
    with suppress(OSError, ValueError):  # reading it will say what is wrong
        status = os.fstat(sys.stdin.fileno()) if input_ == STANDARD else input_.stat()
        return os.path.samestat(path.stat(), status)
    return False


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
    with written_whole(path.resolve()) as draft, draft.open("wb") as file:
        file.writelines(pieces)


def _gzipped(pieces: Iterable[bytes]) -> Iterable[bytes]:
    packer = zlib.compressobj(wbits=31)
    yield from map(packer.compress, pieces)
    yield packer.flush()
