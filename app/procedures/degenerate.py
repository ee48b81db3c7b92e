"""Notices for a result that says little, with its likely cause and what to try."""

from densigraph.algorithms.arrays import Rows
from densigraph.app.schema.models import Notice
from densigraph.app.spaces.config import DistanceConfig
from densigraph.app.spaces.node_space import NodeSpace

_MOST = 0.6
_NEARLY_ALL = 0.9


def noise_notices(nodes: NodeSpace, sizes: Rows, needed: int, advice: str) -> list[Notice]:
    """Why all or most nodes are noise. A cluster needs `needed` nodes."""
    count = len(nodes.rows)
    noise = count - int(sizes.sum())
    if 0 < count < needed:
        message = (
            f"All nodes are noise: these settings need {needed:,} nodes for a cluster, "
            f"and there are {count:,}. {advice}"
        )
        return [Notice(code="tooFewNodes", message=message)]
    explained = any(notice.code == "noEdges" for notice in nodes.notices)
    if not count or noise < _MOST * count or explained:
        return []
    message = f"{noise:,} of {count:,} nodes are noise: little is dense enough. {advice}"
    return [Notice(code="mostlyNoise", message=message)]


def dominance(nodes: NodeSpace, sizes: Rows) -> str | None:
    """A sentence that says so, if one of several clusters has nearly all the nodes."""
    if len(sizes) < 2 or sizes[0] < _NEARLY_ALL * len(nodes.rows):
        return None
    return f"Cluster 0 holds {sizes[0] / len(nodes.rows):.0%} of the nodes, and may hide others."


def one_cluster_notice(config: DistanceConfig, cause: str, advice: str) -> Notice:
    """For a cluster that is no more than everything in reach."""
    if not config.coordinates and config.weight is None and config.metric is None:
        advice = (
            'Hop counts tie too often to part communities: try metric "structural" or a weight. '
            + advice
        )
    return Notice(code="oneCluster", message=f"{cause} {advice}")
