"""Parquet and Arrow files, which carry their own types."""

from collections.abc import Iterable

import pyarrow as pa

from graph_store.errors import InvalidData
from graph_store.files.source import check_expansion, check_width


def read_parquet(data: bytes) -> pa.Table:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pa.BufferReader(data))
        check_width(file.metadata.num_columns)
        groups = [file.metadata.row_group(at) for at in range(file.num_row_groups)]
        values = sum(g.column(at).num_values for g in groups for at in range(g.num_columns))
        check_expansion(len(data), max(4 * values, sum(g.total_byte_size for g in groups)))
        # A dictionary can repeat one long string on every row, so batches are counted as they come.
        batches = file.iter_batches(batch_size=1 << 16)
        return _gathered(len(data), batches, file.schema_arrow)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InvalidData(f"This is not a readable Parquet file: {error}") from None


def read_arrow(data: bytes) -> pa.Table:
    """An IPC stream, or an IPC (Feather) file."""
    try:
        if data.startswith(b"ARROW1"):
            reader = pa.ipc.open_file(data)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        else:
            reader = batches = pa.ipc.open_stream(data)
        check_width(len(reader.schema))
        table = _gathered(len(data), batches, reader.schema)
        table.validate(full=True)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InvalidData(f"This is not a readable Arrow stream or file: {error}") from None
    return table


def _gathered(stored: int, batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> pa.Table:
    kept, expanded = [], 0
    for batch in batches:
        expanded += max(batch.get_total_buffer_size(), 4 * batch.num_rows * batch.num_columns)
        check_expansion(stored, expanded)
        kept.append(batch)
    return pa.Table.from_batches(kept, schema).replace_schema_metadata()
