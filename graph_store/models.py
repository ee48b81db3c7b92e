"""Named models: what a procedure keeps of a fit, beside the graph that it was fitted on."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from densigraph.graph_store.batch import check_title

MAX_MODELS = 1000
_PLAIN_KINDS = "biuf"


@dataclass(frozen=True, eq=False)
class SavedModel:
    """A description that JSON can hold, and named arrays. Nobody may change either afterwards.

    An array is a numpy array of numbers or booleans, of any shape, or an Arrow array.
    """

    description: Mapping[str, Any]
    arrays: Mapping[str, Any]

    @cached_property
    def nbytes(self) -> int:
        """About how much memory it holds."""
        sizes = (int(array.nbytes) for array in self.arrays.values())
        return len(json.dumps(self.description)) + sum(sizes)


def check_model_name(name: str) -> None:
    """Refuse what cannot name a model. The rule is that of graphs."""
    check_title(name, "model")


def as_stored(model: SavedModel) -> SavedModel:
    """The model as it will be after a restart: tuples are lists, and arrays are contiguous."""
    arrays = {}
    for name, array in model.arrays.items():
        if isinstance(array, np.ndarray) and array.dtype.kind in _PLAIN_KINDS:
            arrays[name] = np.asarray(array, order="C")
        elif isinstance(array, pa.Array):
            arrays[name] = array
        else:
            raise TypeError(f"{name!r} must be a numpy array of numbers or an Arrow array.")
    return SavedModel(json.loads(json.dumps(model.description)), arrays)
