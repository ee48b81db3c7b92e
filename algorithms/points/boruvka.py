"""The minimum spanning tree of points under mutual reachability, by Borůvka's rounds.

In each round a component takes its lightest link. Most are on the neighbour lists, and a
link off a point's list weighs at least its last listed rdist: only points whose bound
is under their component's best link search the tree.
"""

from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats, Rows
from densigraph.algorithms.kernels.jit import kernel
from densigraph.algorithms.kernels.lanes import LANES, gather, greater, load, store, where
from densigraph.algorithms.kernels.union_find import union
from densigraph.algorithms.points.index import Index
from densigraph.algorithms.points.links import Links, search_links, unlabelled_nodes
from densigraph.algorithms.points.neighbours import MOST_LISTED, Neighbours, find_neighbours
from densigraph.algorithms.weights import MinPts
from densigraph.algorithms.workers import Workers

_SLACK = 1.5
"""A search looks this many times as far as it must, which proves more for later rounds."""
_CHUNK = 1 << 15


class TreeEdges(NamedTuple):
    """Between positions, weighed as rdists, in no order."""

    source: Rows
    target: Rows
    weight: Floats


class _Choices(NamedTuple):
    """For each component: the weight and the source of its lightest known link, and its size."""

    weight: Floats
    source: Rows
    size: Rows


def list_length(dimensions: int, min_samples: int) -> int:
    """How many neighbours to list for each point, itself included.

    Places past the core distance save searches, which grow dearer with the dimensions.
    """
    spare = 2 if dimensions <= 3 else 4 if dimensions <= 32 else 8
    return max(min_samples + 1, 4) + spare if min_samples < MOST_LISTED else 4 + 2 * spare


def spanning_tree(index: Index, min_pts: MinPts, workers: Workers) -> tuple[TreeEdges, Floats]:
    """The tree's edges, and each position's core distance as an rdist."""
    size, dimensions = index.points.exact.shape
    listed = min(list_length(dimensions, min_pts.usual_count - 1), size)
    stage = workers.phase("core distances", 0, 0.6)
    near = find_neighbours(index, index.points, listed, stage, min_pts)

    core = near.core
    itself = np.minimum(np.arange(len(core), dtype=np.int32), size - 1)  # spare lanes repeat
    # A link off a point's list is no lighter than the list's end, nor than its core distance.
    proved = np.maximum(near.rdist[:, -1].ravel(), core) if near.rdist.size else core.copy()
    if not core.all():  # of many equal points, the first can search for them all
        proved[(core == 0) & (near.position[:, 0].ravel() < itself)] = np.inf
    links = Links(
        component=itself,
        floor=core,
        target=itself.copy(),
        weight=np.zeros(len(core)),
        proved=proved,
    )
    nodes = unlabelled_nodes(index.tree, core)
    edges = TreeEdges(
        np.empty(size - 1, np.int32), np.empty(size - 1, np.int32), np.empty(size - 1)
    )
    choices = _Choices(np.empty(size), np.empty(size, np.int32), np.ones(size, np.int32))
    queries, parent = np.empty(size + 1, np.int32), np.empty(size, np.int32)

    count = size
    while count > 1:
        done = 1 - np.log(count) / np.log(size)
        stage = workers.phase("spanning tree", 0.6 + 0.4 * done, 0.6 + 0.4 * done)
        stage.over(size, _CHUNK, _consult_lists, near, links)
        _choose(links, choices, size, count)
        # A component may sit out a round. The largest does, and so do those that would
        # have to search while many others need not.
        doubtful = queries[: _doubtful(links, choices, size, count, queries)]
        searching = count < size or len(doubtful) > size // 2
        if searching:
            search_links(index, links, nodes, doubtful, choices.weight, _SLACK, stage)
        _settle(links, choices, doubtful, searching)
        count = _merge(links, choices, parent[:count], edges, size - count)
    return edges, core[:size]


@kernel
def _consult_lists(near: Neighbours, links: Links, start: int, stop: int) -> None:
    """Give each point whose link now ends in its own component the best one on its list."""
    for first in range(start, stop, LANES):
        own, target = load(links.component, first), load(links.target, first)
        weight = load(links.weight, first)
        stale = weight < np.inf
        if stale:
            stale &= own == gather(links.component, target)
        if not stale:
            continue
        listed, listed_rdist = near.position[first // LANES], near.rdist[first // LANES]
        weight, left_out = where(stale, np.inf, weight), len(listed) - len(listed_rdist)
        for place in range(len(listed)):
            other = load(listed, place)
            outside = stale & ~(own == gather(links.component, other))
            if outside:
                link = greater(load(links.floor, first), gather(links.floor, other))
                if place >= left_out:
                    link = greater(link, load(listed_rdist, place - left_out))
                better = outside & (link < weight)
                target, weight = where(better, other, target), where(better, link, weight)
        store(links.target, first, target)
        store(links.weight, first, weight)


@kernel
def _choose(links: Links, choices: _Choices, size: int, count: int) -> None:
    """Give each component the lightest link that any of its points knows."""
    choices.weight[:count] = np.inf
    for position in range(size):
        component = np.uint32(links.component[position])
        if links.weight[position] < choices.weight[component]:
            choices.weight[component], choices.source[component] = links.weight[position], position


@kernel
def _doubtful(links: Links, choices: _Choices, size: int, count: int, queries: Rows) -> int:
    """List the points that may have a lighter link than their component's choice."""
    largest, found = 0, 0
    for component in range(count):
        if choices.size[component] > choices.size[largest]:
            largest = component
    choices.weight[largest], choices.source[largest] = 0.0, -1
    for position in range(size):
        queries[np.uint32(found)] = position
        found += links.proved[position] < choices.weight[np.uint32(links.component[position])]
    return found


@kernel
def _settle(links: Links, choices: _Choices, doubtful: Rows, searched: bool) -> None:
    """Take the links that the search found or, with no search, withdraw the choices in doubt."""
    for position in doubtful:
        component = links.component[position]
        if not searched:
            choices.source[component] = -1
        elif links.weight[position] < choices.weight[component]:
            choices.weight[component], choices.source[component] = links.weight[position], position


@kernel
def _merge(links: Links, choices: _Choices, parent: Rows, edges: TreeEdges, edge: int) -> int:
    """Add the chosen links, number the components anew, and count them.

    Choices can close a cycle only if all in it weigh the same, so any one may be left out.
    """
    for component in range(len(parent)):
        parent[component] = component
    for component in range(len(parent)):
        source = choices.source[component]
        if source >= 0 and union(parent, component, links.component[links.target[source]]):
            edges.source[edge], edges.target[edge] = source, links.target[source]
            edges.weight[edge] = choices.weight[component]
            edge += 1
    count = 0
    for component in range(len(parent)):  # a parent precedes its children, so it has its number
        size = choices.size[component]
        if parent[component] == component:
            parent[component], choices.size[count] = count, size
            count += 1
        else:
            parent[component] = parent[parent[component]]
            choices.size[parent[component]] += size
    for position in range(len(links.component)):
        links.component[position] = parent[np.uint32(links.component[position])]
    return count
