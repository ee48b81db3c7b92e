"""Files that are read together: a header with its data, and nodes with the edges that name them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store import batch
from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files import allowance, names, shape
from densigraph.graph_store.files.adding import with_notes
from densigraph.graph_store.files.delimited import read_delimited
from densigraph.graph_store.files.detection import (
    Format,
    Loaded,
    format_of,
    naming,
    parse,
    parse_events,
)
from densigraph.graph_store.files.events import Events
from densigraph.graph_store.files.kinds import Kind, UnclearKind
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.source import utf8

_LONGEST_HEADER = 1 << 20
_NEO4J_HEADING = re.compile(rb":(ID|START_ID)\b", re.IGNORECASE)


class Given(NamedTuple):
    """A file, unpacked, and what the user has said of it."""

    path: Path
    data: bytes
    options: ReadOptions
    kind: Kind | Events | None = None
    format: Format | None = None


def read_together(
    given: Sequence[Given], *, merge: bool, likely: Kind | None = None
) -> list[Loaded]:
    """Read files that make one graph. `merge` and `likely` are as `parse` has them."""
    files = with_headers(given)
    read: list[tuple[Loaded, ReadOptions]] = []
    unclear = []
    for file in files:
        try:
            read.append((read_one(file, merge, likely if len(files) == 1 else None), file.options))
        except UnclearKind as question:
            unclear.append((file, question))
    for file, unanswered in unclear:  # beside a table of nodes, such a table holds their edges
        if not any(loaded.sheet for loaded, _ in read):
            raise unanswered
        read.append((read_one(file, merge, "edges"), file.options))
    return _joined(read)


def read_one(file: Given, merge: bool, likely: Kind | None = None) -> Loaded:
    """What one file holds, whatever the others do."""
    path, data, options, kind, format = file
    if isinstance(kind, Events):
        loaded = parse_events(path, data, format, kind, options)
    else:
        loaded = parse(path, data, format, kind, options, merge=merge, likely=likely)
    allowance.spend(sum(table.nbytes for table in (loaded.nodes, loaded.edges) if table))
    return loaded


def with_headers(files: Sequence[Given]) -> list[Given]:
    """The files of data, each with options that name its columns if a header file does.

    That is neo4j-admin's custom. `movies_header.csv` heads `movies.csv` and `movies-2.csv`, and a
    header file that no name ties to any data heads the files that follow it.
    """
    headers = {file.path: header for file in files if (header := _header(file))}
    if all(file.path in headers for file in files):
        return list(files)
    stems = {path: re.sub(r"[-_. ]?headers?[-_. ]?", "", path.stem.lower()) for path in headers}
    result, latest = [], None
    for file in files:
        path, data = file.path, file.data
        if path in headers:
            latest = headers[path]
            continue
        alike = [
            each for each, stem in stems.items() if stem and path.stem.lower().startswith(stem)
        ]
        header = headers[max(alike, key=lambda each: len(stems[each]))] if alike else latest
        first_line = data[:_LONGEST_HEADER].lstrip().partition(b"\n")[0]
        if format_of(path) not in ("csv", None) or _NEO4J_HEADING.search(first_line):
            header = None
        result.append(file._replace(options=file.options.model_copy(update=header)))
    return result


def _header(file: Given) -> dict[str, object] | None:
    """The options for the data that this file heads, if it is a header and nothing else."""
    path, data, options = file.path, file.data, file.options
    if len(data) > _LONGEST_HEADER or format_of(path) not in ("csv", None):
        return None
    is_declared = _NEO4J_HEADING.search(data) or "header" in path.name.lower()
    if not is_declared or len(data.strip().splitlines()) != 1:
        return None
    with naming(path):
        sheet = read_delimited(
            utf8(data, options.encoding), ReadOptions(delimiter=options.delimiter)
        )
    columns = ",".join('"' + name.replace('"', '""') + '"' for name in sheet.table.column_names)
    told: dict[str, object] = {"columns": columns, "header": False, "delimiter": sheet.delimiter}
    return told if sheet.named else None


def _joined(read: list[tuple[Loaded, ReadOptions]]) -> list[Loaded]:
    """The files, with each table of nodes keyed by the column that holds the edges' ends."""
    loaded = [file for file, _ in read]
    may_key = [bool(file.sheet) and options.id_column is None for file, options in read]
    edges = [file.edges for file in loaded if file.edges and file.nodes is None]
    if not edges or not any(may_key):
        return loaded
    ends = [
        batch.id_values(end, table[end]).unique().cast(pa.string())
        for table in edges
        for end in ("_from", "_to")
        if end in table.column_names
    ]
    distinct = pa.chunked_array(ends, pa.string()).unique()
    prefix = next(options.id_prefix for file, options in read if file.edges and file.nodes is None)
    distinct = pc.binary_join_element_wise(prefix or "", distinct, "")
    loaded = [
        _keyed(file, distinct, options) if is_open and file.nodes else file
        for (file, options), is_open in zip(read, may_key, strict=True)
    ]
    keyed = [file.nodes["_id"] for file in loaded if file.nodes]
    if keyed and len(distinct) and not any(_ends_among(ids, distinct, "") for ids in keyed):
        raise InvalidData(
            f"The edges end at nodes such as {distinct[0].as_py()!r:.80}, but the nodes have ids "
            f"such as {keyed[0][0].as_py()!r:.80}, and none is in both. Mend the ids or, to add "
            "the files as they are, name the column of ids with the `idColumn` option."
        )
    return loaded


def _keyed(file: Loaded, ends: pa.Array, options: ReadOptions) -> Loaded:
    assert file.sheet and file.nodes
    table, has_ids = file.sheet.table, "_id" in file.nodes.column_names
    own = _ends_among(file.nodes["_id"], ends, "") if has_ids else 0
    possible = min(len(table), len(ends))
    if own >= possible:
        return file
    found = {
        name: _ends_among(column, ends, options.id_prefix or "")
        for name, column in zip(table.column_names, table.columns, strict=True)
        if not pa.types.is_floating(column.type) and shape.tells_apart(column)
    }
    most = max(found.values(), default=0)
    best = [name for name, count in found.items() if count == most]
    if has_ids and (most <= own or most < 0.9 * possible):
        return file
    if 2 * most < possible:
        raise InvalidData(
            f"{file.path}: no column holds the ends of the edges, with a different value in each "
            "row. Name the column of ids with the `idColumn` option, or give it empty for new ids."
        )
    if any(table[name].cast(pa.string()) != table[best[0]].cast(pa.string()) for name in best):
        raise InvalidData(
            f"{file.path}: any of {names.listed(best)} could hold the ends of the edges. "
            "Name one with the `idColumn` option."
        )
    key = next((name for name in best if not name.startswith("column")), best[0])
    with naming(file.path):
        nodes = shape.as_nodes(file.sheet, options.model_copy(update={"id_column": key}))
    note = f"Took {key!r} for the ids, since it holds the ends of the edges."
    return file._replace(nodes=with_notes(nodes, [*file.sheet.notes, note]))


def _ends_among(column: pa.ChunkedArray, ends: pa.Array, prefix: str) -> int:
    try:
        ids = pc.binary_join_element_wise(prefix, column.cast(pa.string()), "")
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return 0
    return int(pc.sum(pc.is_in(ids, ends), min_count=0).as_py())
