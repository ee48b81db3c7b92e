"""A force-directed layout with the forces of ForceAtlas2 (Jacomy and others, 2014).

Edges pull as springs, nodes push with the inverse of their distance, and a weak pull to the
centre holds the components together. It starts from pivot MDS (Brandes and Pich, 2006), which
unfolds long graphs. In a large graph the push is a convolution on a grid, so a round is linear.
"""

from collections.abc import Callable

import numpy as np
import scipy
from numpy.typing import NDArray

from densigraph.algorithms.arrays import Floats, Rows
from densigraph.algorithms.layout.components import framed, principal_components
from densigraph.algorithms.workers import Workers

Places = NDArray[np.complex128]
"""Points of the plane as x + iy."""

_EXACT_NODES = 400
_CELLS = 128
_PIVOTS = 16
_ROUNDS = 150
_MOMENTUM = 0.8
_ROOM = 0.7
"""The gap to keep between nodes. Evenly spread ones would be about 3.5 apart."""
_UNCROWDING_ROUNDS = 12


def undirected(node_count: int, source: Rows, target: Rows) -> "scipy.sparse.csr_array":
    """The symmetric matrix of ones, without loops or repeats."""
    kept = source != target
    ends = source[kept], target[kept]
    links = scipy.sparse.csr_array(
        (np.ones(len(ends[0]), np.bool_), ends), (node_count, node_count)
    )
    return links + links.T


def around_hub(links: "scipy.sparse.csr_array", count: int) -> Rows:
    """`count` rows that hang together: those nearest the busiest node, then whole components."""
    hops = scipy.sparse.csgraph.dijkstra(
        links, indices=np.diff(links.indptr).argmax(), unweighted=True
    )
    component = scipy.sparse.csgraph.connected_components(links, directed=False)[1]
    order = np.lexsort((component, -np.bincount(component)[component], hops))
    return np.sort(order[:count]).astype(np.int32)


def force_layout(links: "scipy.sparse.csr_array", workers: Workers) -> Floats:
    """Each row's x and y, wider than tall. The same graph always gets the same places."""
    if links.shape[0] < 2:
        return np.zeros((links.shape[0], 2))
    links = links.astype(np.float64)
    degree = np.diff(links.indptr)
    mass = degree + 1.0
    mass /= mass.mean()
    push = _exact_push if len(mass) <= _EXACT_NODES else _grid_push()
    start, component = _start(links)
    # The more of it lies apart from its largest piece, the more gravity a graph needs.
    apart = 1 - np.bincount(component).max() / len(component)
    gravity = (0.03 * component.any() + 0.3 * apart**2) * mass * degree.mean().clip(1)
    places, velocity = start * np.sqrt(len(mass)), np.zeros(len(mass), np.complex128)
    for done in range(_ROUNDS):
        workers.checkpoint(done / _ROUNDS)
        force = links @ places - (degree + gravity) * places + mass * push(places, mass)
        velocity = _MOMENTUM * velocity + 0.5 * force / (degree + 1 + gravity)
        longest = 0.1 * places.std() * (1 - done / _ROUNDS)
        velocity *= longest / np.maximum(np.abs(velocity), longest)
        places += velocity
    plane = framed(np.column_stack([places.real, places.imag]))
    return plane if push is _exact_push else _uncrowded(plane, workers)


def _uncrowded(places: Floats, workers: Workers) -> Floats:
    """With nodes that lie on each other moved a little apart, as the grid is too coarse to do.

    Accounts with the same devices, for one, are pulled to the very same place.
    """
    room = _ROOM * places.std() / np.sqrt(len(places))
    places = places + np.random.default_rng(0).normal(0, room / 100, places.shape)
    for _ in range(_UNCROWDING_ROUNDS):
        workers.checkpoint(1.0)
        tree = scipy.spatial.KDTree(places)
        distance, nearest = (each[:, 1:] for each in tree.query(places, 5))
        overlap = (room - distance).clip(0) / distance.clip(room / 1000)
        places += 0.4 * (overlap[..., None] * (places[:, None] - places[nearest])).sum(axis=1)
    return places


def _start(links: "scipy.sparse.csr_array") -> tuple[Places, Rows]:
    """Places of spread 1, and each row's component. All but the largest start on a ring."""
    component = scipy.sparse.csgraph.connected_components(links, directed=False)[1]
    main = component == np.bincount(component).argmax()
    inner = links[main][:, main]
    hops = [scipy.sparse.csgraph.dijkstra(inner, indices=0)]
    while len(hops) < _PIVOTS:
        hops.append(scipy.sparse.csgraph.dijkstra(inner, indices=np.min(hops, axis=0).argmax()))
    squares = np.square(hops).T
    flat = principal_components(squares - squares.mean(axis=1, keepdims=True), Workers())[0]
    random = np.random.default_rng(0)
    places = 2.5 * np.exp(2j * np.pi * random.random(component.max() + 1))[component]
    places[main] = flat @ [1, 1j] / (flat.std() or 1.0)
    return places + random.normal(0, 0.01, (len(places), 2)) @ [1, 1j], component


def _kernel(offsets: Places, softening: float) -> Places:
    return offsets / (offsets.real**2 + offsets.imag**2 + softening)


def _exact_push(places: Places, mass: Floats) -> Places:
    return _kernel(places[:, None] - places, 0.01) @ mass


def _grid_push() -> Callable[[Places, Floats], Places]:
    steps = scipy.fft.fftfreq(2 * _CELLS, 1 / (2 * _CELLS))
    spectrum = scipy.fft.fft2(_kernel(steps[:, None] + 1j * steps, 0.25))

    def push(places: Places, mass: Floats) -> Places:
        at = np.stack([places.real - places.real.min(), places.imag - places.imag.min()])
        cell = at.max() / (_CELLS - 1)
        at /= cell
        column, row = np.rint(at).astype(np.int64)
        density = np.bincount(column * _CELLS + row, mass, _CELLS**2).reshape(_CELLS, _CELLS)
        convolved = scipy.fft.ifft2(scipy.fft.fft2(density, spectrum.shape) * spectrum)
        field = convolved[:_CELLS, :_CELLS]
        pushed: Places = scipy.ndimage.map_coordinates(field, at, order=1, mode="nearest") / cell
        return pushed

    return push
