"""What `partitionBy` adds to a procedure: a run for each group, and one result of them all."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field, create_model
from pydantic.alias_generators import to_camel

from densigraph.algorithms.groups import Span, spans_of
from densigraph.app.models.config import saved_model
from densigraph.app.models.loaded import LoadedModel
from densigraph.app.pipeline.record import Call, Column, Fit, Procedure, Result
from densigraph.app.procedures import group_results as results
from densigraph.app.procedures.batches import Batching, is_plain_distance
from densigraph.app.procedures.group_runs import Job, Part, run_groups
from densigraph.app.procedures.groupings import GROUPINGS, Grouping
from densigraph.app.schema.errors import NoUsableNodes
from densigraph.app.schema.models import Model, Notice, Stats
from densigraph.app.spaces.cache import Cache
from densigraph.app.spaces.config import NodesConfig
from densigraph.app.spaces.groups import Groups, group_names, groups_of
from densigraph.app.spaces.memory import THREADS, shape_of
from densigraph.app.spaces.subgraph import filter_notices, reads_clock
from densigraph.graph_store.snapshot import Snapshot

_MOST_LISTED = 1000
"""The most groups whose stats come with rows or with a write."""
_BYTES_A_RUN, _BYTES_A_GROUP = 6000, 1000
"""What is kept, beside rows, of each run and of each group."""

GROUP = Column(
    "group",
    pa.string(),
    "With `partitionBy`: the group's value as text, or a list of them for several properties.",
    other_type=pa.list_(pa.string()),
)


class _GroupStats(Stats):
    group_count: int | None = None
    """With `partitionBy`: the groups."""
    groups: list[dict[str, Any]] | None = None
    """With `partitionBy`: each one's `group` and own stats. Past 1,000, only the `stats` mode
    lists them."""


def with_groups(procedure: Procedure[Any]) -> Procedure[Any]:
    """The same procedure, honouring `partitionBy`. Its config must be a `NodesConfig`."""
    grouping, stats = GROUPINGS.get(procedure.name, Grouping()), _stats_of_groups(procedure.stats)
    return replace(
        procedure,
        columns=(*procedure.columns, replace(GROUP, default=not procedure.writable)),
        stats=stats,
        compute=partial(_compute, procedure, grouping, stats),
        memory=partial(_memory, procedure, grouping),
    )


def _stats_of_groups(own: type[Model]) -> type[Model]:
    """The procedure's stats with those of the groups. A value on which they differ is null."""
    nullable: dict[str, Any] = {
        name: (field.annotation | None, Field(description=field.description))  # type: ignore[operator]
        for name, field in own.model_fields.items()
        if not results.is_sum(to_camel(name)) and field.annotation is not bool
    }
    return create_model(own.__name__, __base__=(_GroupStats, own), __doc__=own.__doc__, **nullable)


