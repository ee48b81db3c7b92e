"""A fitted estimator as a description and arrays, and back. docs/models.md lists the keys."""

from dataclasses import replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from densigraph.algorithms.hierarchy.levels import Level
from densigraph.algorithms.models.cache import KeepAll
from densigraph.algorithms.models.dataset import Coordinates
from densigraph.algorithms.models.hdbscan import HdbscanModel
from densigraph.algorithms.models.stored import (
    FORMAT,
    Arrays,
    StoredFit,
    restored_fit,
    restored_steps,
    stored_fit,
    stored_steps,
)
from densigraph.algorithms.workers import Workers
from densigraph.estimators.distances import Distance, Features, features_of, measured_by
from densigraph.estimators.identity import Change, RowIds
from densigraph.estimators.inputs import UsedRows

if TYPE_CHECKING:
    from densigraph.estimators.density import DensityClusterer

_DISTANCE_KEYS = ("metric", "params", "alpha", "weight", "weightType", "embed", "standardize")


def stored_estimator(estimator: "DensityClusterer") -> StoredFit:
    """Everything that the estimator's attributes and methods need."""
    model, features, used = estimator._model, estimator._features, estimator._used
    distance, ids = estimator._distance, estimator._row_ids
    fit, arrays = stored_fit(model)
    levels = model.levels if isinstance(model, HdbscanModel) else None
    values = {
        "parameters": estimator.get_params(),
        "attributes": {name: of for name, of in vars(estimator).items() if is_attribute(name)},
        "distance": dict(zip(_DISTANCE_KEYS, distance, strict=True)),
        "points": features.points,
        "pointMetric": features.metric,
        "steps": stored_steps(features.steps),
        "used": {"count": used.count, "rows": used.rows, "unusedLabels": used.unused_labels},
        "levels": levels,
        "nextId": estimator._next_id,
    }
    description = {"format": FORMAT, "class": type(estimator).__name__, "fit": fit}
    description |= {"values": _packed(values, arrays), "ids": ids and _packed_ids(ids)}
    return StoredFit(description, arrays)


def restore_estimator(estimator: "DensityClusterer", stored: StoredFit, workers: Workers) -> None:
    """Give a new estimator the parameters and the fit that were stored."""
    description, arrays = stored
    values = _unpacked(description["values"], arrays)
    estimator.set_params(**values["parameters"])
    attributes = {name: of for name, of in values["attributes"].items() if is_attribute(name)}
    if "feature_names_in_" in attributes:
        attributes["feature_names_in_"] = np.array(attributes["feature_names_in_"], object)
    if "changes_" in attributes:
        attributes["changes_"] = list(map(Change._make, attributes["changes_"]))
    estimator.__dict__.update(attributes)
    distance = Distance(*(values["distance"][key] for key in _DISTANCE_KEYS))

    fit = StoredFit(description["fit"], arrays)
    points, metric = values["points"], values["pointMetric"]
    if points is None:
        model = restored_fit(fit, None, workers)
        features = Features(model.data, None)
    elif metric:
        model = restored_fit(fit, Coordinates(points, metric), workers)
        features = measured_by(model.data, points, metric, restored_steps(values["steps"]))
    else:
        features = features_of(points, distance, arrays.get("nodeWeights"), workers)
        model = restored_fit(fit, features.data, workers)
    if isinstance(model, HdbscanModel) and values["levels"]:
        model = replace(model, levels=list(map(Level._make, values["levels"])))
    used = values["used"]
    estimator._used = UsedRows(used["count"], used["rows"], used["unusedLabels"])
    estimator._model, estimator._features, estimator._distance = model, features, distance
    estimator._row_ids = description["ids"] and _unpacked_ids(description["ids"])
    estimator._next_id, estimator._cache = values["nextId"], KeepAll()


def is_attribute(name: str) -> bool:
    """Whether it names what a fit has found, by scikit-learn's convention."""
    return name.endswith("_") and not name.startswith("_")


def _packed(value: Any, arrays: Arrays) -> Any:
    """A value as JSON, in which every object is tagged. Its arrays are added to `arrays`."""
    if isinstance(value, np.ndarray) and value.dtype != object:
        arrays[name := f"value{len(arrays)}"] = value
        return {"array": name}
    if sparse.issparse(value):
        return {"csr": _packed([value.data, value.indices, value.indptr, value.shape], arrays)}
    if isinstance(value, dict):
        return {"map": {key: _packed(item, arrays) for key, item in value.items()}}
    if isinstance(value, list | tuple | np.ndarray):
        return [_packed(item, arrays) for item in value]
    if callable(value):
        raise ValueError("A metric that is a function cannot be saved without pickle.")
    return value.item() if isinstance(value, np.generic) else value


def _unpacked(value: Any, arrays: Arrays) -> Any:
    if isinstance(value, list):
        return [_unpacked(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    if "csr" in value:
        *parts, shape = _unpacked(value["csr"], arrays)
        matrix = sparse.csr_array(tuple(parts), tuple(shape))
        matrix.check_format()
        return matrix
    if "map" in value:
        return {key: _unpacked(item, arrays) for key, item in value["map"].items()}
    return arrays[value["array"]]


def _packed_ids(ids: RowIds) -> dict[str, Any]:
    """Texts, numbers and tuples of them are kept as they are, and any other ids as their texts."""
    try:
        return {"values": list(map(_plain_id, ids.ids)), "asText": ids.as_text}
    except TypeError:
        return {"values": list(map(str, ids.ids)), "asText": True}


def _plain_id(id_: Any) -> Any:
    if isinstance(id_, str):
        return id_
    if isinstance(id_, tuple):
        return list(map(_plain_id, id_))
    if isinstance(id_, Real):
        return int(id_) if isinstance(id_, Integral) else float(id_)
    raise TypeError


def _unpacked_ids(stored: dict[str, Any]) -> RowIds:
    return RowIds(list(map(_hashable, stored["values"])), as_text=stored["asText"])


def _hashable(id_: Any) -> Any:
    return tuple(map(_hashable, id_)) if isinstance(id_, list) else id_
