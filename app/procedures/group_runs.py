"""A procedure's runs on the groups of `partitionBy`: on the threads, or on Dask's workers."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from densigraph.algorithms.arrays import Rows
from densigraph.algorithms.errors import InvalidInput
from densigraph.algorithms.groups import Span, numbered_by_group, run_spans, spans_of
from densigraph.algorithms.workers import Workers
from densigraph.app.pipeline.record import Call, Fit, NodeValues, Result
from densigraph.app.procedures.batches import Batching, StatsByGroup
from densigraph.app.schema.errors import NoUsableNodes, Refusal
from densigraph.app.schema.models import Notice
from densigraph.app.spaces.cache import Cache
from densigraph.app.spaces.excerpt import Excerpt
from densigraph.app.spaces.groups import Groups

_NOTICES_OF_BATCHES = ("hubsIgnored",)
"""The others are advice on a whole clustering, which a batch is not."""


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


def run_groups(groups: Groups, job: Job, workers: Workers) -> list[Part]:
    """The parts, in the order of the groups."""
    spans = spans_of(groups.costs(), groups.dimensions, batched=job.batching is not None)
    return [part for parts in run_spans(_run, groups, job, spans, workers) for part in parts]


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
    return "with no value" if name is None else json.dumps(name, ensure_ascii=False)[:200]
