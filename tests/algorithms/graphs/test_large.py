"""What shows only at size: batches, chunks, hubs, memory and cancelling."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from benchmarks.graphs import accounts_via_devices, hubs, path, places_via_roads, roads
from densigraph.algorithms.errors import Cancelled
from densigraph.algorithms.graphs.adjacency import build_adjacency
from densigraph.algorithms.graphs.memory import peak_bytes
from densigraph.algorithms.graphs.space import GraphSpace
from densigraph.algorithms.graphs.structural import structural_space
from densigraph.algorithms.workers import Workers
from tests import definitions

SHAPES = [hubs, roads, accounts_via_devices, places_via_roads]
LEAVES = 300_000


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("distance", ["hops", "weights"])
def test_against_all_pairs(shape, distance):
    graph = shape(6000 if shape is places_via_roads else 700)
    _, single = np.unique(np.sort([graph.source, graph.target], axis=0), axis=1, return_index=True)
    source, target = graph.source[single], graph.target[single]
    length = np.ceil(graph.length[single] * 50) if distance == "weights" else None
    values = np.ones(len(single)) if length is None else length
    matrix = csr_array((values, (source, target)), (graph.node_count,) * 2)
    dist = dijkstra(matrix, directed=False, indices=range(graph.size))[:, : graph.size]
    space = GraphSpace(graph.node_count, source, target, length, size=graph.size)
    for min_samples in (1, 7, 60):
        forest = space.forest(min_samples, Workers())
        reach = definitions.mutual_reachability(dist, min_samples)
        assert np.array_equal(forest.weight, definitions.spanning_forest_weights(reach))
        assert np.array_equal(forest.weight, reach[forest.source, forest.target])
        eps = np.median(forest.weight)
        found = space.dbscan(eps, min_samples + 1, Workers())
        assert definitions.same_partition(
            found.group, definitions.dbscan(dist, eps, min_samples + 1)[0]
        )


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("distance", ["hops", "weights", "structure"])
def test_threads_edge_order_loops_and_repeats_change_nothing(shape, distance):
    graph = shape(40_000)
    other = graph._replace(
        source=np.concatenate([graph.target[::-1], graph.source[:999], graph.source[:9]]),
        target=np.concatenate([graph.source[::-1], graph.target[:999], graph.source[:9]]),
        length=np.concatenate([graph.length[::-1], graph.length[:999] + 1e6, np.zeros(9)]),
    )

    def answers(graph, workers):
        space = graph.space(distance, workers)
        forest = space.forest(8, workers)
        return *forest[:4], *space.dbscan(np.median(forest.weight), 9, workers)

    with ThreadPoolExecutor(2) as pool:
        threaded = answers(other, Workers(pool, 2))
    for one, two in zip(answers(graph, Workers()), threaded, strict=True):
        assert np.array_equal(one, two)


@pytest.mark.parametrize("via", [False, True])
@pytest.mark.parametrize("structural", [False, True])
def test_a_star_is_one_cluster(via, structural):
    """Quadratic work here would take hours."""
    edges = LEAVES + 1, np.arange(LEAVES, dtype=np.int32), np.full(LEAVES, LEAVES, np.int32)
    size = LEAVES + 1 - via
    if structural:
        space = structural_space(*edges, Workers(), size=size)
    else:
        space = GraphSpace(*edges, size=size)
    spoke = 1 - 2 / np.sqrt(2 * (LEAVES + 1)) if structural else 1
    np.testing.assert_allclose(space.forest(5, Workers()).weight, np.full(size - 1, 2 * spoke))
    assert (space.dbscan(2.0, 5, Workers()).group == 0).all()


def test_a_via_hub_with_dead_ends_is_not_searched_from_every_node():
    """Half of the leaves are via nodes too, and they are the nearer ones."""
    size = LEAVES // 2
    leaves, hub = np.arange(LEAVES, dtype=np.int32), np.full(LEAVES, LEAVES, np.int32)
    space = GraphSpace(LEAVES + 1, leaves, hub, np.where(leaves < size, 5.0, 1.0), size=size)
    assert np.array_equal(space.forest(5, Workers()).weight, np.full(size - 1, 10))


def test_a_hub_that_keeps_coming_nearer_is_expanded_once():
    """Each step along a path finds a shorter spoke to a hub, which has many leaves as well."""
    steps, hub = LEAVES // 2, LEAVES
    rows = np.arange(LEAVES, dtype=np.int32)
    source = np.append(rows, rows[: steps - 1])
    target = np.append(np.full(LEAVES, hub), rows[1:steps])
    spokes = np.where(rows < steps, 4 * steps - 2 * rows, 1)
    edges = LEAVES + 1, source, target, np.append(spokes, np.ones(steps - 1))
    assert GraphSpace(*edges).distances(rows[:1], Workers())[0, hub] == 3 * steps + 1
    weight = GraphSpace(*edges, size=2).forest(1, Workers()).weight
    assert weight.tolist() == [1]


@pytest.mark.parametrize("shape", [hubs, path, accounts_via_devices, places_via_roads])
@pytest.mark.parametrize("distance", ["hops", "weights", "structure"])
@pytest.mark.parametrize("forest", [True, False])
def test_peak_bytes_is_an_upper_bound_within_twice(shape, distance, forest):
    def ask(graph):
        space = graph.space(distance, Workers())
        return space.forest(10, Workers()) if forest else space.dbscan(2.0, 11, Workers())

    graph = shape(100_000)
    ask(shape(100))  # loads the kernels
    tracemalloc.start()
    ask(graph)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    sizes, via = (graph.node_count, len(graph.source), 10), graph.size < graph.node_count
    estimate = peak_bytes(*sizes, distance != "hops", via=via, forest=forest)
    assert peak <= estimate
    if shape is not places_via_roads:  # the counts alone do not tell that its chains contract
        assert estimate <= 2 * peak


@pytest.mark.parametrize("node_count", [30, 700, 20_000], ids=["most", "some", "few"])
@pytest.mark.parametrize("weighted", [False, True])
def test_nbytes_is_what_a_graph_with_repeated_edges_holds(node_count, weighted):
    rng = np.random.default_rng(0)
    source, target = rng.integers(0, node_count, (2, 200_000))
    length = rng.random(len(source)) if weighted else None
    graph, _ = GraphSpace(node_count, source, target, length).in_steps(Workers())
    tracemalloc.start()
    space = GraphSpace(node_count, source, target, length)
    space.in_steps(Workers())
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert space.nbytes == pytest.approx(held, abs=50_000)
    assert space.nbytes <= 2 * (graph.start.nbytes + graph.neighbour.nbytes + graph.length.nbytes)


@pytest.mark.parametrize("step", [1, 2.0**-52], ids=["ties", "last bits"])
def test_a_hub_lists_its_neighbours_by_length_and_then_by_row(step):
    rng = np.random.default_rng(0)
    leaves, hub = rng.permutation(LEAVES), np.full(LEAVES, LEAVES)
    length = 1 + rng.integers(0, 999, LEAVES) * step
    graph = build_adjacency(LEAVES + 1, leaves, hub, length, Workers())
    order = np.lexsort([leaves, length])
    assert np.array_equal(graph.neighbour[LEAVES:], leaves[order])
    assert np.array_equal(graph.length[LEAVES:], length[order])


def test_a_run_can_be_cancelled_in_every_phase_and_the_space_used_again():
    graph = places_via_roads(5000)
    expected = graph.space("weights", Workers()).forest(5, Workers()).weight
    for last in ("indexing edges", "core distances", "spanning forest"):
        stop = Workers().stop
        workers = Workers(
            stop=stop, on_progress=lambda name, _, s=stop, p=last: name == p and s.set()
        )
        space = graph.space("weights", workers)
        with pytest.raises(Cancelled):
            space.forest(5, workers)
        assert np.array_equal(space.forest(5, Workers()).weight, expected)
