"""What all the estimators share: threads, the progress bar and the rules for common parameters."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import cache, lru_cache
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils._param_validation import Interval, StrOptions, validate_parameter_constraints

from densigraph.algorithms.arrays import Floats
from densigraph.algorithms.machine import usable_cores
from densigraph.algorithms.weights import checked_weights
from densigraph.algorithms.workers import Workers
from densigraph.progress import progress_bar

Constraints = dict[str, list[Any]]

_CELLS_PER_CHUNK = 1 << 17
_PLAIN_TYPES = {bool, int, float, str, type(None), np.int64, np.float64}
_usable_cores = cache(usable_cores)


def at_least(least: int) -> Interval:
    """The constraint on a whole number."""
    return Interval(Integral, least, None, closed="left")


def sample_weights(given: Any, size: int) -> Floats | None:
    """`sample_weight` as one checked weight for each row. A lone number is every row's."""
    if given is None:
        return None
    weights = checked_weights(
        np.full(size, given) if np.isscalar(given) else np.asarray(given), size
    )
    if weights is not None and size and not weights.any():
        raise ValueError("Every sample weight is zero, so there is nothing to cluster.")
    return weights


def over_rows(array: NDArray[Any], workers: Workers, function: Callable[[slice], Any]) -> list[Any]:
    """`function` of each run of the array's rows, for a brief pass that reports no progress."""
    rows = max(_CELLS_PER_CHUNK * len(array) // max(array.size, 1), 1)
    return workers.quiet().over(len(array), rows, lambda start, stop: function(slice(start, stop)))


RUNNING: Constraints = {"n_jobs": [Integral, None], "progress": ["boolean"]}
DISTANCE: Constraints = {
    "metric": [str, callable],
    "embed": ["boolean", dict],
    "weight": [str, None],
    "weight_type": [StrOptions({"length", "strength"})],
}
SEARCH: Constraints = {
    "metric_params": [dict, None],
    "algorithm": [StrOptions({"auto", "brute", "kd_tree", "ball_tree"})],
    "leaf_size": [at_least(1)],
}


class Clusterer(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """An estimator that computes on `n_jobs` threads, and can show its `progress`."""

    n_jobs: int | None
    progress: bool

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "labels_")

    def _validate_params(self) -> None:
        """scikit-learn's check takes longer than a small fit, so a plain value has it once."""
        for name in self._parameter_constraints:
            value = getattr(self, name)
            check = _check_once if type(value) in _PLAIN_TYPES else _check_parameter
            check(type(self), name, value)

    @contextmanager
    def _workers(self, *, quiet: bool = False) -> Iterator[Workers]:
        """The threads of one call. Ctrl-C ends each of them at its next chunk."""
        threads = self._thread_count()
        bar = progress_bar(always=True) if self.progress and not quiet else nullcontext()
        with bar as on_progress, ThreadPoolExecutor(threads, "densigraph") as pool:
            workers = Workers(pool, threads, on_progress=on_progress)
            try:
                yield workers
            finally:
                workers.stop.set()

    def _thread_count(self) -> int:
        """None is every usable core. Negative numbers count back from there, as in joblib."""
        if self.n_jobs == 0:
            raise ValueError("n_jobs=0 would use no thread. Give None for all cores.")
        if self.n_jobs is not None and self.n_jobs > 0:
            return self.n_jobs
        return max(_usable_cores() + 1 + (self.n_jobs or -1), 1)


def _check_parameter(kind: Any, name: str, value: object) -> None:
    validate_parameter_constraints(kind._parameter_constraints, {name: value}, kind.__name__)


_check_once: Callable[..., None] = lru_cache(1024, typed=True)(_check_parameter)
