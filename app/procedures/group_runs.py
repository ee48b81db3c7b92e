"""A procedure's runs on the groups of `partitionBy`: on the threads, or on Dask's workers."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from densigraph.algorithms.arrays import Longs, Rows
from densigraph.algorithms.errors import InvalidInput
from densigraph.algorithms.groups import batch_starts, numbered_by_group
from densigraph.algorithms.workers import Workers
from densigraph.app.pipeline.record import Call, Fit, NodeValues, Result
from densigraph.app.procedures.batches import Batching, StatsByGroup
from densigraph.app.schema.errors import NoUsableNodes, Refusal
from densigraph.app.schema.models import Notice
from densigraph.app.spaces.cache import Cache
from densigraph.app.spaces.excerpt import Excerpt
from densigraph.app.spaces.groups import Groups

_FOR_ALL_THREADS = 50_000
"""A group with more nodes and edges than this is worth spreading over the threads by itself."""
_NOTICES_OF_BATCHES = ("hubsIgnored",)
"""The others are advice on a whole clustering, which a batch is not."""

Span = tuple[int, int]
"""The first group of a run, and the one after its last."""


class Job(NamedTuple):
    """What to do with each group. All of it can be pickled."""

    compute: Callable[[Any, Call], Result]
    config: Any
    columns: frozenset[str]
    batching: Batching | None
    keeps_fits: bool


class Part(NamedTuple):
    """The result for one group or one batch. Its rows of nodes are the whole snapshot's."""

    span: Span
    table: pa.Table | None
    """None if no node of the group could be used."""
    stats: StatsByGroup
    notices: list[Notice]
    values: NodeValues | None
    group: Rows | None = None
    """In a batch, the group of each row of the table, counting from the first."""
    fit: Fit | None = None
    refusal: Refusal | None = None


def spans_of(costs: Longs, *, batched: bool) -> tuple[list[Span], list[Span]]:
    """The runs that take all the threads in turn, and those that take one each, largest first."""
    starts = batch_starts(costs) if batched else np.arange(len(costs) + 1)
    totals = np.add.reduceat(costs, starts[:-1])
    spans = list(pairwise(starts.tolist()))
    ordered = [spans[place] for place in np.argsort(-totals, kind="stable").tolist()]
    large_count = int(np.count_nonzero(totals > _FOR_ALL_THREADS)) if len(spans) > 1 else 1
    return ordered[:large_count], ordered[large_count:]


def run_groups(groups: Groups, job: Job, workers: Workers) -> list[Part]:
    """The parts, in the order of the groups."""
    costs = groups.costs()
    large, small = spans_of(costs, batched=job.batching is not None)
    parts, done, total = [], 0.0, float(costs.sum())
    for span in large:
        end = done + costs[slice(*span)].sum() / total
        parts += _run(groups, job, workers.phase("groups", done, end), span)
        done = end
    stage = workers.phase("groups", min(done, 1.0), 1.0)
    for more in stage.spread(_run, groups, (job, workers.alone()), small) if small else ():
        parts += more
    return sorted(parts, key=lambda part: part.span)


def _run(groups: Groups, job: Job, workers: Workers, span: Span) -> list[Part]:
    """Groups that cannot share a fit, as when their vectors differ in length, go one by one."""
    if span[1] > span[0] + 1:
        with suppress(Refusal, InvalidInput):
            return [_run_batch(groups, job, workers, span)]
    return [_run_group(groups, job, workers, group) for group in range(*span)]


def _run_group(groups: Groups, job: Job, workers: Workers, group: int) -> Part:
    span = group, group + 1
    excerpt = groups.excerpt(*span)
    try:
        result = job.compute(job.config, Call(excerpt, workers, Cache(0), job.columns))
    except NoUsableNodes as refusal:
        rows = excerpt.whole_rows[: excerpt.size]
        counts = {"nodeCount": [0], "skippedCount": [len(rows)]}
        values = NodeValues(rows[:0], {}, rows)
        return Part(span, None, counts, [], values, refusal=refusal.with_traceback(None))
    except (Refusal, InvalidInput) as error:
        error.args = (f"In the group {name_of(groups, group)}: {error}",)
        raise
    stats = {key: [value] for key, value in result.stats.model_dump().items()}
    fit = _in_whole(result.fits()[0], excerpt) if job.keeps_fits and result.fits else None
    return Part(span, result.table, stats, result.notices, _values(result, excerpt), fit=fit)


def _run_batch(groups: Groups, job: Job, workers: Workers, span: Span) -> Part:
    excerpt, count = groups.excerpt(*span), span[1] - span[0]
    assert job.batching
    assert excerpt.group is not None
    columns = job.columns | job.batching.columns | {"cluster"}
    result = job.compute(job.config, Call(excerpt, workers, Cache(0), columns))
    assert result.node_values
    values, table = result.node_values(), result.table
    group = excerpt.group[values.rows]
    labels, cluster_counts = numbered_by_group(np.asarray(table["cluster"]), group, count)
    sizes = np.bincount(group, minlength=count)
    stats = {key: [value] * count for key, value in result.stats.model_dump().items()}
    stats |= job.batching.stats(table, group, count) | {
        "nodeCount": sizes.tolist(),
        "skippedCount": np.bincount(excerpt.group[values.cleared], minlength=count).tolist(),
        "clusterCount": cluster_counts.tolist(),
    }
    numbered = {**values.columns, "cluster": pa.array(labels)}
    wanted = {name: column for name, column in numbered.items() if name in job.columns}
    rows, cleared = excerpt.whole_rows[values.rows], excerpt.whole_rows[values.cleared]
    notices = [notice for notice in result.notices if notice.code in _NOTICES_OF_BATCHES]
    return Part(span, pa.table({}), stats, notices, NodeValues(rows, wanted, cleared), group)


def _values(result: Result, excerpt: Excerpt) -> NodeValues | None:
    if not result.node_values:
        return None
    values, whole = result.node_values(), excerpt.whole_rows
    return NodeValues(whole[values.rows], values.columns, whole[values.cleared])


def _in_whole(fit: Fit, excerpt: Excerpt) -> Fit:
    nodes, whole = fit.nodes, excerpt.whole_rows
    rows = {name: whole[getattr(nodes, name)] for name in ("rows", "skipped", "via")}
    return replace(fit, nodes=replace(nodes, **rows))


def name_of(groups: Groups, group: int) -> str:
    """A group as a message names it."""
    name = groups.names[group].as_py()
    return "with no value" if name is None else f"{name!r:.200}"
