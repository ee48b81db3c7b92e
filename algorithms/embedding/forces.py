"""Places for the nodes of a weighted graph, where edges pull and random nodes push.

The forces are of the kind that LargeVis (Tang and others, 2016) and UMAP (McInnes, Healy and
Melville, 2018) use. Unlike theirs, a round reads only the places of the round before, and each
node writes only its own. So the order of the work and the number of threads cannot matter.
"""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from densigraph.algorithms.arrays import Floats, Longs, Rows
from densigraph.algorithms.embedding.registers import (
    Records,
    length_sq,
    minus,
    new_records,
    numbers_of,
    plus_scaled,
    read,
    write,
)
from densigraph.algorithms.embedding.settings import Embedding
from densigraph.algorithms.kernels.jit import kernel
from densigraph.algorithms.kernels.prefetch import prefetch
from densigraph.algorithms.workers import Workers

Singles = NDArray[np.float32]

_START_ROUNDS = 20
_START_RADIUS = 1.5
_ROUNDS = 100
_MANY_ENTRIES, _ROUNDS_FOR_MANY = 16_000_000, 60
_PUSHERS = 8
"""How many nodes push each node in a round."""
_MOST_PUSHERS = 1 << 13
"""How many are drawn for a round in all: few enough to stay in the processor's cache."""
_CHUNK = 1 << 18
"""About how many pulls and pushes make one chunk of work."""
_AHEAD = 48


class Forces(NamedTuple):
    decay: float
    """An edge of weight w, whose ends are d apart, pulls with w / (1 + decay · d²)."""
    push: float
    """The strength of the pushes on a node, as a share of the weight of its edges."""


class _Springs(NamedTuple):
    """Node x's edges are the entries `start[x]` to `start[x + 1]`."""

    start: Longs
    neighbour: Rows
    weight: Singles


class _Round(NamedTuple):
    step: np.float32
    """The share of the way to its neighbours' weighted mean that a node goes."""
    decay: np.float32
    push: np.float32
    salt: np.uint64


def place_nodes(
    graph: "scipy.sparse.csr_array", forces: Forces, embedding: Embedding, workers: Workers
) -> Floats:
    """A place for each node of a symmetric graph, in time linear in the nodes and edges.

    A node with no edge is at the origin.
    """
    springs = _Springs(
        graph.indptr.astype(np.int64),
        graph.indices.astype(np.int32, copy=False),
        graph.data.astype(np.float32, copy=False),
    )
    places = np.zeros((graph.shape[0], embedding.dimensions))
    if len(linked := np.flatnonzero(np.diff(springs.start))):
        random = np.random.default_rng(embedding.seed)
        stage = workers.phase("placing", 0, 0.25)
        start = _starting_places(springs, linked, embedding.dimensions, random, stage)
        order = _near_ones_together(start)
        springs = _renumbered(springs, linked[order], workers.phase("placing", 0.25, 0.3))
        stage = workers.phase("placing", 0.3, 1)
        places[linked[order]] = _settled(springs, start[order], forces, random, stage)
    return places


def _starting_places(
    springs: _Springs, linked: Longs, dimensions: int, random: np.random.Generator, workers: Workers
) -> Singles:
    """Random places averaged over neighbours, which leaves the graph's broadest divisions.

    Only the `linked` nodes get one. All are equally far from the origin.
    """
    count = len(springs.start) - 1
    places, moved = new_records(count, dimensions), new_records(count, dimensions)
    numbers_of(places)[:, :dimensions] = random.random((count, dimensions), np.float32) - 0.5
    # A step below 1 keeps the two sides of a bipartite graph from only changing places.
    averaging = _Round(np.float32(0.8), np.float32(0), np.float32(0), np.uint64(0))
    spans = _spans(springs)
    for done in range(_START_ROUNDS):
        stage = workers.phase("placing", done / _START_ROUNDS, (done + 1) / _START_ROUNDS)
        stage.map(partial(_move, springs, averaging, places, places, moved), spans)
        places, moved = moved, places
        if done % 10 == 9:
            _orthonormalise(numbers_of(places), linked, np.empty(dimensions))
    start = numbers_of(places)[linked, :dimensions]
    start *= _START_RADIUS / np.sqrt(np.square(start).sum(axis=1, keepdims=True)).clip(1e-20)
    start += 0.01 * random.random(start.shape, np.float32)  # parts places that coincide
    return start


