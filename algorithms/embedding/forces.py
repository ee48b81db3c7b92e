"""Places for the nodes of a weighted graph, where edges pull and random nodes push.

The forces are of the kind that LargeVis (Tang and others, 2016) and UMAP (McInnes, Healy and
Melville, 2018) use. Unlike theirs, a round reads only the places of the round before, and each
node writes only its own. So the order of the work and the number of threads cannot matter.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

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

_START_ROUNDS = 20
_START_RADIUS = 1.5
_ROUNDS = 100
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
    weight: NDArray[np.float32]


class _Round(NamedTuple):
    step: np.float32
    """The share of the way to its neighbours' weighted mean that a node goes."""
    decay: np.float32
    push: np.float32
    salt: np.uint64


def place_nodes(
    graph: sparse.csr_array, forces: Forces, embedding: Embedding, workers: Workers
) -> Floats:
    """A place for each node of a symmetric graph, in time linear in the nodes and edges."""
    count, dimensions = graph.shape[0], embedding.dimensions
    linked = np.flatnonzero(np.diff(graph.indptr))
    if not len(linked):
        return np.zeros((count, dimensions))
    springs = _Springs(
        graph.indptr.astype(np.int64),
        graph.indices.astype(np.int32, copy=False),
        graph.data.astype(np.float32, copy=False),
    )
    work = springs.start + _PUSHERS * np.arange(count + 1)
    cuts = np.searchsorted(work, np.arange(0, work[-1], _CHUNK))
    spans = list(pairwise(np.unique(np.append(cuts, count)).tolist()))
    random = np.random.default_rng(embedding.seed)
    places, moved = new_records(count, dimensions), new_records(count, dimensions)
    numbers_of(places)[:, :dimensions] = random.random((count, dimensions), np.float32) - 0.5
    pushers = new_records(min(_PUSHERS * count, _MOST_PUSHERS), dimensions)

    def move(done: int, step: float, decay: float, push: float) -> None:
        nonlocal places, moved
        numbers_of(pushers)[:] = numbers_of(places)[random.choice(linked, len(pushers))]
        salt = random.integers(2**63, dtype=np.uint64)
        now = _Round(np.float32(step), np.float32(decay), np.float32(push), salt)
        share = 1 / (_START_ROUNDS + _ROUNDS)
        stage = workers.phase("placing", done * share, (done + 1) * share)
        stage.map(lambda span: _move(springs, now, places, pushers, moved, *span), spans)
        places, moved = moved, places

    # Averaging random places over neighbours leaves the graph's broadest divisions. A step
    # below 1 keeps the two sides of a bipartite graph from only changing places.
    for done in range(_START_ROUNDS):
        move(done, 0.8, 0.0, 0.0)
        if done % 10 == 9:
            _orthonormalise(numbers_of(places), linked, np.empty(dimensions))
    _spread_on_sphere(numbers_of(places)[:, :dimensions], random)
    # The push starts weak, so that groups can pass through each other, and the step dies away.
    for done in range(_ROUNDS):
        share = done / _ROUNDS
        step, strength = min(1, (1 - share) / 0.6), min(1, 0.25 + 0.75 * share / 0.4)
        move(_START_ROUNDS + done, step, forces.decay, forces.push * strength)
    return numbers_of(places)[:, :dimensions].astype(np.float64)


def _spread_on_sphere(places: NDArray[np.float32], random: np.random.Generator) -> None:
    """Give the places one length. A little noise parts those that coincide."""
    lengths = np.sqrt(np.square(places).sum(axis=1, keepdims=True))
    places *= _START_RADIUS / lengths.clip(1e-20)
    places += 0.01 * random.random(places.shape, np.float32)


@kernel
def _orthonormalise(places: NDArray[np.float32], linked: Longs, products: Floats) -> None:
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
    first: int,
    last: int,
) -> None:
    """One round for some nodes. A move is divided by the sum of the pulls, so hubs are steady."""
    one, softening, final_entry = np.float32(1), np.float32(0.1), len(springs.neighbour) - 1
    for node in range(first, last):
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
