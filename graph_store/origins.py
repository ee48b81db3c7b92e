"""Who gave each node's value: a procedure, or a user. A write replaces only the former unasked."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from densigraph.graph_store.column import Column, Keys, Layer, Mask, spread
from densigraph.graph_store.properties import Exist
from densigraph.graph_store.values import differing


@dataclass(frozen=True, eq=False)
class Origins:
    """The record of the node properties that procedures have written to."""

    marks: Mapping[str, Column] = field(default_factory=dict)
    """For such a property, true where a procedure wrote last and false where a user did."""
    unrecorded: frozenset[str] = frozenset()
    """The properties stored before there was a record. An unmarked value of any other is a
    user's; of these, nobody knows."""

    def is_tracked(self, name: str) -> bool:
        """Whether a procedure has, or may have, written to the property."""
        return name in self.marks or name in self.unrecorded

    def marked(self, name: str, keys: Keys, by_procedure: bool) -> Mask:
        """Which keys a procedure, or else a user, is recorded to have set last."""
        marks = self.marks.get(name, Column()).at(keys).cast(pa.bool_())
        return np.asarray(np.asarray(marks.fill_null(not by_procedure)) == by_procedure)

    def holds_results(self, name: str, column: Column, exist: Exist) -> bool:
        """Whether any node still has a value that a procedure wrote. A sample mostly settles it."""

        def any_result(keys: Keys) -> bool:
            return bool((self.marked(name, keys, True) & column.has(keys) & exist(keys)).any())

        marks = self.marks[name]
        return any_result(spread(marks.layers[0].keys)) or any_result(marks.flat().keys)

    def protected(self, name: str, column: Column, keys: Keys, kind: pa.DataType) -> Mask:
        """Which keys have a value that results of the type `kind` may not replace unasked."""
        if name in self.unrecorded and kind in (column.type, pa.null()):
            guarded = self.marked(name, keys, False)
        else:
            guarded = ~self.marked(name, keys, True)
        return guarded & column.has(keys) if guarded.any() else guarded

    def after_results(self, keys: Keys, names: Iterable[str]) -> "Origins":
        """The record once a procedure has written to these ascending keys of these properties."""
        layer = Layer(keys, pa.repeat(True, len(keys)))
        marks = {name: self.marks.get(name, Column()).put(layer) for name in names}
        return Origins({**self.marks, **marks}, self.unrecorded)

    def after_edit(self, name: str, keys: Keys, old: Column, new: Column) -> "Origins":
        """The record once a user has set these keys. A value that stays the same is no edit."""
        edited = keys[differing(old.at(keys), new.at(keys))]
        if not len(edited):
            return self
        layer = Layer.of(edited, pa.repeat(False, len(edited)))
        marks = self.marks.get(name, Column()).put(layer)
        return Origins({**self.marks, name: marks}, self.unrecorded)

    def only(self, names: Container[str]) -> "Origins":
        """The record of these properties alone."""
        marks = {name: marks for name, marks in self.marks.items() if marks and name in names}
        return Origins(marks, frozenset(name for name in self.unrecorded if name in names))
