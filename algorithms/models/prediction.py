"""What a fitted model says of new points."""

from typing import NamedTuple

from densigraph.algorithms.arrays import Floats, Rows
from densigraph.algorithms.hierarchy.scores import outlier_scores


class Prediction(NamedTuple):
    """One entry for each new point. A score that the model does not have is NaN."""

    labels: Rows
    core_distance: Floats
    probability: Floats
    glosh: Floats
    places: Floats
    """The points as the model's space measures them."""

    @property
    def outlier_score(self) -> Floats:
        return outlier_scores(self.labels, self.core_distance)
