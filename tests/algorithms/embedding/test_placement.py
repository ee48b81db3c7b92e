"""A placement is repeatable, keeps planted groups together, and has room for new rows."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import networkx as nx
import numpy as np
import pytest
from scipy.spatial import KDTree

from densigraph.algorithms.embedding.graphs import embed_graph, place_new_nodes
from densigraph.algorithms.embedding.placement import PlacedSpace, placement_bytes
from densigraph.algorithms.embedding.settings import Embedding
from densigraph.algorithms.embedding.vectors import (
    embed_vectors,
    embedding_bytes,
    place_new_vectors,
)
from densigraph.algorithms.errors import Cancelled, InvalidInput
from densigraph.algorithms.workers import Workers


def topics(size, count=5, dimensions=32, seed=0):
    random = np.random.default_rng(seed)
    centres, topic = random.normal(size=(count, dimensions)), np.arange(size) % count
    return centres[topic] + 0.4 * random.normal(size=(size, dimensions)), topic


def ends(graph):
    return np.ascontiguousarray(np.array(graph.edges, np.int32).reshape(-1, 2).T)


def place_graph(graph, strength=None, **options):
    return embed_graph(len(graph), *ends(graph), strength, Embedding(), Workers(), **options)


def nearest_other(places):
    return KDTree(places).query(places, 2)[1][:, 1]


@pytest.fixture(scope="module")
def threads():
    with ThreadPoolExecutor(3) as pool:
        yield Workers(pool, 3)


@pytest.mark.parametrize("size", [400, 12_000])
def test_vectors_get_the_same_places_in_any_order_on_any_threads(size, threads):
    vectors = np.round(topics(size, dimensions=8)[0] * 2)  # with ties and copies
    order = np.random.default_rng(1).permutation(size)
    one = embed_vectors(vectors, "euclidean", Embedding(), Workers())
    other = embed_vectors(vectors[order], "euclidean", Embedding(), threads)
    np.testing.assert_array_equal(other.placement.places, one.placement.places[order])
    np.testing.assert_array_equal(other.glosh(), one.glosh()[order])


def test_a_graph_gets_the_same_places_for_any_order_of_edges_on_any_threads(threads):
    random = np.random.default_rng(0)
    source, target = random.integers(0, 20_000, (2, 100_000), np.int32)
    strength, order = random.random(100_000), random.permutation(100_000)
    one = embed_graph(20_000, source, target, strength, Embedding(), Workers())
    # Reversed, and with a weaker repeat of every edge.
    again = np.r_[target[order], source], np.r_[source[order], target]
    other = embed_graph(20_000, *again, np.r_[strength[order], strength / 2], Embedding(), threads)
    np.testing.assert_array_equal(one.places, other.places)


def test_the_seed_changes_the_places():
    vectors = topics(100)[0]
    one, other = (embed_vectors(vectors, "cosine", Embedding(seed=s), Workers()) for s in (0, 1))
    assert not np.array_equal(one.placement.places, other.placement.places)


def test_equal_vectors_get_equal_places():
    vectors = topics(200)[0]
    repeated = np.vstack([vectors, vectors[:50]])
    places = embed_vectors(repeated, "cosine", Embedding(), Workers()).placement.places
    np.testing.assert_array_equal(places[200:], places[:50])


@pytest.mark.parametrize("dimensions", [1, 2, 8, 11])
@pytest.mark.parametrize("metric", ["cosine", "euclidean", "manhattan"])
def test_planted_topics_stay_together(metric, dimensions):
    vectors, topic = topics(300, 3)
    places = embed_vectors(vectors, metric, Embedding(dimensions=dimensions), Workers())[0].places
    assert places.shape == (300, dimensions)
    assert (topic[nearest_other(places)] == topic).mean() > 0.97


@pytest.mark.parametrize("size", [0, 1, 2, 3, 7])
def test_very_few_vectors_or_nodes_get_finite_places(size):
    vectors = np.random.default_rng(0).normal(size=(size, 6))
    fitted = embed_vectors(vectors, "cosine", Embedding(), Workers())
    for placement in (fitted.placement, place_graph(nx.path_graph(size))):
        assert placement.places.shape == (size, 8)
        assert np.isfinite(placement.places).all()
    assert np.isfinite(fitted.glosh()).all()


def test_strengths_decide_the_places_in_a_complete_graph():
    graph, group = nx.complete_graph(60), np.arange(60) % 3
    source, target = ends(graph)
    places = place_graph(graph, np.where(group[source] == group[target], 10.0, 1.0)).places
    np.testing.assert_array_equal(group[nearest_other(places)], group)


def test_extreme_strengths_give_finite_places():
    graph = nx.cycle_graph(6)
    assert np.isfinite(place_graph(graph, np.array([0, 1e-320, 1, 1, 1e300, np.inf])).places).all()


def test_components_cannot_reach_each_other():
    graph = nx.disjoint_union_all([nx.complete_graph(size) for size in (8, 9, 3, 1)])
    placement = place_graph(graph)
    space = PlacedSpace(placement.places, placement.apart)
    forest = space.forest(5, Workers())
    assert np.isinf(forest.core_distance).tolist() == [False] * 17 + [True] * 4
    assert (forest.weight == placement.apart).tolist() == [False] * 15 + [True]
    assert space.nearest(np.arange(21) == 0, Workers()).row.tolist() == [0] * 8 + [-1] * 13


def test_new_vectors_land_in_their_topic_and_known_ones_on_themselves():
    vectors, topic = topics(700)
    fitted = embed_vectors(vectors[:600], "cosine", Embedding(), Workers())
    before = fitted.placement.places.copy()
    new = place_new_vectors(fitted, vectors, "cosine", Workers())
    np.testing.assert_array_equal(fitted.placement.places, before)
    np.testing.assert_array_equal(new.places[:600], before)
    np.testing.assert_array_equal(new.glosh[:600], fitted.glosh())
    np.testing.assert_array_equal(topic[KDTree(before).query(new.places)[1]], topic)
    alone = place_new_vectors(fitted, vectors[650:651], "cosine", Workers())
    np.testing.assert_array_equal(alone.places[0], new.places[650])


def test_a_new_node_goes_where_most_of_its_strength_is():
    placement, group = place_graph(nx.ring_of_cliques(3, 10)), np.arange(30) // 10
    new_node, known_node = np.array([[0, 0, 0, 1, 1, 1], [3, 14, 15, 3, 14, 15]], np.int32)
    strength = np.array([1, 1, 1, 9, 1, 1.0])
    places = place_new_nodes(placement, 3, new_node, known_node, strength, Workers())
    distance, row = KDTree(placement.places).query(places)
    assert group[row[:2]].tolist() == [1, 0]
    assert distance[2] > placement.apart


@pytest.mark.parametrize("key", ["neighbours", "dimensions", "seed"])
def test_a_setting_out_of_range_is_named(key):
    with pytest.raises(InvalidInput, match=key):
        embed_vectors(np.eye(4), "cosine", Embedding(**{key: -1}), Workers())


def test_placing_stops_soon_after_it_is_cancelled():
    stop, shares = Event(), []

    def listen(phase, share):
        shares.append(share)
        if share > 0.8:
            stop.set()

    with pytest.raises(Cancelled):
        embed_vectors(topics(300)[0], "cosine", Embedding(), Workers(stop=stop, on_progress=listen))
    assert max(shares) < 0.82


def peak_bytes(work):
    work()
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize("embedding", [Embedding(), Embedding(neighbours=8, dimensions=11)])
def test_the_estimate_covers_the_memory_for_vectors(embedding):
    vectors = topics(6000)[0]
    peak = peak_bytes(lambda: embed_vectors(vectors, "cosine", embedding, Workers()))
    assert peak < embedding_bytes(6000, 32, embedding) < 4 * peak


@pytest.mark.parametrize("edge_count", [10_000, 100_000])
def test_the_estimate_covers_the_memory_for_graphs(edge_count):
    random = np.random.default_rng(0)
    edges = *random.integers(0, 10_000, (2, edge_count), np.int32), random.random(edge_count)
    peak = peak_bytes(lambda: embed_graph(10_000, *edges, Embedding(), Workers()))
    assert peak < placement_bytes(10_000, edge_count, 8) < 3 * peak
