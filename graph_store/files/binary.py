"""Parquet, Arrow and numpy files, which carry their own types."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files.formatting import is_list, is_text
from densigraph.graph_store.files.source import check_expansion, check_width

_ZSTD_FRAME, _LZ4_FRAME = 0xFD2FB528, 0x184D2204


def read_parquet(data: bytes) -> pa.Table:
    from pyarrow import parquet

    try:
        metadata = parquet.read_metadata(pa.BufferReader(data))
        check_width(metadata.num_columns)
        groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
        values = sum(g.column(at).num_values for g in groups for at in range(g.num_columns))
        check_expansion(len(data), max(4 * values, sum(g.total_byte_size for g in groups)))
        texts = [column.path for column in metadata.schema if column.physical_type == "BYTE_ARRAY"]
        file = parquet.ParquetFile(pa.BufferReader(data), read_dictionary=texts)
        return _checked(len(data), file.read()).cast(
            metadata.schema.to_arrow_schema().remove_metadata()
        )
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InvalidData(f"This is not a readable Parquet file: {error}") from None


def read_arrow(data: bytes) -> pa.Table:
    """An IPC stream, or an IPC (Feather) file."""
    check_expansion(len(data), unpacked_arrow_size(data))
    try:
        reader = (pa.ipc.open_file if data.startswith(b"ARROW1") else pa.ipc.open_stream)(data)
        check_width(len(reader.schema))
        table = reader.read_all()
        table.validate(full=True)
        return _checked(len(data), table)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InvalidData(f"This is not a readable Arrow stream or file: {error}") from None


def read_npy(data: bytes) -> pa.Table:
    """A numpy matrix, a point in each row: as columns, or as one `vector` if there are many."""
    try:
        matrix = np.load(io.BytesIO(data), allow_pickle=False)
    except (ValueError, EOFError, MemoryError) as error:
        raise InvalidData(f"This is not a readable .npy file: {error}") from None
    if (
        not isinstance(matrix, np.ndarray)
        or matrix.ndim not in (1, 2)
        or matrix.dtype.kind not in "fiu"
    ):
        raise InvalidData("A .npy file must hold numbers, with one point in each row.")
    matrix = matrix.astype(np.float64).reshape(len(matrix), -1)
    if matrix.shape[1] > 16:
        return pa.table(
            {"vector": pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])}
        )
    return pa.table({f"column{at}": column for at, column in enumerate(matrix.T, 1)})


def unpacked_arrow_size(data: bytes) -> int:
    """What the compressed buffers claim to hold. Each has its size just before its frame."""
    words = np.frombuffer(data, np.int64, len(data) // 8)
    starts = words[1:].view(np.uint32)[::2]
    sizes = words[:-1][(starts == _ZSTD_FRAME) | (starts == _LZ4_FRAME)]
    return int(sizes[(sizes > 0) & (sizes < 1 << 44)].sum())


def _checked(stored: int, table: pa.Table) -> pa.Table:
    """The table, unless spelling out its dictionaries would make it too large."""
    arrays = (chunk for column in table.columns for chunk in column.chunks)
    check_expansion(stored, max(len(table), sum(map(_full_size, arrays))))
    return table.replace_schema_metadata()


def _full_size(array: pa.Array) -> int:
    if is_list(array.type):
        return 4 * len(array) + _full_size(array.flatten())
    if pa.types.is_dictionary(array.type) and is_text(array.type):
        lengths = pc.binary_length(array.dictionary).take(array.indices)
        return 4 * len(array) + int(pc.sum(lengths, min_count=0).as_py())
    return max(int(array.nbytes), len(array))
