"""Scoring rows of coordinates, given by position or by name."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from densigraph.algorithms.arrays import Floats, Longs
from densigraph.app.models.features import encoded
from densigraph.app.models.loaded import Part
from densigraph.app.models.saving import saved_properties
from densigraph.app.models.scoring import NO_GROUP, Given, Scorer, Scores
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.models import Notice
from densigraph.app.spaces.features import Block
from densigraph.app.spaces.points import check_range

NUMBERS_AT_ONCE = 1 << 24
"""Rows are scored in batches of about so many coordinates, so that their copies stay small."""


def score_points(scorer: Scorer, points: list[list[float]] | Floats) -> Scores:
    """Rows of plain numbers, in the order of the fit's coordinates."""
    if scorer.model.partition_by:
        raise Refusal(
            f"The model is partitioned by {scorer.model.partition_by[0]!r}, which points cannot "
            "hold. Give nodes: rows with named values.",
            field="points",
        )
    part = scorer.model.part(0, scorer.workers)
    assert part.encoding
    if part.encoding.columns_of("category", "time").any():
        raise Refusal(
            "points holds plain numbers, and the distance reads text or a time. Give nodes: rows "
            "with named values.",
            field="points",
        )
    width = sum(feature.width for feature in part.encoding.features)
    lengths = np.fromiter(map(len, points if isinstance(points, list) else points[:1]), np.int64)
    if len(odd := np.flatnonzero(lengths != width)):
        message = f"points[{odd[0]}] has {lengths[odd[0]]} coordinates, and the nodes have {width}."
        raise Refusal(message, field="points")
    scores = Scores.all_noise(len(points), None)
    for stage, rows in _batches(scorer, part, np.arange(len(points))):
        values = np.asarray(points[rows[0] : rows[-1] + 1], np.float64)
        _score(stage, scores, part, rows, part.encoding.filled(values), "points")
    _notify_skipped(scores)
    return scores


def score_rows(scorer: Scorer, given: Given) -> Scores:
    """Rows with named values. A row that has only the id of a fitted node is that node."""
    model, scores = scorer.model, Scores.all_noise(given.count, given.ids())
    names = list(saved_properties(model.saved))
    columns = {name: given.values(name, "") for name in names if name in given.columns}
    is_new = np.ones(given.count, np.bool_)
    if scores.ids is not None:
        is_new[:] = False
        for values in columns.values():
            is_new |= np.asarray(values.is_valid())
        if not is_new.all():
            places = model.places(scores.ids)
            is_new |= places < 0
            scorer.score_fitted(scores, np.flatnonzero(~is_new), places)
    if not len(rows := np.flatnonzero(is_new)):
        return scores

    for name in (name for name in names if name not in columns):
        if not columns or model.settings.get("missing") != "median":
            unknown_id = "" if scores.ids is None else ", which a node that is not in the fit needs"
            given.values(name, f"one of the model's coordinates{unknown_id}")
        columns[name] = pa.nulls(given.count)
        message = f"No row has {name!r}, so each was given the fit's median."
        scores.notices.append(Notice(code="filledColumn", message=message))
    parts = scorer.parts_by_group(given)
    scores.notify("unknownGroup", rows[parts[rows] < 0], NO_GROUP)
    for part, its_rows in scorer.by_part(parts, rows):
        assert part.encoding
        for stage, some in _batches(scorer, part, its_rows):
            _score(stage, scores, part, some, encoded(part.encoding, columns, some), "nodes")
    _notify_skipped(scores)
    return scores


def _batches(scorer: Scorer, part: Part, rows: Longs) -> Iterator[tuple[Scorer, Longs]]:
    """The rows a batch at a time, each with a scorer for its share of the progress."""
    assert part.encoding
    width = sum(feature.width for feature in part.encoding.features)
    size, workers = max(NUMBERS_AT_ONCE // max(width, 1), 1), scorer.workers
    for start in range(0, len(rows), size):
        stop = min(start + size, len(rows))
        stage = workers.phase(workers.name, start / len(rows), stop / len(rows))
        yield replace(scorer, workers=stage), rows[start:stop]


def _score(
    scorer: Scorer, scores: Scores, part: Part, rows: Longs, values: Block, key: str
) -> None:
    """Score some rows by their features. As in a fit, one that cannot be measured is skipped."""
    encoding = part.encoding
    assert encoding
    if not (is_whole := np.isfinite(values).all(axis=1)).all():
        scores.is_skipped[rows[~is_whole]] = True
        rows, values = rows[is_whole], values[is_whole]
    values = encoding.rescaled(values)
    check_range(values, encoding.dimensions, encoding.metric, lambda at: f"{key}[{rows[at]}]")
    if encoding.metric == "cosine" and not (has_direction := values.any(axis=1)).all():
        if key == "points":
            message = (
                f"points[{rows[has_direction.argmin()]}] is all zeros, so it has no direction."
            )
            raise Refusal(message, field=key)
        scores.is_skipped[rows[~has_direction]] = True
        rows, values = rows[has_direction], values[has_direction]
    if len(rows):
        points, assign = encoding.coordinates(values).values, scorer.assign_noise
        scores.put(rows, part, part.predictor.predict(points, scorer.workers, assign_noise=assign))


def _notify_skipped(scores: Scores) -> None:
    message = "Skipped {} with a missing or non-finite value, or no direction"
    scores.notify("skippedNodes", np.flatnonzero(scores.is_skipped), message)
