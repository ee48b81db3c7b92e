"""Notices for a result that says little, with its likely cause and what to try."""

import numpy as np

from densigraph.algorithms.arrays import Rows
from densigraph.algorithms.hierarchy.levels import Level
from densigraph.app.schema.models import Notice
from densigraph.app.spaces.config import DistanceConfig
from densigraph.app.spaces.node_space import NodeSpace

_MOST = 0.6
_NEARLY_ALL = 0.9


def noise_notices(nodes: NodeSpace, labels: Rows, needed: int, advice: str) -> list[Notice]:
    """Why all or most nodes are noise. A cluster needs `needed` nodes."""
    count, noise = len(labels), int(np.count_nonzero(labels < 0))
    if count and _total(nodes) < needed:
        message = (
            f"All nodes are noise: these settings need {needed:,} nodes for a cluster, "
            f"and there are {_total(nodes):,.0f}. {advice}"
        )
        return [Notice(code="tooFewNodes", message=message)]
    explained = any(notice.code == "noEdges" for notice in nodes.notices)
    seeks_rings = bool(nodes.data.graph and nodes.data.graph.min_shared)  # which few are in
    if not count or (seeks_rings and noise < count) or noise < _MOST * count or explained:
        return []
    message = f"{noise:,} of {count:,} nodes are noise: little is dense enough. {advice}"
    return [Notice(code="mostlyNoise", message=message)]


def dominance(nodes: NodeSpace, sizes: Rows) -> str | None:
    """A sentence that says so, if one of several clusters has nearly all the nodes."""
    if len(sizes) < 2 or sizes[0] < _NEARLY_ALL * _total(nodes):
        return None
    return f"Cluster 0 holds {sizes[0] / _total(nodes):.0%} of the nodes, and may hide others."


def one_cluster_notice(config: DistanceConfig, cause: str, advice: str) -> Notice:
    """For a cluster that is no more than everything in reach."""
    if config.via and not config.embed:
        remedy = "give maxDegree" if config.min_shared else "try minShared or maxDegree"
        advice = f"Via nodes that many share, such as public addresses, may link them: {remedy}."
    elif not (config.coordinates or config.weight or config.metric or config.embed):
        advice = (
            "Hop counts tie too often to part communities: try the procedure auto, or a weight. "
            + advice
        )
    return Notice(code="oneCluster", message=f"{cause} {advice}")


def no_structure_notices(nodes: NodeSpace, levels: list[Level] | None) -> list[Notice]:
    """For data in which no level is better than chance."""
    if not levels or not len(nodes.rows) or any(level.score > 0 for level in levels):
        return []
    message = "No division of these nodes is clearer than chance would give, so none was made."
    return [Notice(code="noStructure", message=message)]


def _total(nodes: NodeSpace) -> float:
    weights = nodes.data.space.weights
    return len(nodes.rows) if weights is None else float(weights.sum())
