"""The nearest rows to new points, as a sorted list for each."""

import numpy as np

from densigraph.algorithms.arrays import Floats, Rows
from densigraph.algorithms.kernels.jit import kernel
from densigraph.algorithms.kernels.lanes import LANES, copies, load, store, where
from densigraph.algorithms.points.index import Index, Points, in_frame
from densigraph.algorithms.points.neighbours import POSITION, Neighbours, find_neighbours
from densigraph.algorithms.points.packet import (
    Packet,
    lane_rows,
    load_run,
    own_packet,
    padded,
    rdists,
)
from densigraph.algorithms.workers import Workers


def nearest_rows(
    index: Index, points: Floats, listed: int, workers: Workers
) -> tuple[Rows, Floats]:
    """The `listed` nearest rows to each point, nearest first, and their rdists."""
    queries, query_row = in_frame(index.frame, points, workers)
    near = find_neighbours(index, queries, listed, listed * LANES, workers)
    rows, rdist = np.empty((len(points), listed), np.int32), np.empty((len(points), listed))

    def sort(start: int, stop: int) -> None:
        lists = lane_rows(listed, np.int32), lane_rows(listed)
        _sort(index, own_packet(index), queries, near, *lists, query_row, rows, rdist, start, stop)

    workers.over(len(points), padded((1 << 20) // (listed * (listed + points.shape[1])) + 1), sort)
    return rows, rdist


@kernel
def _sort(
    index: Index,
    packet: Packet,
    queries: Points,
    near: Neighbours,
    best_row: Rows,
    best: Floats,
    query_row: Rows,
    rows: Rows,
    found: Floats,
    start: int,
    stop: int,
) -> None:
    """Insert each point of a packet's list into the sorted list of each lane where it belongs."""
    for first in range(start, stop, LANES):
        count = load_run(index, packet, queries, first)
        for place in range(len(best)):
            store(best, place, copies(np.inf))
        for entry in range(near.span[first // LANES, 0], near.span[first // LANES, 1]):
            other = near.entries[entry, POSITION]
            rdist = carried = rdists(index, packet, other)
            carried_row = copies(index.tree.row[other])
            for place in range(len(best)):
                old, old_row = load(best, place), load(best_row, place)
                here = rdist < old
                store(best, place, where(here, carried, old))
                store(best_row, place, where(here, carried_row, old_row))
                carried, carried_row = where(here, old, carried), where(here, old_row, carried_row)
        for lane in range(count):
            query = query_row[first + lane]
            for place in range(len(best)):
                rows[query, place], found[query, place] = best_row[place, lane], best[place, lane]
