"""Graphs whose answers are known, and lengths that floats handle badly."""

import itertools
import math

import numpy as np
import pytest

from densigraph.algorithms.errors import InvalidInput
from densigraph.algorithms.graphs.space import GraphSpace
from densigraph.algorithms.graphs.structural import structural_space
from densigraph.algorithms.workers import Workers

ALONE = Workers()


def path(*lengths):
    rows = np.arange(len(lengths) + 1, dtype=np.int32)
    return GraphSpace(len(rows), rows[:-1], rows[1:], np.array(lengths, float))


def from_first(space):
    return space.distances(np.zeros(1, np.int32), ALONE)[0].tolist()


def test_core_distances_count_other_nodes():
    assert path(1, 2, 4).core_distances(2, ALONE).tolist() == [3, 2, 3, 6]
    assert path(1, 1, 1, 1).core_distances(3, ALONE).tolist() == [3, 2, 2, 2, 3]
    assert path(1, 2, 4).core_distances(0, ALONE).tolist() == [0, 0, 0, 0]


@pytest.mark.parametrize("node_count", [0, 1, 4])
@pytest.mark.parametrize("min_samples", [0, 1, 5, 10**9])
def test_no_edges(node_count, min_samples):
    none = np.empty(0, np.int32)
    for space in (
        GraphSpace(node_count, none, none),
        GraphSpace(node_count, none, none, np.empty(0)),
        structural_space(node_count, none, none, ALONE),
    ):
        forest = space.forest(min_samples, ALONE)
        assert len(forest.weight) == 0
        assert forest.core_distance.tolist() == [math.inf if min_samples else 0] * node_count
        found = space.dbscan(1.0, min_samples + 1, ALONE)
        assert found.group.tolist() == [-1 if min_samples else row for row in range(node_count)]
        assert space.nearest(np.zeros(node_count, bool), ALONE).row.tolist() == [-1] * node_count


@pytest.mark.parametrize("beside", [1, math.pi, 1e-9, 1e15, 1e-30, 1e200])
@pytest.mark.parametrize("lengths", list(itertools.permutations([0.1, 0.2, 0.3])))
def test_tenths_add_up_in_any_order_whatever_else_is_in_the_graph(lengths, beside):
    assert from_first(path(*lengths, beside))[3] == 0.6
    if beside >= 1:
        assert path(*lengths, beside).dbscan(0.6, 4, ALONE).is_core[0]
        assert not path(*lengths, beside).dbscan(math.nextafter(0.6, 0), 4, ALONE).is_core[0]


def test_real_lengths_add_up_in_any_order():
    rng = np.random.default_rng(0)
    lengths = rng.random(200)
    totals = {from_first(path(*rng.permutation(lengths)))[-1] for _ in range(20)}
    assert len(totals) == 1
    assert totals.pop() == pytest.approx(math.fsum(lengths), rel=1e-12)


@pytest.mark.parametrize(
    "lengths",
    [(0.07, 1.1, 19.99), (1e-12, 2e-12, 1e12), (0.123456789, 1e15), (3, 2**53 - 1), (-0.0, 0.5)],
)
def test_typed_lengths_come_back_as_typed(lengths):
    assert path(*lengths).forest(0, ALONE).weight.tolist() == sorted(lengths)


@pytest.mark.parametrize("exponents", [(-1, 1), (-20, 0), (-300, 300), (-320, -310), (15, 30)])
def test_an_edge_is_within_its_own_length_and_never_collapses(exponents):
    lengths = np.sort(10 ** np.random.default_rng(1).uniform(*exponents, 40))
    space = path(*lengths)
    weight = space.forest(0, ALONE).weight
    assert (weight <= lengths).all()
    np.testing.assert_allclose(weight, lengths, rtol=1e-6)
    for edge, length in enumerate(lengths.tolist()):
        group = space.dbscan(length, 1, ALONE).group
        assert group[edge] == group[edge + 1]


def test_lengths_that_would_add_up_to_infinity_are_refused():
    with pytest.raises(InvalidInput, match=r"1e\+308 is too long"):
        path(1e308, 1e308).forest(1, ALONE)


def test_any_eps_is_usable():
    assert path(0.5, math.pi).dbscan(1.7e308, 3, ALONE).is_core.all()
    assert path(0, 1).dbscan(5e-324, 2, ALONE).is_core.tolist() == [True, True, False]


def test_the_callers_arrays_may_be_read_only_and_stay_as_they_were():
    source, target, length = np.array([0, 1]), np.array([1, 2]), np.array([0.25, 0.5])
    for array in (source, target, length):
        array.flags.writeable = False
    assert GraphSpace(3, source, target, length).forest(0, ALONE).weight.tolist() == [0.25, 0.5]
    assert length.tolist() == [0.25, 0.5]


def test_california_roads(public_data, workers):
    _, source, target, length = np.loadtxt(public_data / "graphs/cal.cedge", unpack=True)
    space = GraphSpace(21_048, source.astype(np.int32), target.astype(np.int32), length)
    assert space.forest(10, workers).weight.sum() == pytest.approx(1483.038845, abs=1e-9)


def test_a_long_chain_of_via_nodes_is_as_long_as_its_edges():
    """Rows 0 and 1 are its ends. It has a dead end, and a ring of via nodes lies apart."""
    chain = np.array([0, *range(2, 500), 1])
    source = np.concatenate([chain[:-1], [250, 500], [502, 503, 504]])
    target = np.concatenate([chain[1:], [500, 501], [503, 504, 502]])
    space = GraphSpace(505, source, target, np.full(len(source), 0.1), size=2)
    assert space.forest(1, Workers()).weight.tolist() == [49.9]
    assert space.path(0, 1, Workers()).crossed.tolist() == list(range(2, 500))


def test_a_fault_far_into_a_long_list_of_edges_is_named(workers):
    ends, length = np.zeros(600_000, np.int64), np.ones(600_000)
    length[-1] = np.nan
    with pytest.raises(InvalidInput, match="Edge 599,999 has the length nan"):
        GraphSpace(2, ends, ends, length, workers=workers)
    with pytest.raises(InvalidInput, match="targets name node 4294967296"):
        GraphSpace(2, ends, np.append(ends[1:], 1 << 32), workers=workers)
