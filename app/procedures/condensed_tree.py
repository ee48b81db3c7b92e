"""The `condensedTree` procedure."""

import numpy as np
import pyarrow as pa

from densigraph.algorithms.arrays import NOISE
from densigraph.algorithms.hierarchy.listing import list_tree
from densigraph.app.pipeline.record import Call, Column, Procedure, Result
from densigraph.app.procedures.hdbscan import (
    HdbscanConfig,
    fit_hierarchy,
    hierarchy_bytes,
    hierarchy_notices,
)
from densigraph.app.procedures.per_node import (
    ClusterStats,
    cluster_counts,
    final_labels,
    node_ids,
    table_of,
    to_arrow,
)
from densigraph.app.spaces.node_space import node_space_of


class CondensedTreeStats(ClusterStats):
    branch_count: int
    """The branches, whose rows come first: give it as `limit` to leave the nodes out."""


def _compute(config: HdbscanConfig, call: Call) -> Result:
    nodes = node_space_of(config, call)
    fit = fit_hierarchy(config, nodes, call)
    tree, (labels, _, groups) = fit.tree, fit.clusters
    listing, size = list_tree(tree, fit.exits, nodes.data.space.weights), len(labels)
    order, chosen = listing.branches, np.full(len(listing.branches), NOISE)
    chosen[groups] = np.arange(len(groups))
    labels = final_labels(nodes, labels, config.assign_noise, call)

    def branches_only(values: pa.Array) -> pa.Array:
        return pa.concat_arrays([values, pa.nulls(size, values.type)])

    makers = {
        "parent": lambda: pa.array(listing.parent, mask=listing.parent < 0),
        "child": lambda: branches_only(to_arrow(np.arange(len(order)))),
        "nodeId": lambda: pa.concat_arrays(
            [pa.nulls(len(order), pa.string()), node_ids(nodes, np.arange(size), call)]
        ),
        "lambda": lambda: listing.density,
        "size": lambda: listing.size,
        "stability": lambda: branches_only(to_arrow(tree.stability[order])),
        "cluster": lambda: np.concatenate([chosen[order], labels]),
    }
    stats = CondensedTreeStats(**cluster_counts(nodes, fit.labels), branch_count=len(order))
    notices = nodes.notices + hierarchy_notices(config, nodes, fit)
    return Result(table_of(makers, call), stats, notices)


CONDENSED_TREE = Procedure(
    name="condensedTree",
    summary="List HDBSCAN's hierarchy: a row for each branch, then one for each node.",
    config=HdbscanConfig,
    columns=(
        Column(
            "parent",
            pa.int64(),
            "The branch that it leaves; null for a root, or a node in too small a component.",
        ),
        Column("child", pa.int64(), "The branch's number, from 0; null for a node."),
        Column("nodeId", pa.string(), "The node's id; null for a branch."),
        Column("lambda", pa.float64(), "1 / the distance at which it leaves; 0 with no parent."),
        Column(
            "size",
            pa.int64(),
            "The nodes that it has then, or their weight.",
            other_type=pa.float64(),
        ),
        Column("stability", pa.float64(), "The branch's excess of mass; null for a node."),
        Column(
            "cluster",
            pa.int64(),
            "The node's cluster, or the cluster that the branch was chosen as; otherwise -1.",
        ),
    ),
    stats=CondensedTreeStats,
    compute=_compute,
    memory=hierarchy_bytes,
)
