"""Layers and models as streams of bytes.

A layer is an Arrow IPC stream of one record batch with a `value` column. Its keys are a `key`
column, or else count up from the `first_key` in the schema's metadata. An integer column takes
the narrowest type that holds it.

A model is a stream of JSON that describes it and lists its arrays, then a stream for each array.
"""

import io
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.column import Keys, Layer
from densigraph.graph_store.models import SavedModel

Stream = list[memoryview]
"""Bytes in pieces, so that large arrays need not be copied to be stored."""

_WORTH_NARROWING = 1024


def encode(layer: Layer) -> Stream:
    keys, columns, metadata = layer.keys, {"value": _narrowed(layer.values)}, None
    if keys[-1] - keys[0] + 1 == len(keys):
        metadata = {"first_key": str(keys[0])}
    else:
        columns["key"] = _narrowed(pa.array(keys))
    return _ipc_stream(pa.record_batch(columns, metadata=metadata))


def decode(stream: pa.Buffer, key_range: Callable[[int, int], Keys]) -> Layer:
    """Read a layer without copying more than its integers. `key_range` is `np.arange`, cached."""
    batch = pa.ipc.open_stream(stream).read_next_batch()
    batch.validate(full=True)
    values = batch["value"]
    if pa.types.is_integer(values.type):
        values = values.cast(pa.int64())
    if "key" in batch.schema.names:
        return Layer(np.asarray(batch["key"]).astype(np.int64), values)
    first = int(batch.schema.metadata[b"first_key"])
    return Layer(key_range(first, first + len(values)), values)


def encode_model(model: SavedModel) -> Iterator[Stream]:
    """A numpy array is its bytes in row order, and an Arrow array is an IPC stream."""
    layouts = {
        name: None if isinstance(array, pa.Array) else [array.dtype.str, array.shape]
        for name, array in model.arrays.items()
    }
    yield [memoryview(json.dumps({"description": model.description, "arrays": layouts}).encode())]
    for array in model.arrays.values():
        if isinstance(array, pa.Array):
            yield _ipc_stream(pa.record_batch({"value": array}))
        else:
            yield [array.reshape(-1).view(np.uint8).data]


def decode_model(streams: Sequence[pa.Buffer]) -> SavedModel:
    """Read a model without copying its arrays."""
    header, arrays = json.loads(streams[0].to_pybytes()), {}
    for (name, layout), stream in zip(header["arrays"].items(), streams[1:], strict=True):
        if layout is None:
            arrays[name] = pa.ipc.open_stream(stream).read_next_batch()["value"]
        else:
            dtype, shape = layout
            arrays[name] = np.frombuffer(stream, dtype).reshape(shape)
    return SavedModel(header["description"], arrays)


class _Pieces(io.RawIOBase):
    """A file that keeps what is written to it, uncopied."""

    def __init__(self) -> None:
        self.stream: Stream = []

    def writable(self) -> bool:
        return True

    def write(self, piece: Any) -> int:
        self.stream.append(memoryview(piece))
        return len(piece)


def _ipc_stream(batch: pa.RecordBatch) -> Stream:
    file = _Pieces()
    with pa.ipc.new_stream(pa.PythonFile(file, "w"), batch.schema) as writer:
        writer.write_batch(batch)
    return file.stream


def _narrowed(values: pa.Array) -> pa.Array:
    if not pa.types.is_int64(values.type) or len(values) < _WORTH_NARROWING:
        return values
    low, high = (end.as_py() or 0 for end in pc.min_max(values).values())
    for kind in (pa.int8(), pa.int16(), pa.int32()):
        if max(high, ~low).bit_length() < kind.bit_width:
            return values.cast(kind, safe=False)
    return values
