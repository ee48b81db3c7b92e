"""The `condensedTree` procedure."""

import numpy as np
import pyarrow as pa

from densigraph.algorithms.arrays import NOISE, Longs
from densigraph.algorithms.hierarchy.condensed_tree import CondensedTree
from densigraph.algorithms.hierarchy.scores import exits_of, subtree_maxima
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
    node_ids,
    table_of,
    to_arrow,
    with_noise_assigned,
)
from densigraph.app.spaces.measured import measure


class CondensedTreeStats(ClusterStats):
    branch_count: int
    """The branches, whose rows come first: give it as `limit` to leave the nodes out."""


def _compute(config: HdbscanConfig, call: Call) -> Result:
    measured = measure(config, call)
    fit = fit_hierarchy(config, measured, call)
    tree, (labels, sizes, groups) = fit.tree, fit.clusters
    order, size = _top_down(tree), len(labels)
    number, chosen = np.full(len(order) + 1, -1), np.full(len(order), NOISE)
    number[order], chosen[groups] = np.arange(len(order)), np.arange(len(groups))
    parent = number[np.concatenate([tree.parent[order], tree.home])]
    if config.assign_noise:
        labels = with_noise_assigned(measured, labels, call)

    def branches_only(values: pa.Array) -> pa.Array:
        return pa.concat_arrays([values, pa.nulls(size, values.type)])

    makers = {
        "parent": lambda: pa.array(parent, mask=parent < 0),
        "child": lambda: branches_only(to_arrow(np.arange(len(order)))),
        "nodeId": lambda: pa.concat_arrays(
            [pa.nulls(len(order), pa.string()), node_ids(measured, np.arange(size), call)]
        ),
        "lambda": lambda: tree.density(
            np.concatenate([tree.birth[order], exits_of(tree, fit.forest).distance])
        ),
        "size": lambda: np.concatenate([tree.size[order], np.ones(size, np.int32)]),
        "stability": lambda: branches_only(to_arrow(tree.stability[order])),
        "cluster": lambda: np.concatenate([chosen[order], labels]),
    }
    stats = CondensedTreeStats(**cluster_counts(measured, sizes), branch_count=len(order))
    notices = measured.notices + hierarchy_notices(config, measured, fit)
    return Result(table_of(makers, call), stats, notices)


def _top_down(tree: CondensedTree) -> Longs:
    """The branches by birth, then largest first, then by smallest row: parents come first."""
    first = np.full(len(tree.parent) + 1, -np.inf)
    np.maximum.at(first, tree.home, -np.arange(len(tree.home), dtype=np.float64))
    return np.lexsort((-subtree_maxima(tree, first[:-1]), -tree.size, -tree.birth))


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
        Column("size", pa.int64(), "The nodes that it has then."),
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
