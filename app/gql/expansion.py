"""One edge of a pattern: from a node to its edges, or from edges to their nodes."""

import numpy as np
import pyarrow as pa

from densigraph.app.expressions import elements, values
from densigraph.app.expressions.rows import Rows
from densigraph.app.expressions.values import EDGE, NODE, Indices, Mask
from densigraph.app.gql.adjacency import adjacency_of
from densigraph.app.gql.patterns import Link
from densigraph.app.gql.run import OUTER_ROW, Batches, Run, integers
from densigraph.app.gql.starts import equal_pairs

_FIRST_EDGES = 16


def expand(run: Run, link: Link, answered: Mask | None, rows: Rows) -> Batches:
    """Each row with each edge at its near node, and with the node at the other end.

    Under EXISTS, `answered` tells the outer rows that need no more matches. Then each row first
    gets a few edges, and only the rows that are still unanswered get more.
    """
    if link.variable in rows.columns or not rows.size:
        yield from from_edges(run, link, rows)
        return
    near = integers(rows, link.near)
    adjacency = adjacency_of(run.snapshot, link, near)
    starts, counts = adjacency.spans(near)
    if link.far in rows.columns and counts.sum() > 8 * (rows.size + run.most_batch_rows):
        distinct = np.unique(near)
        if 2 * adjacency.spans(distinct)[1].sum() < counts.sum():
            yield from _between(run, link, rows, distinct)
            return
    most = _FIRST_EDGES
    while True:
        taken = counts if answered is None else np.minimum(counts, most)
        for owners, steps in run.spread(taken):
            places = starts[owners] + steps
            found = {link.variable: adjacency.edges[places], link.far: adjacency.far[places]}
            yield bound(rows, owners, found)
        if answered is None:
            return
        goes_on = (counts > taken) & ~answered[integers(rows, OUTER_ROW)]
        if not goes_on.any():
            return
        rows, starts, counts = (
            rows.where(goes_on),
            (starts + taken)[goes_on],
            (counts - taken)[goes_on],
        )
        most *= 4


def _between(run: Run, link: Link, rows: Rows, distinct: Indices) -> Batches:
    """The edges between two given nodes, by a join, so that a hub's edges are read only once."""
    adjacency = adjacency_of(run.snapshot, link, distinct)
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
        yield _with_ends(
            run, link, rows.take(ways // 2), edges[ways // 2], ends[ways], ends[ways ^ 1]
        )
    elif rows.size == 1:
        for start, stop in run.ranges(len(near)):
            batch, span = rows.take(np.zeros(stop - start, np.int32)), slice(start, stop)
            every = np.arange(start, stop, dtype=np.uint32)
            yield _with_ends(run, link, batch, every, near[span], far[span])
    else:
        for owners, at in run.spread(np.full(rows.size, len(near))):
            yield _with_ends(run, link, rows.take(owners), at.astype(np.uint32), near[at], far[at])


def _with_ends(
    run: Run, link: Link, rows: Rows, edges: Indices, near: Indices, far: Indices
) -> Rows:
    """The rows, one for each edge, in which the edge fits the link."""
    kept = near == far if link.near == link.far else np.ones(rows.size, np.bool_)
    if link.labels:
        kept &= elements.labelled(run.snapshot, EDGE, link.labels, edges)
    if not kept.all():
        rows, edges, near, far = rows.where(kept), edges[kept], near[kept], far[kept]
    return bound(rows, None, {link.near: near, link.variable: edges, link.far: far})


def bound(rows: Rows, owners: Indices | None, found: dict[str, Indices]) -> Rows:
    """The rows at `owners` with these nodes and edges. One that a row has must be the same."""
    for name in found.keys() & rows.columns.keys():
        held = integers(rows, name)
        same = np.flatnonzero((held if owners is None else held[owners]) == found[name])
        owners = same if owners is None else owners[same]
        found = {name: each[same] for name, each in found.items()}
    columns = {
        name: pa.array(each, EDGE if each.dtype == np.uint32 else NODE)
        for name, each in found.items()
    }
    return (rows if owners is None else rows.take(owners)).defining(columns)
