"""Node weights in kernels, where None stands for a weight of 1 each.

numba compiles a kernel once for None and once for an array, and drops the other's branches.
So one source serves both, and a run with no weights pays nothing for them.
"""

from densigraph.algorithms.arrays import Floats
from densigraph.algorithms.kernels.jit import inline


@inline
def weight_of(weights: Floats | None, node: int) -> float:
    """A node's weight. With no weights it is the integer 1, so that counts stay integers."""
    if weights is None:
        return 1
    return weights[node]  # type: ignore[no-any-return]
