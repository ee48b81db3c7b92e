"""The clusters of the groups that `contraction.py` attached, once the tree's shape is known."""

from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats, Longs, Rows
from densigraph.algorithms.hierarchy.contraction import Block, ends_of
from densigraph.algorithms.hierarchy.growth import Groups, head_of
from densigraph.algorithms.kernels.jit import kernel
from densigraph.algorithms.kernels.prefetch import AHEAD, prefetch
from densigraph.algorithms.workers import Workers


class Branches(NamedTuple):
    """The shape of the tree: see `CondensedTree`."""

    parent: Rows
    birth: Floats
    death: Floats
    floor: float
    begun_as: Longs
    """For each cluster, its number in the serial pass."""
    number: Rows
    """For each of those, the cluster that it is or proved to be part of."""


class _Runs(NamedTuple):
    """For each run of groups that one anchor brings to one cluster, what they add to it."""

    cluster: Rows
    size: Floats
    density: Floats
    """λ of the last group."""
    stability: Floats
    """Down to that λ. Summed by spans of λ, as in the serial pass, ties add no rounding."""


def attach(
    blocks: list[Block], branches: Branches, groups: Groups, workers: Workers
) -> tuple[Floats, Floats]:
    """Put the attached groups in their clusters. Return the size and stability that each gains."""
    count = len(branches.parent)
    at_birth = 1 / np.maximum(branches.birth, branches.floor)
    jump = np.empty(count, np.int32)
    _fill_jumps(branches.parent, np.zeros(count, np.int32), jump)

    def attach_block(block: Block) -> tuple[Rows, Floats, Floats]:
        room = len(block.attached.rank)
        runs = _Runs(np.empty(room, np.int32), np.empty(room), np.empty(room), np.empty(room))
        run_of = np.full(len(block.size), -1, np.int32)
        used = _attach(block, branches, jump, groups, run_of, runs)
        cluster, size, density, stability = _Runs._make(column[:used].copy() for column in runs)
        return cluster, size, stability + size * (density - at_birth[cluster])

    own, stability = np.zeros(count), np.zeros(count)
    for cluster, size, gain in workers.map(attach_block, blocks):
        np.add.at(own, cluster, size)
        np.add.at(stability, cluster, gain)
    below = np.zeros(count + 1)  # the roots write to the extra entry
    _add_up(branches.parent, own, below)
    span = 1 / np.maximum(branches.death, branches.floor) - at_birth
    return own + below[:-1], stability + below[:-1] * span


@kernel
def _attach(
    block: Block, branches: Branches, jump: Rows, groups: Groups, run_of: Rows, runs: _Runs
) -> int:
    """Follow each anchor up the tree as its groups come, and count the runs.

    A climb ends at a root at the latest, as its birth is infinite and no edge's weight is. Threads
    write only the links of attached heads, and no anchor's way to its own head passes one.
    """
    edges, birth, count = block.attached, branches.birth, 0
    link, exit_edge = groups.link[block.start :], groups.exit_edge[block.start :]
    for edge in range(len(edges.rank)):
        coming = ends_of(edges, min(edge + AHEAD, len(edges.rank) - 1))[0]
        prefetch(block.size, coming)
        prefetch(link, coming)
        prefetch(exit_edge, coming)
        (head, anchor), distance = ends_of(edges, edge), edges.weight[edge]
        run, density = run_of[anchor], 1 / max(distance, branches.floor)
        if run < 0 or birth[runs.cluster[run]] <= distance:
            if run < 0:
                top = head_of(groups.link, block.start + np.int64(anchor))  # type: ignore[arg-type]
                cluster = branches.number[-groups.link[top] - groups.joined]
            else:
                cluster = runs.cluster[run]
            while birth[cluster] <= distance:
                is_short = birth[jump[cluster]] <= distance
                cluster = jump[cluster] if is_short else branches.parent[cluster]
            run = run_of[anchor] = count
            runs.cluster[run], runs.density[run] = cluster, density
            runs.size[run] = runs.stability[run] = 0
            count += 1
        runs.stability[run] += runs.size[run] * (runs.density[run] - density)
        runs.size[run] += block.size[head]
        runs.density[run] = density
        link[head] = -(groups.joined + branches.begun_as[runs.cluster[run]])
        exit_edge[head] = edges.rank[edge]
    return count


@kernel
def _fill_jumps(parent: Rows, depth: Rows, jump: Rows) -> None:
    """An ancestor of each cluster, in the skew-binary pattern that makes any climb O(log n)."""
    for cluster in range(len(parent) - 1, -1, -1):
        above = parent[cluster]
        if above < 0:
            jump[cluster] = cluster
        else:
            far, depth[cluster] = jump[above], depth[above] + 1
            is_even = depth[above] - depth[far] == depth[far] - depth[jump[far]]
            jump[cluster] = jump[far] if is_even else above


@kernel
def _add_up(parent: Rows, own: Floats, below: Floats) -> None:
    """For each cluster, the sum of `own` over the clusters beneath it."""
    for cluster in range(len(parent)):
        below[parent[cluster]] += below[cluster] + own[cluster]
