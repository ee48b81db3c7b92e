import numpy as np
import pytest

from densigraph.algorithms.kernels.sorting import ascending


@pytest.mark.parametrize("size", [0, 1, 7, 50, 5000])
@pytest.mark.parametrize("spread", [0, 1e-15, 1e-12, 1e-9, 1, 1e300])
def test_order_is_the_stable_one(size, spread):
    rng = np.random.default_rng(size)
    values = rng.choice([0, 1, 3, np.inf], size) + rng.random(size) * spread
    assert np.array_equal(ascending(values), np.argsort(values, kind="stable"))