def _compute(
    procedure: Procedure[Any], grouping: Grouping, stats: type[Model], config: Any, call: Call
) -> Result:
    if reads_clock(config):  # what it left in the cache would only push out other work
        call = replace(call, cache=Cache(0))
    if config.partition_by is None:
        return _without_groups(procedure, config, call)
    if _reads_model(procedure, config):
        return _of_saved_groups(procedure, config, call)
    settled, notices = grouping.settle(config, call.snapshot)
    notices = filter_notices(config, call.snapshot) + notices
    groups = groups_of(settled, call.snapshot)
    if not len(groups.names):
        result = _without_groups(procedure, _for_one_group(procedure, settled), call, groups)
        none = result.stats.model_dump() | {"groupCount": 0, "groups": []}
        return replace(result, stats=stats.model_validate(none))

    job = _job(procedure, grouping, settled, call)
    parts = run_groups(groups, job, call.workers.phase("groups", 0.02, 0.95))
    if not any(sum(part.stats["nodeCount"]) for part in parts):
        raise parts[0].refusal or NoUsableNodes("Every node would be skipped.")
    by_group = results.stats_by_group(parts)
    totals = results.total_stats(by_group)
    totals["groupCount"] = len(groups.names)
    if totals.get("config"):
        totals["config"] = totals["config"] | {"partitionBy": config.partition_by}
    if not call.columns or len(groups.names) <= _MOST_LISTED:
        listed = {"group": groups.names.to_pylist()} | by_group
        rows = zip(*listed.values(), strict=True)
        totals["groups"] = [dict(zip(listed, row, strict=True)) for row in rows]
    notices += results.joined_notices(parts, groups, by_group)
    result = Result(pa.table({}), stats.model_validate(totals), notices)
    if call.columns:
        is_stored = getattr(config, "cluster_property", None) is not None
        firsts = results.first_numbers(by_group, keeps_clusters=is_stored)
        result = _with_rows(result, parts, groups, firsts, call)
    if job.keeps_fits:
        fits = _fits(parts)
        return replace(result, fits=lambda: fits)
    again = job._replace(batching=None, keeps_fits=True, columns=frozenset())
    return replace(result, fits=lambda: _fits(run_groups(groups, again, call.workers)))


def _without_groups(
    procedure: Procedure[Any], config: NodesConfig, call: Call, groups: Groups | None = None
) -> Result:
    result = procedure.compute(config, call)
    if "group" in call.columns and (groups is not None or "group" in (config.yield_ or ())):
        nulls = pa.nulls(len(result.table), groups.names.type if groups else GROUP.type)
        columns = {name: result.table[name] for name in result.table.column_names}
        result = replace(result, table=pa.table(columns | {"group": nulls}))
    notices = [] if _reads_model(procedure, config) else filter_notices(config, call.snapshot)
    counts = [getattr(result.stats, name) for name in ("node_count", "skipped_count")]
    if config.where and call.snapshot.node_count and not any(counts):
        message = "No node passes where. A node that lacks a property which it reads does not pass."
        notices.append(Notice(code="nothingPasses", message=message))
    return replace(result, notices=notices + result.notices)


def _reads_model(procedure: Procedure[Any], config: Any) -> bool:
    return not procedure.writable and _has_model(config)


def _of_saved_groups(procedure: Procedure[Any], config: Any, call: Call) -> Result:
    """A saved model's clusters are described together. The noise of all its groups has none."""
    result = procedure.compute(config, call)
    model = LoadedModel.of(saved_model(call.snapshot, config.model), call.cache)
    arrays, clusters = model.saved.arrays, result.table["cluster"]
    member = pc.index_in(
        pc.if_else(pc.less(clusters, 0), None, clusters), pa.array(arrays["clusters"])
    )
    parts = pa.array(model.parts_of_nodes(np.arange(len(model.node_ids)))).take(member)
    names = group_names([arrays[f"group:{name}"] for name in model.partition_by])
    return replace(result, table=result.table.append_column("group", names.take(parts)))


def _for_one_group(procedure: Procedure[Any], config: NodesConfig) -> Any:
    """The config without `partitionBy`, as the procedure's own class, which can be pickled."""
    own = procedure.config.model_fields.keys() - {"partition_by"}
    values = {name: getattr(config, name) for name in own}
    return procedure.config.model_construct(config.model_fields_set & own, **values)


def _job(procedure: Procedure[Any], grouping: Grouping, config: Any, call: Call) -> Job:
    columns = call.columns - {"group"}
    if call.columns:  # so that there are rows, and that those of branches can be told apart
        columns |= {procedure.columns[0].name, "child"}
    return Job(
        procedure.compute,
        _for_one_group(procedure, config),
        columns,
        _batching(grouping, config, call.snapshot),
        keeps_fits=_has_model(config),
    )


def _has_model(config: Any) -> bool:
    return getattr(config, "model", None) is not None


