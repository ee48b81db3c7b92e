"""One edge of a pattern: from a node to its edges, or from edges to their nodes."""

import numpy as np
import pyarrow as pa

from densigraph.app.expressions import values
from densigraph.app.expressions.rows import Rows
from densigraph.app.expressions.values import EDGE, NODE, Indices
from densigraph.app.gql.adjacency import adjacency_of
from densigraph.app.gql.patterns import Link
from densigraph.app.gql.run import Batches, Run, integers
from densigraph.app.gql.starts import equal_pairs


def expand(run: Run, link: Link, rows: Rows) -> Batches:
    """Each row with each edge at its near node, and with the node at the other end."""
    if link.variable in rows.columns or not rows.size:
        yield from from_edges(run, link, rows)
        return
    near = integers(rows, link.near)
    adjacency = adjacency_of(run.snapshot, link.direction, near)
    starts, counts = adjacency.spans(near)
    if link.far in rows.columns and counts.sum() > 8 * (rows.size + run.most_batch_rows):
        distinct = np.unique(near)
        if 2 * adjacency.spans(distinct)[1].sum() < counts.sum():
            yield from _between(run, link, rows, distinct)
            return
    for owners, steps in run.spread(counts):
        places = starts[owners] + steps
        found = {link.variable: adjacency.edges[places], link.far: adjacency.far[places]}
        yield bound(rows, owners, found)


def _between(run: Run, link: Link, rows: Rows, distinct: Indices) -> Batches:
    """The edges between two given nodes, by a join, so that a hub's edges are read only once."""
    adjacency = adjacency_of(run.snapshot, link.direction, distinct)
    starts, counts = adjacency.spans(distinct)
    run.limits.hold(48 * int(counts.sum()))
    places = values.spans(starts, counts)
    held = np.repeat(distinct, counts).astype(np.int64) << 32 | adjacency.far[places]
    sought = integers(rows, link.near).astype(np.int64) << 32 | integers(rows, link.far)
    for owners, found in equal_pairs(run, sought, held):
        yield bound(rows, owners, {link.variable: adjacency.edges[places[found]]})


def from_edges(run: Run, link: Link, rows: Rows) -> Batches:
    """Each row with the ends of its edge or, if it has none, with every edge and its ends."""
    near, far = run.snapshot.edge_ends[:: -1 if link.direction == "left" else 1]
    if link.variable in rows.columns:
        edges = integers(rows, link.variable)
        ways = np.arange(2 * rows.size)  # an odd way goes backwards; a loop goes forwards only
        goes_back = (near[edges] != far[edges]) & (link.direction == "any")
        ways = ways[(ways % 2 == 0) | np.repeat(goes_back, 2)]
        ends = np.column_stack([near[edges], far[edges]]).ravel()
        yield _with_ends(link, rows.take(ways // 2), edges[ways // 2], ends[ways], ends[ways ^ 1])
    elif rows.size == 1:
        for start, stop in run.ranges(len(near)):
            batch, span = rows.take(np.zeros(stop - start, np.int32)), slice(start, stop)
            every = np.arange(start, stop, dtype=np.uint32)
            yield _with_ends(link, batch, every, near[span], far[span])
    else:
        for owners, at in run.spread(np.full(rows.size, len(near))):
            yield _with_ends(link, rows.take(owners), at.astype(np.uint32), near[at], far[at])


def _with_ends(link: Link, rows: Rows, edges: Indices, near: Indices, far: Indices) -> Rows:
    if link.near == link.far:
        loops = near == far
        rows, edges, near, far = rows.where(loops), edges[loops], near[loops], far[loops]
    return bound(rows, None, {link.near: near, link.variable: edges, link.far: far})


def bound(rows: Rows, owners: Indices | None, found: dict[str, Indices]) -> Rows:
    """The rows at `owners` with these nodes and edges. One that a row has must be the same."""
    for name in found.keys() & rows.columns.keys():
        held = integers(rows, name)
        same = np.flatnonzero((held if owners is None else held[owners]) == found[name])
        owners = same if owners is None else owners[same]
        found = {name: elements[same] for name, elements in found.items()}
    columns = {
        name: pa.array(elements, EDGE if elements.dtype == np.uint32 else NODE)
        for name, elements in found.items()
    }
    return (rows if owners is None else rows.take(owners)).defining(columns)
