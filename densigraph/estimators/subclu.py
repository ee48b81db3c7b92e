"""The SUBCLU estimator."""

from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, ClassVar, Literal, Self

import numpy as np
from scipy import sparse
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from densigraph.algorithms.arrays import NOISE, Longs
from densigraph.algorithms.models.subclu import SubcluModel
from densigraph.algorithms.subclu import Search, subclu
from densigraph.estimators.base import RUNNING, Clusterer, Constraints, at_least
from densigraph.estimators.inputs import validated


@dataclass(eq=False, repr=False)
class SUBCLU(Clusterer):
    """Clusters that exist in only some of the columns.

    This is exact SUBCLU (Kailing, Kriegel and Kröger, 2004): what DBSCAN finds in every subset of
    the columns, with one `eps`. So give the columns one scale first. A wide `eps` prunes nothing,
    and d columns have 2^d - 1 subsets.

    Parameters
    ----------
    eps : float, default=0.5
        The radius of a neighbourhood, the same in every subspace.
    min_samples : int, default=5
        The fewest rows within `eps` of a core, itself included.
    metric : {"euclidean", "manhattan"}, default="euclidean"
        The distance within a subspace.
    keep_redundant : bool, default=False
        Whether a row is a member in every subspace where it is clustered, or only in the largest.
    max_candidates : int, default=10000
        A fit that would search more subspaces than this is refused.
    n_jobs : int, default=None
        The threads to use. None is all cores. The result is the same for any number.
    progress : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Of each row's clusters, the one with the most columns, and then the most rows; or -1.
    memberships_ : sparse array of shape (n_samples, n_clusters)
        True where a row is in a cluster. Clusters that are no row's label come last.
    subspaces_ : list of tuple
        Each cluster's columns: their names if `X` had names, or else their positions.

    Examples
    --------
    >>> model = SUBCLU(eps=1, min_samples=3).fit([[0, 10], [0.5, 20], [1, 30], [9, 40]])
    >>> model.labels_.tolist(), model.subspaces_
    ([0, 0, 0, -1], [(0,)])
    """

    eps: float = 0.5
    _: KW_ONLY
    min_samples: int = 5
    metric: Literal["euclidean", "manhattan"] = "euclidean"
    keep_redundant: bool = False
    max_candidates: int = 10_000
    n_jobs: int | None = None
    progress: bool = False

    _parameter_constraints: ClassVar[Constraints] = {
        "eps": [Interval(Real, 0, None, closed="neither")],
        "min_samples": [at_least(1)],
        "metric": [StrOptions({"euclidean", "manhattan"})],
        "keep_redundant": ["boolean"],
        "max_candidates": [at_least(1)],
        **RUNNING,
    }

    def fit(self, X: Any, y: object = None) -> Self:
        """Cluster an array or a data frame. `y` is unused."""
        self._validate_params()
        points = validated(self, X, dtype=np.float64, copy=True)
        search = Search(
            float(self.eps),
            int(self.min_samples),
            self.metric,
            bool(self.keep_redundant),
            int(self.max_candidates),
        )
        with self._workers() as workers:
            found = subclu(points, search, workers)
        self._model = SubcluModel(points, search, found)

        # scikit-learn wants labels with no gaps, so the clusters that label no row go last.
        is_label = np.isin(np.arange(len(found.subspace_of)), self._model.labels)
        order = np.argsort(~is_label, kind="stable")
        self._number: Longs = np.append(np.argsort(order), NOISE)
        self.labels_ = self._number[self._model.labels]
        members = np.ones(len(found.row), np.bool_), (found.row, self._number[found.cluster])
        self.memberships_ = sparse.csr_array(members, (len(points), len(order)))
        names = list(getattr(self, "feature_names_in_", range(points.shape[1])))
        named = [tuple(names[column] for column in subspace) for subspace in found.subspaces]
        self.subspaces_ = [named[place] for place in found.subspace_of[order]]
        return self

    def predict(self, X: Any) -> Longs:
        """The label of each new row, among the clusters that have a core within `eps` of it."""
        check_is_fitted(self)
        points = validated(self, X, dtype=np.float64, reset=False)
        with self._workers() as workers:
            return self._number[self._model.predict(points, workers)]
