"""A small graph to try things on: 15 users in three loose circles."""

import pyarrow as pa

from densigraph.graph_store.store import Store

NAME = "example"

_EDGES = "AB AC AF AK BC CD DA DE EA FG FJ GH HF IF IH JI KF KN LM LN MK MN ON"


def create_example(store: Store) -> None:
    """Create the graph, unless there is one of its name that has nodes."""
    store.create(NAME)
    sources, targets = zip(*map(tuple, _EDGES.split()), strict=True)
    ids = sorted({*sources, *targets})
    with store.write(NAME) as transaction:
        if not transaction.snapshot.node_count:
            transaction.add_nodes(pa.table({"_id": ids, "_labels": [["user"]] * len(ids)}))
            labels = ["connect"] * len(sources)
            transaction.add_edges(pa.table({"_from": sources, "_to": targets, "_label": labels}))
