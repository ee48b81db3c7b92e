"""What the rows of a fit are called, so that another fit or graph can be matched with them."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Longs
from densigraph.algorithms.models.lasting_ids import CHANGES, Changes
from densigraph.estimators.graphs import is_graph


class Change(NamedTuple):
    """What a refit did to one cluster."""

    cluster: int
    change: str
    """`same`, `changed`, `new`, `merged`, `split` or `gone`."""
    size: int
    joined: int
    left: int
    related: list[int]
    """The clusters that it took rows from or gave rows to."""


def listed_changes(changes: Changes) -> list[Change]:
    names = [CHANGES[change] for change in changes.change]
    counts = (part.tolist() for part in (changes.size, changes.joined, changes.left))
    related = map(np.ndarray.tolist, np.split(changes.related, changes.related_start[1:-1]))
    return list(map(Change, changes.cluster.tolist(), names, *counts, related))


class RowIds:
    """An id for each of the caller's rows. With `as_text`, ids are equal if their texts are."""

    def __init__(self, ids: Sequence[Any], *, as_text: bool = False) -> None:
        self.ids, self.as_text = ids, as_text

    def __reduce__(self) -> tuple[Any, ...]:
        """It is pickled without its look-up table."""
        return RowIds, (self.ids,), {"as_text": self.as_text}

    @classmethod
    def of(cls, X: Any) -> "RowIds | None":
        """A graph's nodes, or a pandas frame's index. Other rows have no ids of their own."""
        if is_graph(X):
            return cls(list(X))
        return cls(X.index) if hasattr(X, "iloc") else None

    @cached_property
    def _row_of(self) -> dict[Any, int]:
        return dict(zip(self.ids, range(len(self.ids)), strict=True))

    def check_distinct(self) -> None:
        if len(self._row_of) < len(self.ids):
            twice = next(id_ for row, id_ in enumerate(self.ids) if self._row_of.get(id_) != row)
            raise ValueError(f"The id {twice!r} is given to several rows. Give each its own.")

    def id_of(self, row: int) -> Any:
        """A row's id. A number is a plain one, not numpy's."""
        id_ = self.ids[row]
        return id_.item() if isinstance(id_, np.number) else id_

    def rows_of(self, ids: Iterable[Any]) -> Longs:
        """The row of each id, or -1."""
        ids = map(str, ids) if self.as_text else ids
        return np.fromiter(map(self._row_of.get, ids, repeat(-1)), np.int64)
