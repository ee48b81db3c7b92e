"""What `predict` does alike for points and for nodes: reading rows, and routing them to parts."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from densigraph.algorithms.arrays import NOISE, Floats, Longs, Mask, Rows
from densigraph.algorithms.models.predictor import Prediction
from densigraph.algorithms.workers import Workers
from densigraph.app.models.loaded import LoadedModel, Part
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.models import Notice
from densigraph.app.schema.validation import unknown
from densigraph.graph_store.batch import ID, columns_of, id_values
from densigraph.graph_store.values import parsed_times, storable, type_name

NO_GROUP = "The model has no group for {} of the rows"

_MOST_NAMED = 5


class Given:
    """A table that came in the config's `key`, whose columns are checked as they are read."""

    def __init__(self, table: pa.Table, key: str) -> None:
        self.columns, self.key, self.count = columns_of(table), key, table.num_rows

    def values(self, name: str, why: str) -> pa.Array:
        if name in self.columns or not self.count:
            return storable(name, self.columns.get(name, pa.nulls(0)))
        hint = unknown("column", name, list(self.columns)[:50]).partition("'. ")[2]
        hint = hint.replace("Choose from:", "Its columns are")
        raise Refusal(f"{self.key} has no column {name!r}, {why}. {hint}".strip(), field=self.key)

    def times(self, name: str, why: str) -> pa.Array:
        """A column's values, as times if they are text that spells times."""
        values = self.values(name, why)
        times = parsed_times(values) if values.type == pa.string() else None
        return values if times is None else times

    def ids(self) -> pa.Array | None:
        return id_values(ID, self.columns[ID]).cast(pa.string()) if ID in self.columns else None


@dataclass
class Scores:
    """An entry for each row asked about. Until it is scored, a row is noise."""

    ids: pa.Array | None
    cluster: Longs
    is_noise: Mask
    outlier_score: Floats
    probability: Floats
    glosh: Floats
    is_skipped: Mask
    notices: list[Notice] = field(default_factory=list)

    @classmethod
    def all_noise(cls, count: int, ids: pa.Array | None) -> "Scores":
        probability, glosh = np.full((2, count), np.nan)
        is_noise, is_skipped = np.ones(count, np.bool_), np.zeros(count, np.bool_)
        return cls(
            ids, np.full(count, NOISE), is_noise, np.ones(count), probability, glosh, is_skipped
        )

    def put(self, at: NDArray[Any], part: Part, found: Prediction) -> None:
        self.cluster[at], self.is_noise[at] = part.cluster_ids[found.labels], found.is_noise
        self.outlier_score[at], self.probability[at] = found.outlier_score, found.probability
        self.glosh[at] = found.glosh

    def take(self, rows: Longs) -> "Scores":
        """These entries, in this order."""
        arrays = {name: of.take(rows) for name, of in vars(self).items() if name != "notices"}
        return replace(self, **arrays)

    def notify(self, code: str, rows: NDArray[Any], message: str) -> None:
        """Add a notice about some rows, if there are any. `message` has a {} for their count."""
        if not len(rows):
            return
        first = rows[:_MOST_NAMED]
        ids = [None] * len(first) if self.ids is None else self.ids.take(first).to_pylist()
        named = (
            f"index {row}" if id_ is None else repr(id_[:100])
            for row, id_ in zip(first, ids, strict=True)
        )
        more = f" and {len(rows) - len(first):,} more" if len(rows) > len(first) else ""
        text = f"{message.format(f'{len(rows):,}')}: {', '.join(named)}{more}."
        self.notices.append(Notice(code=code, message=text))


@dataclass(frozen=True)
class Scorer:
    """What each kind of input is scored with."""

    model: LoadedModel
    workers: Workers
    assign_noise: bool

    def by_part(self, part_of_row: Rows, rows: Longs) -> Iterator[tuple[Part, Longs]]:
        """Each part that some of the rows go to, with those rows. Part -1 is left out."""
        if self.model.part_count > 1:
            rows = rows[np.argsort(part_of_row[rows], kind="stable")]
        rows = rows[part_of_row[rows] >= 0]
        starts = np.flatnonzero(np.diff(part_of_row[rows])) + 1
        for some in np.split(rows, starts) if len(rows) else ():
            yield self.model.part(int(part_of_row[some[0]]), self.workers), some

    def score_fitted(self, scores: Scores, rows: Longs, places: Longs) -> None:
        """Give some rows what the nodes at `places[rows]` of the model have."""
        if not len(rows):
            return
        for part, some in self.by_part(self.model.parts_of_nodes(places), rows):
            fitted, assign = part.rows_at(places[some]), self.assign_noise
            scores.put(
                some, part, part.predictor.of_fitted(fitted, self.workers, assign_noise=assign)
            )
        if self.assign_noise == bool(self.model.settings.get("assignNoise")):
            scores.cluster[rows] = self.model.saved.arrays["clusters"][places[rows]]

    def parts_by_group(self, given: Given) -> Rows:
        """The part that each row's values of `partitionBy` choose, or -1."""
        model = self.model
        if not model.partition_by:
            return np.zeros(given.count, np.int32)
        columns = [self._group_values(given, name) for name in model.partition_by]
        group = np.zeros(given.count, np.int64)
        for values in columns:
            codes = np.asarray(pc.dictionary_encode(values, null_encoding="encode").indices)
            group = np.unique(group * given.count + codes, return_inverse=True)[1]
        first_rows = np.unique(group, return_index=True)[1]
        distinct = zip(*(values.take(first_rows).to_pylist() for values in columns), strict=True)
        return np.fromiter(map(model.part_of_group, distinct), np.int32)[group]

    def _group_values(self, given: Given, name: str) -> pa.Array:
        kind = self.model.saved.arrays[f"group:{name}"].type
        read = given.times if pa.types.is_timestamp(kind) else given.values
        values = read(name, "by which the model is partitioned")
        try:
            return values if pa.types.is_floating(values.type) else values.cast(kind)
        except pa.ArrowException:
            raise Refusal(
                f"{given.key}: {name!r} holds {type_name(values.type)} values, and the model's "
                f"groups are {type_name(kind)} values.",
                field=given.key,
            ) from None
