"""Breadth-first searches from many nodes, each of which stops at its targets or its depth."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from densigraph.app.expressions import values
from densigraph.app.expressions.limits import Limits
from densigraph.app.expressions.values import EDGE, Indices, Mask
from densigraph.app.gql import kernels
from densigraph.app.gql.adjacency import adjacency_of
from densigraph.app.gql.patterns import Link
from densigraph.app.gql.run import Run

_ENTRY_BYTES = 20


class Forest(NamedTuple):
    """The trees of some searches, one after another. An entry is a node in one tree."""

    nodes: NDArray[np.int32]
    parents: NDArray[np.int32]
    edges: NDArray[np.uint32]
    """The edge from each entry's parent."""
    depths: NDArray[np.int32]
    roots: Indices
    """The first entry of each tree, and last the number of entries."""

    def trees_of(self, entries: Indices) -> Indices:
        return self.roots.searchsorted(entries, "right") - 1

    def paths(self, entries: Indices, limits: Limits) -> pa.Array:
        """The edges from its root to each entry."""
        lengths = self.depths[entries]
        limits.hold(16 * int(lengths.sum()))
        edges = np.empty(lengths.sum(), np.uint32)
        kernels.trace(self.parents, self.edges, self.depths, entries.astype(np.int64), edges)
        return values.list_array(lengths, pa.array(edges, EDGE))

    def depth_finder(self) -> Callable[[Indices, Indices], Indices]:
        """A function from trees and nodes to the least depth of each node in its tree."""
        count = self.roots[-1]
        keys = self.trees_of(np.arange(count)) << 32 | self.nodes[:count]
        keys, first = np.unique(keys, return_index=True)

        def depth_of(trees: Indices, nodes: Indices) -> Indices:
            wanted = trees << 32 | nodes
            at = keys.searchsorted(wanted).clip(max=len(keys) - 1)
            return np.where(keys[at] == wanted, self.depths[first[at]], np.iinfo(np.int32).max)

        return depth_of


def forests(
    run: Run, link: Link, sources: Indices, targets: Indices | None, usable: Mask | None
) -> Iterator[tuple[Forest, Indices, Indices]]:
    """Batches of paths, each as a forest, the paths' rows and the entries at which they end.

    There is one search for each distinct source. A forest is good until the next is asked for.
    """
    assert link.hops
    node_count, adjacency = run.snapshot.node_count, adjacency_of(run.snapshot, link)
    order = np.argsort(sources, kind="stable")
    distinct, firsts = np.unique(sources[order], return_index=True)
    distinct, firsts = distinct.astype(np.int32), np.append(firsts, len(order))
    wanted = np.empty(0, np.int32) if targets is None else targets[order].astype(np.int32)

    room = min(2 * node_count + 2 + run.most_batch_rows, run.limits.bytes // _ENTRY_BYTES)
    nodes, parents, depths, branches = (np.empty(room, np.int32) for _ in range(4))
    edges, found = np.empty(room, np.uint32), np.empty(len(wanted), np.int64)
    entry_of, marks = np.zeros(node_count, np.int32), np.zeros(node_count, np.uint8)
    roots, reached = np.empty(len(distinct) + 1, np.int64), np.empty(len(distinct), np.int64)
    most = 2**31 - 1 if link.hops.most is None else link.hops.most
    done = 0
    while done < len(distinct):
        run.limits.checkpoint()
        count = kernels.search(
            (
                *adjacency,
                np.empty(0, np.bool_) if usable is None else usable,
            ),
            (distinct[done:], firsts[done:], wanted),
            (link.hops.least, most, link.direction == "any", min(run.most_batch_rows, room // 2)),
            (nodes, parents, edges, depths, branches, entry_of, marks),
            (roots, reached, found),
        )
        if count < 0:
            raise run.limits.exceeded()
        forest = Forest(nodes, parents, edges, depths, roots[: count + 1])
        rows = np.arange(firsts[done], firsts[done + count])
        if targets is not None:
            rows = rows[found[rows] >= 0]
            yield forest, order[rows], found[rows]
        else:
            trees = np.repeat(np.arange(count), np.diff(firsts[done : done + count + 1]))
            for owners, entries in _ends(run, forest, reached[trees], trees, link.hops.least):
                yield forest, order[rows[owners]], entries
        done += count


def _ends(
    run: Run, forest: Forest, reached: Indices, trees: Indices, least: int
) -> Iterator[tuple[Indices, Indices]]:
    """Each row with each entry that its tree reached.

    If a path needs an edge, the last entry, of a cycle, stands in for the root, if there is one.
    """
    roots, lasts = forest.roots[trees], forest.roots[trees + 1] - 1
    has_cycle = lasts >= roots + reached
    lacks_root = ~has_cycle & (least > 0)
    for owners, steps in run.spread(reached - lacks_root):
        steps = steps + lacks_root[owners]
        is_cycle = (steps == 0) & has_cycle[owners]
        yield owners, np.where(is_cycle, lasts[owners], roots[owners] + steps)