def _batching(grouping: Grouping, config: Any, snapshot: Snapshot) -> Batching | None:
    """A model needs a fit of each group, which a batch does not give."""
    batching = grouping.batching
    if not batching or _has_model(config):
        return None
    return batching if batching.applies(config) and is_plain_distance(config, snapshot) else None


def _fits(parts: Sequence[Part]) -> list[Fit]:
    return [part.fit for part in parts if part.fit]


def _with_rows(
    result: Result, parts: Sequence[Part], groups: Groups, firsts: Any, call: Call
) -> Result:
    """Rows come group by group. But those of nodes keep their order, and branches come first."""
    if not all(part.values for part in parts):
        table = results.joined_table(parts, groups, firsts)
        if "child" in table.column_names:
            table = table.take(np.argsort(np.asarray(table["child"].is_null()), kind="stable"))
        return replace(result, table=table)
    ids = call.snapshot.node_ids
    values, group = results.joined_values(parts, firsts, len(ids))
    if any(pa.types.is_list(column.type) for column in values.columns.values()):
        table = results.joined_table(parts, groups, firsts)  # a node may have several rows
    else:
        columns = {"nodeId": ids if len(values.rows) == len(ids) else ids.take(values.rows)}
        if "group" in call.columns:
            columns["group"] = groups.names.take(group)
        table = pa.table(columns | dict(values.columns))
    return replace(result, table=table, node_values=lambda: values)


def _memory(procedure: Procedure[Any], grouping: Grouping, config: Any, snapshot: Snapshot) -> int:
    """The largest runs that go at once, with the split and with all the groups' results."""
    if config.partition_by is None or _reads_model(procedure, config):
        return procedure.memory(config, snapshot)
    settled, _ = grouping.settle(config, snapshot)
    groups, own = groups_of(settled, snapshot), _for_one_group(procedure, settled)
    if not len(groups.names):
        return procedure.memory(own, snapshot)

    costs, is_batched = groups.costs(), _batching(grouping, settled, snapshot) is not None
    large, small, _ = spans_of(costs, groups.dimensions, batched=is_batched)
    threads = THREADS.get()
    running = max(
        sum(_peak(procedure, own, groups, span, threads) for span in large[:1]),
        sum(_peak(procedure, own, groups, span, 1) for span in small[:threads]),
    )
    split = 24 * snapshot.node_count + (48 * snapshot.edge_count if groups.edges else 0)
    kept = _BYTES_A_RUN * (len(large) + len(small)) + _BYTES_A_GROUP * len(costs)
    if _has_model(config):
        width = sum(values.nbytes for values in groups.values.node_properties.values())
        kept += 200 * int(costs.sum()) + 12 * width + 2 * _BYTES_A_RUN * len(costs)
    rows = grouping.usual_rows(settled, snapshot, groups)
    return running + split + kept + rows * _row_bytes(procedure, config, snapshot, groups)


def _peak(procedure: Procedure[Any], config: Any, groups: Groups, span: Span, threads: int) -> int:
    """The memory of one run. A batch has a copy of its points with one more coordinate."""
    excerpt, token = groups.excerpt(*span), THREADS.set(threads)
    try:
        needed = procedure.memory(config, excerpt) + excerpt.nbytes
    finally:
        THREADS.reset(token)
    if excerpt.group is None:
        return needed
    return needed + 16 * excerpt.size * (shape_of(config, excerpt).dimensions + 2)


def _row_bytes(procedure: Procedure[Any], config: Any, snapshot: Snapshot, groups: Groups) -> int:
    """A row is held by its group, then joined with the others, and perhaps put in order."""
    text = 4 + snapshot.node_ids.nbytes // snapshot.node_count
    yielded = [c for c in procedure.columns if c.name in (config.yield_ or [c.name] * c.default)]
    own = sum(8 if pa.types.is_primitive(column.type) else text for column in yielded)
    copies = 3 if procedure.writable or "branch_count" in procedure.stats.model_fields else 2
    return int(24 + copies * own + groups.names.nbytes // len(groups.names))
