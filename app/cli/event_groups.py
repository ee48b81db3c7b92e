"""`--partition-by` for a table of events, whose other columns lie on the edges."""

from collections.abc import Iterable

import numpy as np
import pyarrow.compute as pc

from densigraph.app.schema.errors import Refusal
from densigraph.app.spaces.names import node_name
from densigraph.graph_store.files import names
from densigraph.graph_store.transaction import Transaction


def copy_to_first_entity(transaction: Transaction, columns: Iterable[str]) -> None:
    """Give each event's first entity its value in these columns, in which its events must agree."""
    graph = transaction.snapshot
    for column in columns:
        name = names.find(column, list(graph.edge_types))
        if name is None or name in graph.node_types:
            continue
        values = graph.edge_property(name)
        owners, values = graph.edge_ends[0][np.asarray(values.is_valid())], values.drop_null()
        rows, first, place = np.unique(owners, return_index=True, return_inverse=True)
        firsts = values.take(first[place])
        if (at := pc.index(pc.not_equal(values, firsts), True).as_py()) >= 0:
            raise Refusal(
                f"--partition-by: {node_name(graph, owners[at])} has events with both "
                f"{firsts[at].as_py()!r:.100} and {values[at].as_py()!r:.100} in {name!r}, and can "
                "be in only one group. To cluster the events of one value, use --edge-where."
            )
        transaction.set_node_properties(rows, {name: values.take(first)})
