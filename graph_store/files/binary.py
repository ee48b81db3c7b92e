"""Parquet and Arrow files, which carry their own types."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files import places
from densigraph.graph_store.files.arrow_types import is_bytes, is_list, storable_columns
from densigraph.graph_store.files.json_text import parse_json
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.rows import skipped_columns
from densigraph.graph_store.files.sheet import Sheet
from densigraph.graph_store.files.source import MAX_EXPANSION, check_expansion, check_width

_ZSTD_FRAME, _LZ4_FRAME = 0xFD2FB528, 0x184D2204
_DELTA_TEXT = {"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"}
"""Encodings that pyarrow cannot read as a dictionary."""
_STEP_BYTES = 16 << 20


def read_parquet(data: bytes, options: ReadOptions) -> Sheet:
    """Text is read as dictionaries, or a little at a time, so its size is known before it grows."""
    from pyarrow import parquet

    with _refusing("Parquet file"):
        metadata = _checked_metadata(data)
        groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
        chunks = [
            (group, group.column(at)) for group in groups for at in range(metadata.num_columns)
        ]
        widths = {column.path: max(column.length, 4) for column in metadata.schema}
        fixed = sum(chunk.num_values * widths.get(chunk.path_in_schema, 4) for _, chunk in chunks)
        check_expansion(len(data), max(fixed, sum(group.total_byte_size for group in groups)))
        deltas = [(group, chunk) for group, chunk in chunks if _DELTA_TEXT & set(chunk.encodings)]
        texts = {column.path for column in metadata.schema if column.physical_type == "BYTE_ARRAY"}
        file = parquet.ParquetFile(
            pa.BufferReader(data),
            read_dictionary=texts - {chunk.path_in_schema for _, chunk in deltas},
            coerce_int96_timestamp_unit="us",  # in nanoseconds, Spark's far dates would wrap
            arrow_extensions_enabled=True,
        )
        longest_row = max((_longest_row(*each) for each in deltas), default=0)
        table = _read_in_steps(file, len(data), longest_row) if longest_row else file.read()
        geometries = places.parquet_geometries(metadata.schema)
        return _sheet(
            table.replace_schema_metadata(metadata.metadata), len(data), options, geometries
        )


def _checked_metadata(data: bytes) -> Any:
    """The file's metadata, once it is safe to look into.

    pyarrow ends the whole process if `RowGroupMetaData.column` meets a damaged description.
    Planning a read goes through all of them too, and raises an error instead.
    """
    from pyarrow import parquet

    file = parquet.ParquetFile(pa.BufferReader(data), pre_buffer=True)
    check_width(file.metadata.num_columns)
    next(file.reader.iter_batches(0, range(file.num_row_groups)), None)  # reads no values
    return file.metadata


def _longest_row(group: Any, chunk: Any) -> int:
    """A bound on the bytes of one row of a chunk in which each text may repeat the one before."""
    if "DELTA_BYTE_ARRAY" not in chunk.encodings:
        return 0
    return int(chunk.total_uncompressed_size * -(-chunk.num_values // max(group.num_rows, 1)))


def _read_in_steps(file: Any, stored: int, longest_row: int) -> pa.Table:
    batches, size = [], 0
    for batch in file.iter_batches(max(_STEP_BYTES, MAX_EXPANSION * stored) // longest_row + 1):
        size += sum(map(_full_size, batch.columns))
        check_expansion(stored, size)
        batches.append(batch)
    return pa.Table.from_batches(batches, file.schema_arrow)


def read_arrow(data: bytes, options: ReadOptions) -> Sheet:
    """An IPC stream, or an IPC (Feather) file."""
    check_expansion(len(data), _unpacked_size(data))
    with _refusing("Arrow stream or file"):
        reader = (pa.ipc.open_file if data.startswith(b"ARROW1") else pa.ipc.open_stream)(data)
        check_width(len(reader.schema))
        table = reader.read_all()
        table.validate(full=True)
        return _sheet(table, len(data), options, {})


def _unpacked_size(data: bytes) -> int:
    """What the compressed buffers claim to hold. Each has its size just before its frame."""
    words = np.frombuffer(data, np.int64, len(data) // 8)
    starts = words[1:].view(np.uint32)[::2]
    sizes = words[:-1][(starts == _ZSTD_FRAME) | (starts == _LZ4_FRAME)]
    return int(sizes[(sizes > 0) & (sizes < 1 << 44)].sum())


@contextmanager
def _refusing(kind: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InvalidData(f"This is not a readable {kind}: {error}") from None


def _sheet(table: pa.Table, stored: int, options: ReadOptions, geometries: dict[str, Any]) -> Sheet:
    arrays = (chunk for column in table.columns for chunk in column.chunks)
    check_expansion(stored, max(len(table), sum(map(_full_size, arrays))))
    table, index = _with_pandas_index(table, stored)
    skipped = skipped_columns(options)
    kept = [at for at, name in enumerate(table.column_names) if name.casefold() not in skipped]
    table = places.with_declared_points(table.select(kept), geometries, options)
    table, notes = storable_columns(table, skipped)
    check_width(table.num_columns)
    return Sheet(table, notes=notes, row_names=index if index in table.column_names else None)


def _with_pandas_index(table: pa.Table, stored: int) -> tuple[pa.Table, str | None]:
    """The table with a data frame's index among its columns, and its name if it could be ids.

    Whole numbers with no name are only the places that the rows had before a filter or a sort.
    """
    try:
        [index] = parse_json(table.schema.metadata[b"pandas"])["index_columns"]
        if isinstance(index, dict):  # a range, of which only the ends are stored
            numbers, index = range(index["start"], index["stop"], index["step"]), index["name"]
            if index is None or index in table.column_names or len(numbers) != len(table):
                return table, None
            check_expansion(stored, 8 * len(table))
            column = np.arange(numbers.start, numbers.stop, numbers.step)
            return table.add_column(0, str(index), pa.array(column)), str(index)
        type_ = table.schema.field(index).type
    except (InvalidData, LookupError, TypeError, ValueError, OverflowError):
        return table, None  # not from pandas, or an index of several columns
    is_named = not index.startswith("__index_level_")
    return table, index if is_bytes(type_) or (is_named and pa.types.is_integer(type_)) else None


def _full_size(array: pa.Array) -> int:
    """The bytes of the array once each repeated value is written out."""
    type_ = array.type
    if isinstance(array, pa.ExtensionArray):
        return _full_size(array.storage)
    if pa.types.is_struct(type_):
        return sum(map(_full_size, array.flatten()))
    if pa.types.is_list_view(type_) or pa.types.is_large_list_view(type_):
        return _total(array.value_lengths()) * _largest(array.values)
    if is_list(type_):
        items = array.values if pa.types.is_map(type_) else array.flatten()
        return 4 * len(array) + _full_size(items)
    if pa.types.is_run_end_encoded(type_):
        return len(array) * _largest(array.values)
    if pa.types.is_dictionary(type_):
        if not is_bytes(type_):
            return len(array) * _largest(array.dictionary)
        return 4 * len(array) + _total(_lengths(array.dictionary).take(array.indices))
    if type_ in (pa.string_view(), pa.binary_view()):  # views may share their bytes
        return 4 * len(array) + _total(_lengths(array))
    return max(int(array.nbytes), len(array))


def _lengths(texts: pa.Array) -> pa.Array:
    if texts.type not in (pa.string_view(), pa.binary_view()):
        return pc.binary_length(texts)
    views = np.frombuffer(texts.buffers()[1] or b"", np.int32, 4 * (texts.offset + len(texts)))
    return pa.array(views[4 * texts.offset :: 4], mask=np.asarray(texts.is_null()))


def _total(numbers: pa.Array) -> int:
    return int(pc.sum(numbers, min_count=0).as_py())


def _largest(values: pa.Array) -> int:
    """A bound on the bytes of one value."""
    if pa.types.is_primitive(values.type) or pa.types.is_decimal(values.type):
        return 16
    if is_bytes(values.type) and not pa.types.is_dictionary(values.type):
        return 4 + int(pc.max(_lengths(values)).as_py() or 0)
    return _full_size(values)
