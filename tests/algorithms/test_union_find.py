"""Disjoint sets and atomic changes, with several threads on one array."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from densigraph.algorithms.hierarchy.cut import components
from densigraph.algorithms.kernels.atomics import atomic_add, atomic_min
from densigraph.algorithms.kernels.jit import kernel
from densigraph.algorithms.kernels.union_find import flatten_span, union_shared
from densigraph.algorithms.workers import Workers


@pytest.fixture(scope="module")
def workers():
    with ThreadPoolExecutor(3) as pool:
        yield Workers(pool, 4)


@kernel
def join(parent, source, target, start, stop):
    joined = 0
    for edge in range(start, stop):
        joined += union_shared(parent, source[edge], target[edge])
    return joined


@kernel
def tally(values, total, least, start, stop):
    for value in values[start:stop]:
        atomic_add(total, value % 3, value)
        atomic_min(least, value % 3, value)


@pytest.mark.parametrize("edge_count", [0, 100_000, 400_000])
def test_threads_that_share_sets_find_the_least_member_of_each_component(workers, edge_count):
    size = 200_000
    source, target = np.random.default_rng(0).integers(0, size, (2, edge_count), np.int32)
    parent = np.arange(size, dtype=np.int32)
    joined = sum(workers.over(edge_count, 20_000, join, parent, source, target))
    workers.over(size, 20_000, flatten_span, parent)
    component = components(size, source, target)
    least = np.unique(component, return_index=True)[1]
    assert np.array_equal(parent, least[component])
    assert joined == size - len(least)


def test_no_atomic_change_is_lost(workers):
    values = np.random.default_rng(0).permutation(300_000)
    total, least = np.zeros(3, np.int64), np.full(3, 1 << 30, np.int32)
    workers.over(len(values), 20_000, tally, values, total, least)
    assert total.tolist() == np.bincount(values % 3, values).tolist()
    assert least.tolist() == [0, 1, 2]
