"""A layer as bytes: an Arrow IPC stream of one record batch.

The batch has a `value` column. Its keys are a `key` column, or else count up from the
`first_key` in the schema's metadata. An integer column takes the narrowest type that holds it.
"""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.column import Keys, Layer

_WORTH_NARROWING = 1024


def encode(layer: Layer) -> pa.Buffer:
    keys, columns, metadata = layer.keys, {"value": _narrowed(layer.values)}, None
    if keys[-1] - keys[0] + 1 == len(keys):
        metadata = {"first_key": str(keys[0])}
    else:
        columns["key"] = _narrowed(pa.array(keys))
    batch = pa.record_batch(columns, metadata=metadata)
    header = batch.schema.serialize()
    stream = pa.allocate_buffer(header.size + pa.ipc.get_record_batch_size(batch) + 8)
    with pa.ipc.new_stream(pa.FixedSizeBufferWriter(stream), batch.schema) as writer:
        writer.write_batch(batch)
    return stream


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


def _narrowed(values: pa.Array) -> pa.Array:
    if not pa.types.is_int64(values.type) or len(values) < _WORTH_NARROWING:
        return values
    low, high = (end.as_py() or 0 for end in pc.min_max(values).values())
    for kind in (pa.int8(), pa.int16(), pa.int32()):
        if max(high, ~low).bit_length() < kind.bit_width:
            return values.cast(kind, safe=False)
    return values