def _settled(
    springs: _Springs, start: Singles, forces: Forces, random: np.random.Generator, workers: Workers
) -> Singles:
    """The places after the rounds of pulling and pushing.

    The push starts weak, so that groups can pass through each other, and the step dies away.
    """
    count, dimensions = start.shape
    places, moved = new_records(count, dimensions), new_records(count, dimensions)
    numbers_of(places)[:, :dimensions] = start
    pushers = new_records(min(_PUSHERS * count, _MOST_PUSHERS), dimensions)
    rounds = _ROUNDS if len(springs.neighbour) <= _MANY_ENTRIES else _ROUNDS_FOR_MANY
    spans = _spans(springs)
    for done in range(rounds):
        share = done / rounds
        now = _Round(
            step=np.float32(min(1, (1 - share) / 0.6)),
            decay=np.float32(forces.decay),
            push=np.float32(forces.push * min(1, 0.25 + 0.75 * share / 0.4)),
            salt=random.integers(2**63, dtype=np.uint64),
        )
        numbers_of(places).take(random.integers(count, size=len(pushers)), 0, numbers_of(pushers))
        stage = workers.phase("placing", share, (done + 1) / rounds)
        stage.map(partial(_move, springs, now, places, pushers, moved), spans)
        places, moved = moved, places
    return numbers_of(places)[:, :dimensions]


def _spans(springs: _Springs) -> list[tuple[int, int]]:
    """Ranges of nodes that cover the graph, each with about `_CHUNK` pulls and pushes."""
    work = springs.start + _PUSHERS * np.arange(len(springs.start))
    cuts = np.searchsorted(work, np.arange(0, work[-1], _CHUNK))
    return list(pairwise(np.unique(np.append(cuts, len(work) - 1)).tolist()))


def _near_ones_together(places: Singles) -> Longs:
    """An order of the nodes by cells of space, so that a round finds neighbours in the cache."""
    first_columns = places[:, :8]
    sides = np.packbits(first_columns > 0, axis=1)[:, 0]
    rings = np.packbits(np.abs(first_columns) > _START_RADIUS / 4, axis=1)[:, 0]
    return np.lexsort((rings, sides))


def _renumbered(springs: _Springs, order: Longs, workers: Workers) -> _Springs:
    """The graph in which node x is the old node `order[x]`."""
    number = np.empty(len(springs.start) - 1, np.int32)
    number[order] = np.arange(len(order))
    start = np.append(0, np.diff(springs.start)[order].cumsum())
    copy = _Springs(start, np.empty_like(springs.neighbour), np.empty_like(springs.weight))
    workers.map(partial(_copy_edges, springs, order, number, copy), _spans(copy))
    return copy


@kernel
def _copy_edges(
    springs: _Springs, order: Longs, number: Rows, copy: _Springs, span: tuple[int, int]
) -> None:
    for node in range(span[0], span[1]):
        shift = springs.start[order[node]] - copy.start[node]
        for entry in range(copy.start[node], copy.start[node + 1]):
            copy.neighbour[entry] = number[springs.neighbour[entry + shift]]
            copy.weight[entry] = springs.weight[entry + shift]


@kernel
def _orthonormalise(places: Singles, linked: Longs, products: Floats) -> None:
    """Centre the columns and make them orthonormal over the `linked` rows, by Gram and Schmidt.

    Otherwise averaging would turn every column into the same, broadest division.
    """
    width = len(products)
    products[:] = 0
    for node in linked:
        for column in range(width):
            products[column] += places[node, column]
    for node in linked:
        for column in range(width):
            places[node, column] -= products[column] / len(linked)
    for column in range(width):
        products[:] = 0
        for node in linked:
            for later in range(column, width):
                products[later] += np.float64(places[node, column]) * places[node, later]
        scale = 1 / np.sqrt(products[column] + 1e-12)
        for node in linked:
            places[node, column] *= scale
            for later in range(column + 1, width):
                places[node, later] -= products[later] * scale * places[node, column]


@kernel
def _move(
    springs: _Springs,
    now: _Round,
    places: Records,
    pushers: Records,
    moved: Records,
    span: tuple[int, int],
) -> None:
    """One round for some nodes. A move is divided by the sum of the pulls, so hubs are steady."""
    one, softening, final_entry = np.float32(1), np.float32(0.1), len(springs.neighbour) - 1
    for node in range(span[0], span[1]):
        place = read(places, node)
        force, pulls, degree = minus(place, place), np.float32(1e-30), np.float32(0)
        for entry in range(np.uint64(springs.start[node]), np.uint64(springs.start[node + 1])):
            prefetch(places, springs.neighbour[np.uint64(min(entry + _AHEAD, final_entry))])
            offset = minus(read(places, springs.neighbour[entry]), place)
            pull = springs.weight[entry] / (one + now.decay * length_sq(offset))
            force = plus_scaled(force, pull, offset)
            pulls += pull
            degree += springs.weight[entry]
        if now.push > 0:
            mixed = (np.uint64(node) ^ now.salt) * np.uint64(0x9E3779B97F4A7C15)
            drawn = (mixed >> np.uint64(32)) * np.uint64(len(pushers) - _PUSHERS + 1)
            start, each = np.int64(drawn >> np.uint64(32)), now.push * degree
            for pusher in range(_PUSHERS):
                offset = minus(place, read(pushers, start + pusher))
                dist_sq = length_sq(offset)
                spread = np.float32(_PUSHERS) * (one + dist_sq) * (softening + dist_sq)
                force = plus_scaled(force, each / spread, offset)
        write(moved, node, plus_scaled(place, now.step / pulls, force))
