"""A run of edges of variable length: all its trails, or a search for the shortest ones."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from densigraph.app.expressions import elements, values
from densigraph.app.expressions.errors import BadValue
from densigraph.app.expressions.rows import Rows, Shared
from densigraph.app.expressions.values import EDGE, Indices, Mask
from densigraph.app.gql.adjacency import adjacency_of
from densigraph.app.gql.expansion import bound
from densigraph.app.gql.patterns import Link
from densigraph.app.gql.run import Batches, Run, integers, without
from densigraph.app.gql.searching import Forest, forests


class Trails(NamedTuple):
    """Trails of one length. A trail is a path that takes no edge twice."""

    owners: Indices
    """The row from which each starts."""
    ends: Indices
    edges: Indices
    """A row of edges for each."""

    def where(self, kept: Mask) -> "Trails":
        return self if kept.all() else Trails(*(array[kept] for array in self))


def trails(run: Run, link: Link, with_edges: bool, rows: Rows) -> Batches:
    """Each row with each trail from its near node."""
    assert link.hops
    yield _with_paths(link, rows, *_none(with_edges))
    _allowed(run, link, rows.slice(0, 0), np.empty(0, np.uint32))  # checks the types
    for found in _walk(run, link, rows, link.hops.most, None):
        if found.edges.shape[1] >= link.hops.least:
            edges = _lists(found.edges) if with_edges else None
            yield _with_paths(link, rows, found.owners, found.ends, edges)


def search(run: Run, link: Link, with_edges: bool, rows: Rows) -> Batches:
    """Each row with the shortest path, or paths, to its far node or else to every node."""
    yield _with_paths(link, rows, *_none(with_edges))
    _allowed(run, link, rows.slice(0, 0), np.empty(0, np.uint32))
    varies_by_row = not link.outer_variables().isdisjoint(rows.columns)
    for part in rows.batches(1) if varies_by_row else [rows]:
        if not part.size:
            continue
        targets = integers(part, link.far) if link.far in part.columns else None
        near = integers(part, link.near)
        if targets is not None and len(np.unique(targets)) < len(np.unique(near)):
            yield from search(run, link.reversed(), with_edges, part)  # with fewer searches
            continue
        for forest, owners, entries in forests(run, link, near, targets, _usable(run, link, part)):
            if link.shortest == "all":
                yield from _all_shortest(run, link, part.take(owners), forest, entries)
            else:
                edges = forest.paths(entries, run.limits) if with_edges else None
                yield _with_paths(link, part, owners, forest.nodes[entries], edges)


def _all_shortest(run: Run, link: Link, rows: Rows, forest: Forest, entries: Indices) -> Batches:
    """Walks back from each end, through the nodes that are near enough to its start."""
    rows = bound(without(rows, link.far), None, {link.far: forest.nodes[entries]})
    lengths, trees, back = forest.depths[entries], forest.trees_of(entries), link.reversed()
    depth_of = forest.depth_finder()

    def is_near_enough(found: Trails) -> Mask:
        remaining = lengths[found.owners] - found.edges.shape[1]
        return np.asarray(depth_of(trees[found.owners], found.ends) <= remaining)

    for found in _walk(run, back, rows, None, is_near_enough):
        whole = found.where(lengths[found.owners] == found.edges.shape[1])
        yield _with_paths(back, rows, whole.owners, whole.ends, _lists(whole.edges))


def _walk(
    run: Run, link: Link, rows: Rows, most: int | None, keep: Callable[[Trails], Mask] | None
) -> Iterator[Trails]:
    """All trails up to a length, a batch at a time. It holds one batch of each length."""
    ends = integers(rows, link.near)
    stack = [iter([Trails(np.arange(rows.size), ends, np.empty((rows.size, 0), np.uint32))])]
    held = [0]
    while stack:
        found = next(stack[-1], None)
        if found is None:
            stack.pop()
            held.pop()
            continue
        found = found.where(keep(found)) if keep else found
        if len(found.owners):
            yield found
            if most is None or found.edges.shape[1] < most:
                stack.append(_longer(run, link, rows, found))
                held.append(held[-1] + found.edges.nbytes + 40 * len(found.owners))
                run.limits.hold(held[-1])


def _longer(run: Run, link: Link, rows: Rows, found: Trails) -> Iterator[Trails]:
    """The trails that are one edge longer than these."""
    adjacency = adjacency_of(run.snapshot, link, found.ends)
    starts, counts = adjacency.spans(found.ends)
    for parents, steps in run.spread(counts, weight=found.edges.shape[1] // 2 + 1):
        places = starts[parents] + steps
        edges, before = adjacency.edges[places], found.edges[parents]
        longer = Trails(
            found.owners[parents], adjacency.far[places], np.column_stack([before, edges])
        )
        kept = (before != edges[:, None]).all(axis=1)
        if link.tests:
            read = rows.only(link.outer_variables()).take(longer.owners)
            kept &= _allowed(run, link, read, edges)
        yield longer.where(kept)


def _allowed(run: Run, link: Link, rows: Rows, edges: Indices) -> Mask:
    """Which of these edges, one for each row, pass the link's tests."""
    rows = rows.defining({link.variable: pa.array(edges, EDGE)})
    allowed = np.ones(rows.size, np.bool_)
    for test in link.tests:
        if test.can_fail:
            allowed[allowed] = run.passes(test, rows.where(allowed))
        else:
            allowed &= run.passes(test, rows)
    return allowed


