"""A folder of Parquet files as pieces, each read and written in bounded memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from densigraph.algorithms.arrays import Floats, Longs, Mask
from densigraph.algorithms.partitions.pieces import Ids
from densigraph.app.procedures.dbscan import POINT_TYPES
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.naming import free_name
from densigraph.app.spaces.names import as_floats
from densigraph.app.spaces.points import check_range
from densigraph.graph_store.batch import id_values
from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files import lakes, names, shape
from densigraph.graph_store.files.atomic import written_whole
from densigraph.graph_store.values import normalise

MAX_ID_BYTES = 128
_HEAD_ROWS = 256
_BATCH_ROWS = 1 << 16
_BATCH_BYTES = 8 << 20


class Columns(NamedTuple):
    """What every file must have."""

    coordinates: dict[str, int]
    """Each one's name, and how many numbers it holds."""
    metric: str
    id: str | None


class ParquetPiece(NamedTuple):
    """A `Piece`: the rows `start` to `stop` of one file."""

    path: Path
    start: int
    stop: int
    columns: Columns
    output: Path

    @property
    def size(self) -> int:
        return self.stop - self.start

    def points(self) -> Floats:
        widths, metric = self.columns.coordinates, self.columns.metric
        with opened(self.path) as file:
            table = pa.Table.from_batches(self._batches(file, list(widths)))
            blocks = [_numbers(table[at], *each) for at, each in enumerate(widths.items())]
        points = np.hstack(blocks)
        if not np.isfinite(points).all():
            points[~np.isfinite(points).all(axis=1)] = np.nan
        check_range(
            np.nan_to_num(points),
            [name for name, width in widths.items() for _ in range(width)],
            metric,
            lambda row: f"Row {self.start + row + 1:,} of {self.path}",
        )
        return points

    def ids(self) -> Ids | None:
        """As UTF-8, whose order is that of the code points."""
        assert self.columns.id
        with opened(self.path) as file:
            ids = pa.Table.from_batches(self._batches(file, [self.columns.id]))[0]
            if not shape.tells_apart(ids):
                return None
            ids = id_values(self.columns.id, ids).cast(pa.string())
            if (width := pc.max(pc.binary_length(ids)).as_py()) > MAX_ID_BYTES:
                raise InvalidData(
                    f"An id has {width:,} bytes, and in a folder one may have {MAX_ID_BYTES}. "
                    "Give an empty --id-column, to break ties by row instead."
                )
        return np.frombuffer(pc.ascii_rpad(ids, width, "\0").buffers()[2], f"S{width}", len(ids))

    def write(self, labels: Longs, is_core: Mask, skipped: Mask) -> None:
        """The piece's own columns, then `cluster` and `pointType`."""
        cluster = pa.array(labels, mask=skipped)
        kind = pa.array((labels >= 0).astype(np.int8) + is_core, mask=skipped)
        with opened(self.path) as file, written_whole(self.output, durable=False) as sink:
            schema = file.schema_arrow
            for name, type_ in (("cluster", pa.int64()), ("pointType", pa.string())):
                schema = schema.append(pa.field(free_name(name, schema.names), type_))
            repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
            with parquet.ParquetWriter(sink, schema, use_dictionary=repeating) as writer:
                for batch in self._batches(file, None):
                    added = cluster[: len(batch)], POINT_TYPES.take(kind[: len(batch)])
                    writer.write_batch(pa.record_batch([*batch.columns, *added], schema=schema))
                    cluster, kind = cluster[len(batch) :], kind[len(batch) :]

    def _batches(
        self, file: parquet.ParquetFile, wanted: list[str] | None
    ) -> Iterator[pa.RecordBatch]:
        present = file.schema_arrow.names
        columns = wanted and [names.require("column", name, present) for name in wanted]
        groups = _row_groups(file)
        starts = np.cumsum([0, *(group.num_rows for group in groups)])
        first, last = starts.searchsorted([self.start, self.stop - 1], "right") - 1
        read = partial(
            file.iter_batches, row_groups=range(first, last + 1), columns=columns, use_threads=False
        )
        head = next(read(_HEAD_ROWS))  # a file's own sizes are those of the encoded values
        at = int(starts[first])
        for batch in read(min(_BATCH_ROWS, _BATCH_BYTES * len(head) // (head.nbytes + 1) + 1)):
            if at + len(batch) > self.start:
                yield batch[max(self.start - at, 0) : self.stop - at]
            if (at := at + len(batch)) >= self.stop:
                return


@contextmanager
def opened(path: Path) -> Iterator[parquet.ParquetFile]:
    """A file that is read a little at a time. What is wrong with its data is said with its name."""
    try:
        with parquet.ParquetFile(
            path, buffer_size=1 << 20, pre_buffer=False, coerce_int96_timestamp_unit="us"
        ) as file:
            yield file
    except (InvalidData, Refusal, pa.ArrowException) as error:
        raise Refusal(f"{path}: {error}") from None


def files_in(folder: Path) -> list[Path]:
    """In order of their paths. Names that begin with . or _ are a writer's own, and not data."""
    lakes.refuse_table_format(folder)
    paths = sorted(
        path
        for path in folder.rglob("*")
        if path.is_file() and not any(part[0] in "._" for part in path.relative_to(folder).parts)
    )
    if not paths:
        raise Refusal(f"{folder} has no Parquet files.")
    return paths


def pieces_of(path: Path, most: int, columns: Columns, output: Path) -> list[ParquetPiece]:
    """A file in pieces of at most `most` rows: whole row groups, where they are that small."""
    bounds, at = [0], 0
    with opened(path) as file:
        for size in (group.num_rows for group in _row_groups(file)):
            if at + size - bounds[-1] > most:
                parts = -(-size // most)
                bounds += [at + size * part // parts for part in range(parts)]
            at += size
    bounds, stem = sorted({*bounds, at}), output.name.removesuffix(".parquet")
    return [
        ParquetPiece(path, start, stop, columns, output.with_name(f"{stem}-{n:05}.parquet"))
        for n, (start, stop) in enumerate(pairwise(bounds))
    ]


def _row_groups(file: parquet.ParquetFile) -> list[parquet.RowGroupMetaData]:
    return [file.metadata.row_group(at) for at in range(file.num_row_groups)]


def _numbers(column: pa.ChunkedArray, name: str, width: int) -> Floats:
    """A column of numbers or of vectors, with NaN where one is missing."""
    values = normalise(name, column)
    if pa.types.is_null(values.type):
        return np.full((len(values), width), np.nan)
    is_vector = pa.types.is_list(values.type)
    lengths = pc.list_value_length(values).drop_null().unique().to_pylist() if is_vector else [1]
    if lengths != [width]:
        odd = next(length for length in lengths if length != width)
        raise InvalidData(f"The vectors in {name!r} differ in length: {width} and {odd}.")
    if not is_vector:
        return as_floats(values, name, "nodeProperty")[:, None]
    block = np.full((len(values), width), np.nan)
    numbers = as_floats(values.flatten(), name, "nodeProperty").reshape(-1, width)
    block[values.is_valid().to_numpy(zero_copy_only=False)] = numbers
    return block
