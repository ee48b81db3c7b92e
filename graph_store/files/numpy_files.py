"""numpy's .npy and .npz files: a point in each row."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from tokenize import TokenError

import numpy as np
import pyarrow as pa

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.rows import skipped_columns
from densigraph.graph_store.files.sheet import Sheet
from densigraph.graph_store.files.source import check_expansion, check_width

_MOST_COLUMNS = 16
"""A lone matrix that is wider than this is one `vector`."""
_SPARSE_PARTS = {"format", "shape", "data"}
_DAMAGE = (ValueError, EOFError, MemoryError, OSError, SyntaxError, TokenError, OverflowError)
_ZIP_DAMAGE = (zipfile.BadZipFile, zlib.error, NotImplementedError, RuntimeError)


def read_numpy(data: bytes, options: ReadOptions) -> Sheet:
    """One matrix, or named arrays with the same number of rows, each of which is a column."""
    arrays = _arrays(data, skipped_columns(options))
    if arrays.keys() >= _SPARSE_PARTS:
        raise InvalidData("This is a sparse matrix from SciPy. Save it dense, or as edges.")
    shapes = {name: array.shape for name, array in arrays.items()}
    if len({shape[:1] for shape in shapes.values()}) != 1 or not all(
        len(shape) in (1, 2) and all(shape[1:]) for shape in shapes.values()
    ):
        raise InvalidData(
            f"The arrays have the shapes {shapes}. Each must have one or two dimensions, and a "
            "row for each point. The `skipColumns` option leaves arrays out."
        )
    check_expansion(len(data), sum(4 * array.size for array in arrays.values()))
    [first, *others] = arrays.values()
    if first.dtype.names and first.ndim == 1 and not others:
        arrays = {name: first[name] for name in first.dtype.names}
    elif not others:
        arrays = dict(_split(first.reshape(len(first), *first.shape[1:] or [1])))
    check_width(len(arrays))
    columns = {name: _column(name, array) for name, array in arrays.items()}
    return Sheet(pa.table(columns))


def _arrays(data: bytes, skipped: set[str]) -> dict[str, np.ndarray]:
    try:
        loaded = np.load(io.BytesIO(data), allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"array": loaded}
        with loaded:
            check_expansion(len(data), sum(part.file_size for part in loaded.zip.infolist()))
            names = [name for name in loaded.files if name.casefold() not in skipped]
            return {name: np.asarray(loaded[name]) for name in names}
    except _DAMAGE + _ZIP_DAMAGE as error:
        reason = "it holds Python objects, or is not numpy's" if "pickle" in str(error) else error
        raise InvalidData(f"This is not a readable .npy or .npz file: {reason}.") from None


def _split(matrix: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    if matrix.shape[1] > _MOST_COLUMNS:
        yield "vector", matrix
    else:
        yield from ((f"column{at}", column) for at, column in enumerate(matrix.T, 1))


def _column(name: str, array: np.ndarray) -> pa.Array:
    try:
        values = pa.array(array.astype(array.dtype.newbyteorder("="), copy=False).ravel())
        if array.dtype.kind == "S":
            values = values.cast(pa.string())
    except (pa.ArrowException, UnicodeError):
        raise InvalidData(
            f"The array {name!r} holds {array.dtype}, which no property can."
        ) from None
    return pa.FixedSizeListArray.from_arrays(values, array.shape[1]) if array.ndim > 1 else values
