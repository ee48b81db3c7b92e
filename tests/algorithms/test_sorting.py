import numpy as np
import pytest

from densigraph.algorithms.kernels.buckets import Edges
from densigraph.algorithms.kernels.sorting import ascending, sorted_edges


@pytest.mark.parametrize("size", [0, 1, 7, 50, 5000])
@pytest.mark.parametrize("spread", [0, 1e-15, 1e-12, 1e-9, 1, 1e300])
def test_order_is_the_stable_one(size, spread):
    rng = np.random.default_rng(size)
    values = rng.choice([0, 1, 3, np.inf], size) + rng.random(size) * spread
    assert np.array_equal(ascending(values), np.argsort(values, kind="stable"))


@pytest.mark.parametrize("size", [0, 1, 17, 50, 2000])
@pytest.mark.parametrize("spread", [0, 1e-15, 1e-9, 1, 1e300])
@pytest.mark.parametrize("bases", [[0.0], [2.0], [-0.0, 0, 1, np.nextafter(1, 2), 3, np.inf]])
def test_edges_are_sorted_stably_by_buckets(crowd, size, spread, bases):
    rng = np.random.default_rng(size)
    weight = rng.choice(bases, size)
    np.add(weight, rng.random(size) * spread, out=weight, where=rng.random(size) < 0.5)
    edges = Edges(np.arange(size, dtype=np.int32), rng.integers(0, 9, size, np.int32), weight)
    expected = edges.take(np.argsort(weight, kind="stable"))
    assert all(map(np.array_equal, sorted_edges(edges, crowd), expected))
