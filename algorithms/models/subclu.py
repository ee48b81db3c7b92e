"""A SUBCLU clustering as one label for each row, and for new points."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from densigraph.algorithms.arrays import NOISE, Floats, Longs, Rows
from densigraph.algorithms.models.dataset import Dataset
from densigraph.algorithms.models.dbscan import fit_dbscan
from densigraph.algorithms.models.predictor import Predictor
from densigraph.algorithms.subclu import Memberships, Search
from densigraph.algorithms.workers import Workers


@dataclass(frozen=True)
class SubcluModel:
    """A row may be in several clusters. Its label is the one whose subspace is widest."""

    points: Floats
    search: Search
    memberships: Memberships

    @cached_property
    def labels(self) -> Rows:
        """Each row's cluster, or -1. Of equally wide subspaces, the larger cluster wins."""
        row, cluster = self.memberships.row, self.memberships.cluster
        return self._preferred(len(self.points), row, cluster)

    def predict(self, points: Floats, workers: Workers) -> Rows:
        """Label new points likewise, by their nearest cores in the subspaces that hold clusters."""
        found, search = self.memberships, self.search
        subspace_of_member = found.subspace_of[found.cluster]
        joined = [(np.empty(0, np.int32), np.empty(0, np.int32))]
        for place, subspace in enumerate(found.subspaces):
            data = Dataset.of_points(self.points[:, subspace], search.metric)
            model = fit_dbscan(data, search.eps, search.min_pts, workers)
            # DBSCAN numbers the subspace's clusters anew. Their members tell which is which.
            members = subspace_of_member == place
            listed_as = np.full(len(model.clusters.sizes) + 1, NOISE, np.int32)
            listed_as[model.labels[found.row[members]]] = found.cluster[members]
            cluster = listed_as[Predictor(model).predict(points[:, subspace], workers).labels]
            rows = np.flatnonzero(cluster >= 0).astype(np.int32)
            joined.append((rows, cluster[rows]))
        return self._preferred(len(points), *map(np.concatenate, zip(*joined, strict=True)))

    def _preferred(self, size: int, row: Rows, cluster: Rows) -> Rows:
        width = np.array([len(subspace) for subspace in self.memberships.subspaces], np.int64)
        by_preference: Longs = np.argsort(-width[self.memberships.subspace_of], kind="stable")
        best = np.full(size, len(by_preference))
        np.minimum.at(best, row, np.argsort(by_preference)[cluster])
        labels: Rows = np.append(by_preference, NOISE).astype(np.int32)[best]
        return labels
