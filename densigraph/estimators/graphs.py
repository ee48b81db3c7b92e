"""networkx graphs as data for the algorithms."""

import sys
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from densigraph.algorithms.arrays import Floats, Longs
from densigraph.algorithms.models.auto import is_telling_weight
from densigraph.algorithms.models.dataset import Graph
from densigraph.estimators.distances import Distance

_POINT_DEFAULT = "euclidean"


def is_graph(given: object) -> bool:
    """Whether it is a networkx graph. Whoever has made one has imported networkx."""
    networkx = sys.modules.get("networkx")
    return networkx is not None and isinstance(given, networkx.Graph)


def has_weights(graph: Any, name: str) -> bool:
    """Whether this attribute of the edges is worth using unasked."""
    values = np.array(list(map(itemgetter(2), graph.edges(data=name))))
    return values.dtype.kind in "iuf" and is_telling_weight(values.astype(np.float64))


def graph_of(graph: Any, nodes: list[Any], distance: Distance) -> Graph:
    """The graph's edges, between its `nodes` numbered in that order."""
    metric, weight = distance.metric, distance.weight
    if metric not in (_POINT_DEFAULT, "auto", "structural"):
        raise ValueError(
            f"A graph is measured along its edges, not by {metric!r}. Leave metric out for "
            'hop count or a weight, or give metric="structural".'
        )
    if metric == "structural" and weight is not None:
        raise ValueError("The structural metric sets its own edge lengths. Leave weight out.")
    if not nodes:
        raise ValueError("The graph has no nodes.")
    row_of = dict(zip(nodes, range(len(nodes)), strict=True))
    edges = list(graph.edges(data=weight or False))
    ends = chain.from_iterable(map(itemgetter(0, 1), edges))
    source, target = np.fromiter(map(row_of.__getitem__, ends), np.int32).reshape(-1, 2).T.copy()
    return Graph(
        node_count=len(nodes),
        source=source,
        target=target,
        weight=None if weight is None else _weights(edges, weight),
        is_strength=distance.weight_type == "strength",
        is_structural=metric == "structural",
    )


def edges_of(
    graph: Any, nodes: list[Any], weight: str | None
) -> tuple[Longs, list[Any], Floats | None]:
    """The edges of some nodes: each one's place in `nodes`, its other end, and its weight."""
    edges = list(graph.edges(nodes, data=weight or False))
    if graph.is_directed():
        edges += graph.reverse(copy=False).edges(nodes, data=weight or False)
    place_of = dict(zip(nodes, range(len(nodes)), strict=True))
    places = np.fromiter(map(place_of.__getitem__, map(itemgetter(0), edges)), np.int64)
    weights = None if weight is None else _weights(edges, weight)
    return places, list(map(itemgetter(1), edges)), weights


def _weights(edges: list[Any], name: str) -> Floats:
    try:
        weights = np.array(list(map(itemgetter(2), edges)), np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The edges' {name!r} must be numbers: {error}") from None
    if len(faults := np.flatnonzero(~((weights >= 0) & (weights < np.inf)))):
        source, target, value = edges[faults[0]]
        raise ValueError(
            f"The edge from {source!r} to {target!r} has {value} as its {name!r}. "
            "Give each edge a finite weight of 0 or more."
        )
    return weights
