"""Users' tables, arrays and graphs as request bodies.

A library is never imported to recognise its objects: whoever has one has imported it.
"""

import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from importlib.util import find_spec
from itertools import chain
from typing import Any, Literal, Protocol

from densigraph_client.serialisation import plain, to_json

Kind = Literal["nodes", "edges"]


class Tabular(Protocol):
    """A numpy array, a pandas or polars data frame, or an Arrow table."""

    @property
    def shape(self) -> Any: ...


Batch = Iterable[Mapping[str, Any] | Sequence[Any]] | Mapping[str, Any] | Tabular
"""Rows, columns by name, or a table."""


def encode(batch: Batch, kind: Kind) -> tuple[bytes, str]:
    """A body and its format: Arrow for columns and tables, if pyarrow is installed."""
    table = _named(batch, kind)
    if find_spec("pyarrow") and (columns := _columns(table)) is not None:
        import pyarrow as pa

        # What Arrow cannot type goes as JSON, where the server takes it or names the row.
        with suppress(pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
            return _arrow(columns), "arrow"
    return to_json(rows_of(table, kind), allow_nan=True), "json"


def _columns(table: Any) -> Any:
    """A table as it is. Rows become one only if they hold arrays, which are slow to spell."""
    if not isinstance(table, list):
        return table
    if not all(isinstance(row, Mapping) for row in table):
        return None
    if not any(_is(value, "numpy", "ndarray") for row in table[:1] for value in row.values()):
        return None
    names = dict.fromkeys(chain.from_iterable(table))
    return {name: [row.get(name) for row in table] for name in names}


def _arrow(table: Any) -> bytes:
    import pyarrow as pa

    if isinstance(table, Mapping):
        table = {name: _arrow_column(values) for name, values in table.items()}
    elif _is(table, "geopandas", "GeoDataFrame"):
        table = table.to_arrow(index=False)
    elif _is(table, "pandas", "DataFrame"):
        table = pa.Table.from_pandas(table, preserve_index=False)
    table, sink = pa.table(table), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def rows_of(batch: Batch, kind: Kind) -> list[Any]:
    """The batch as rows for JSON, with every float exact."""
    table = _named(batch, kind)
    if isinstance(table, Mapping):
        columns = [plain(c) if hasattr(c, "tolist") else c for c in table.values()]
        return [dict(zip(table, row, strict=True)) for row in zip(*columns, strict=True)]
    if _is(table, "pandas", "DataFrame"):
        return list(table.astype(object).where(table.notna(), None).to_dict("records"))
    if _is(table, "polars", "DataFrame"):
        return list(table.to_dicts())
    return list(table.to_pylist() if hasattr(table, "to_pylist") else table)


def is_named(table: Any) -> bool:
    """Whether the columns of a table, or the values in its rows, have names of their own."""
    if isinstance(table, list | tuple):
        return any(isinstance(row, Mapping) or hasattr(row, "_asdict") for row in table[:1])
    if _is(table, "numpy", "ndarray"):
        return bool(table.dtype.names)
    if _is(table, "pandas", "DataFrame"):
        return any(isinstance(name, str) for name in table.columns)
    return isinstance(table, Mapping) or hasattr(table, "schema")


def node_link(graph: Any) -> bytes:
    """A networkx graph as node-link JSON. An id is `str(node)`."""
    ids = {node: str(node) for node in graph}
    if len(set(ids.values())) < len(ids):
        raise ValueError("Two nodes have the same id as text, as 1 and '1' do. Relabel one.")
    nodes = [_beside({"id": ids[node]}, data) for node, data in graph.nodes(data=True)]
    edges = [
        _beside({"source": ids[source], "target": ids[target]}, data)
        for source, target, data in graph.edges(data=True)
    ]
    return to_json({"nodes": nodes, "edges": edges}, allow_nan=True)


def _beside(keys: dict[str, str], properties: Mapping[str, Any]) -> dict[str, Any]:
    """The server takes `property.id` for a property named `id`."""
    return keys | {f"property.{k}" if k in keys else k: v for k, v in properties.items()}


def _named(batch: Any, kind: Kind) -> Any:
    """An array as named columns. A data frame keeps an index that is more than row numbers."""
    if _is(batch, "pandas", "Series"):
        batch = batch.to_frame("vector" if batch.name is None else batch.name)
    if _is(batch, "pandas", "DataFrame"):
        numbered = batch.index.names == [None] and batch.index.dtype.kind == "i"
        return batch if numbered else batch.reset_index()
    if isinstance(batch, str | bytes):
        raise TypeError("Give rows, columns or a table. For a file, give a pathlib.Path.")
    if isinstance(batch, Mapping) and any(map(_is_one_value, batch.values())):
        raise TypeError("A dict holds a column under each name. Put a single row in a list.")
    if kind == "edges" and _is(batch, "networkx.classes.reportviews", "OutEdgeView"):
        batch = list(batch.data())
    if not (isinstance(batch, Mapping) or hasattr(batch, "shape")):
        return [_row(row, kind) if _is_sequence(row) else row for row in batch]
    if not _is(batch, "numpy", "ndarray"):
        return batch
    if batch.dtype.names:
        return {name: batch[name] for name in batch.dtype.names}
    if kind == "nodes" and batch.ndim in (1, 2):
        return {"vector": batch if batch.ndim == 2 else batch[:, None]}
    if kind == "edges" and batch.shape[1:] in ((2,), (3,)):
        return dict(zip(("_from", "_to", "weight"), batch.T, strict=False))
    row = "a point" if kind == "nodes" else "from, to and perhaps a weight"
    raise ValueError(f"An array of {kind} has {row} in each row, but its shape is {batch.shape}.")


def _is_sequence(row: object) -> bool:
    return isinstance(row, list | tuple) or _is(row, "numpy", "ndarray")


def _row(values: Any, kind: Kind) -> Mapping[str, Any]:
    """A row with no names is read as an array's is. An edge may end in its properties."""
    if hasattr(values, "_asdict"):
        return dict(values._asdict())
    if kind == "nodes":
        return {"vector": values}
    match list(values):
        case [source, target]:
            return {"_from": source, "_to": target}
        case [source, target, rest]:
            properties = rest if isinstance(rest, Mapping) else {"weight": rest}
            return {"_from": source, "_to": target, **properties}
    raise ValueError(f"An edge is from, to and perhaps a weight, not {values!r:.60}.")


def _arrow_column(values: Any) -> Any:
    import pyarrow as pa

    if _is(values, "numpy", "ndarray") and values.ndim == 2:
        return pa.FixedSizeListArray.from_arrays(values.flatten(), values.shape[1])
    return values


def _is_one_value(value: object) -> bool:
    return isinstance(value, str) or not isinstance(value, Iterable)


def _is(value: object, library: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(library), name, ()))
