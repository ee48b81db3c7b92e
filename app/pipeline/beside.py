"""A table of nodes with a procedure's results beside each row."""

import numpy as np
import pyarrow as pa

from densigraph.app.schema.naming import free_name


def beside(own: pa.Table, ids: pa.Array, results: pa.Table, *, keep_order: bool) -> pa.Table:
    """Each of the `own` rows, whose nodes are `ids`, with each result for its node.

    With `keep_order` all rows stay, in place, and one with no result gets nulls. Without it the
    rows are those of `results`.
    """
    if not results["nodeId"].equals(pa.chunked_array([ids]) if isinstance(ids, pa.Array) else ids):
        left = pa.table({"nodeId": ids, "own": np.arange(len(own))})
        right = pa.table({"nodeId": results["nodeId"], "result": np.arange(len(results))})
        pairs = left.join(right, "nodeId", join_type="left outer" if keep_order else "inner")
        order = ("own", "result") if keep_order else ("result", "own")
        pairs = pairs.sort_by([(name, "ascending") for name in order])
        own, results = own.take(pairs["own"]), results.take(pairs["result"])
    for name in results.column_names:
        if name != "nodeId":
            own = own.append_column(free_name(name, own.column_names), results[name])
    return own