def _usable(run: Run, link: Link, rows: Rows) -> Mask | None:
    """Which of all the edges pass the link's tests in the first row, or None if it has none."""
    if not link.tests:
        return None
    run.limits.hold(run.snapshot.edge_count)
    usable = np.ones(run.snapshot.edge_count, np.bool_)
    if link.labels:
        usable &= elements.labelled(run.snapshot, EDGE, link.labels, slice(None))
    try:
        for start, stop in run.ranges(len(usable)):
            edges = start + np.flatnonzero(usable[start:stop])
            usable[edges] = _allowed_in_first_row(run, link, rows, edges)
    except BadValue:  # perhaps from an edge that the search cannot reach
        return _usable_within_reach(run, link, rows)
    return usable


def _usable_within_reach(run: Run, link: Link, rows: Rows) -> Mask:
    """Like `_usable`, but it tests only the edges that it meets, going out a hop at a time."""
    assert link.hops
    adjacency = adjacency_of(run.snapshot, link)
    usable = np.zeros(run.snapshot.edge_count, np.bool_)
    is_seen = np.zeros(run.snapshot.node_count, np.bool_)
    frontier, depth = np.unique(integers(rows, link.near)), 0
    while len(frontier) and depth != link.hops.most:
        is_seen[frontier] = True
        starts, counts = adjacency.spans(frontier)
        reached = []
        for owners, steps in run.spread(counts):
            places = starts[owners] + steps
            places = places[_allowed_in_first_row(run, link, rows, adjacency.edges[places])]
            usable[adjacency.edges[places]] = True
            reached.append(adjacency.far[places])
        ends = np.unique(np.concatenate(reached))
        frontier, depth = ends[~is_seen[ends]], depth + 1
    return usable


def _allowed_in_first_row(run: Run, link: Link, rows: Rows, edges: Indices) -> Mask:
    first_row = rows.only(link.outer_variables()).take(np.zeros(len(edges), np.int32))
    return _allowed(run, link, first_row, edges)


def _lists(edges: Indices) -> pa.Array:
    return values.list_array(np.full(len(edges), edges.shape[1]), pa.array(edges.ravel(), EDGE))


def _none(with_edges: bool) -> tuple[Indices, Indices, pa.Array | None]:
    nothing = np.empty(0, np.int32)
    return nothing, nothing, pa.array([], pa.list_(EDGE)) if with_edges else None


def _with_paths(
    link: Link, rows: Rows, owners: Indices, ends: Indices, edges: pa.Array | None
) -> Rows:
    """The rows at `owners`, each with the end of a path and its edges from left to right."""
    if edges is None:
        return bound(rows, owners, {link.far: ends})
    if link.is_reversed:
        backwards = values.list_array(values.lengths_of(edges)[::-1], edges.flatten()[::-1])
        column = Shared(backwards, np.arange(len(edges))[::-1])
    else:
        column = Shared.of(edges, len(edges))
    return bound(rows.take(owners).defining({link.variable: column}), None, {link.far: ends})
