"""The results of the groups of `partitionBy`, joined into one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.algorithms.arrays import Longs, Rows
from densigraph.app.pipeline.record import NodeValues
from densigraph.app.procedures.batches import StatsByGroup
from densigraph.app.procedures.group_runs import Part, name_of
from densigraph.app.procedures.per_node import snapshot_order
from densigraph.app.schema.models import Notice
from densigraph.app.spaces.groups import Groups

_NUMBERED_BY = {"cluster": "clusterCount", "parent": "branchCount", "child": "branchCount"}
_NUMBERED_BY["links"] = "shownCount"
"""The columns whose numbers carry on from group to group, and the statistic that counts them."""


def stats_by_group(parts: Sequence[Part]) -> StatsByGroup:
    """Each statistic for every group. A group with no usable node has counts of 0, and nulls."""
    keys = next(part.stats for part in parts if not part.refusal)
    return {
        key: [
            value for part in parts for value in part.stats.get(key, [0 if is_sum(key) else None])
        ]
        for key in keys
    }


def is_sum(key: str) -> bool:
    """Whether the run's value of a statistic is the sum of the groups'."""
    return key == "totalWeight" or (key.endswith("Count") and not key.startswith("plateau"))


def total_stats(stats: StatsByGroup) -> dict[str, Any]:
    """Counts are added up. What is chosen or scored in each group is null where they differ."""
    sizes, totals = stats["nodeCount"], dict[str, Any]()
    for key, values in stats.items():
        used = [value for value, size in zip(values, sizes, strict=True) if size]
        if is_sum(key):
            totals[key] = sum(values)
        elif key in ("exact", "sampled"):
            totals[key] = all(used) if key == "exact" else any(used)
        elif key == "avgOutlierScore":
            totals[key] = float(np.average(used, weights=[size for size in sizes if size]))
        else:
            totals[key] = used[0] if used.count(used[0]) == len(used) else None
    return totals


def first_numbers(stats: StatsByGroup, *, keeps_clusters: bool) -> dict[str, Longs]:
    """For each column in `_NUMBERED_BY`, the number at which each group begins."""
    return {
        column: np.append(0, np.cumsum(stats[key]))
        for column, key in _NUMBERED_BY.items()
        if key in stats and not (keeps_clusters and column == "cluster")
    }


def joined_table(parts: Sequence[Part], groups: Groups, firsts: Mapping[str, Longs]) -> pa.Table:
    """The groups' rows one after the other, each with its `group`."""
    tables = {part.span[0]: part.table for part in parts if part.table is not None}
    table = pa.concat_tables(tables.values(), promote_options="permissive")
    group = np.repeat(list(tables), [len(each) for each in tables.values()])
    columns = {name: table[name].combine_chunks() for name in table.column_names}
    return pa.table(_carried_on(columns, group, firsts) | {"group": groups.names.take(group)})


def joined_values(
    parts: Sequence[Part], firsts: Mapping[str, Longs], node_count: int
) -> tuple[NodeValues, Rows]:
    """The values of all the groups' nodes in the snapshot's order, and each node's group."""
    each = [part.values for part in parts if part.values]
    rows, cleared = (np.concatenate([getattr(one, f) for one in each]) for f in ("rows", "cleared"))
    owners = [
        part.span[0] + (np.zeros(len(values.rows), np.int32) if part.group is None else part.group)
        for part, values in zip(parts, each, strict=True)
    ]
    used = [part for part in parts if not part.refusal]
    first_of_part = np.repeat([part.span[0] for part in parts], [len(one.rows) for one in each])
    pieces = [part.values.columns for part in used if part.values]
    columns = {name: pa.concat_arrays([piece[name] for piece in pieces]) for name in pieces[0]}
    order = snapshot_order(rows, node_count)
    columns = _carried_on(columns, first_of_part, firsts)
    columns = {name: values.take(order) for name, values in columns.items()}
    return NodeValues(rows.take(order), columns, cleared), np.concatenate(owners).take(order)


def _carried_on(
    columns: Mapping[str, pa.Array], group: Longs, firsts: Mapping[str, Longs]
) -> dict[str, pa.Array]:
    return {
        name: _shifted(values, firsts[name].take(group)) if name in firsts else values
        for name, values in columns.items()
    }


def _shifted(values: pa.Array, shifts: Longs) -> pa.Array:
    """Numbers, or lists of them, each raised by its row's shift. Noise stays -1."""
    if pa.types.is_list(values.type):
        lengths = np.diff(values.offsets)
        offsets = np.append(0, lengths.cumsum()).astype(np.int32)
        return pa.ListArray.from_arrays(offsets, _shifted(values.flatten(), shifts.repeat(lengths)))
    return pc.if_else(pc.less(values, 0), values, pc.add(values, shifts))


def joined_notices(parts: Sequence[Part], groups: Groups, stats: StatsByGroup) -> list[Notice]:
    """One notice of each kind, from the first group that has it; and those about the groups."""
    kinds: defaultdict[str, list[tuple[Part, Notice]]] = defaultdict(list)
    for part in parts:
        for notice in part.notices:
            kinds[notice.code].append((part, notice))
    kinds.pop("skippedNodes", None)
    notices = [_of_many(groups, found) for found in kinds.values()]
    if skipped := sum(stats["skippedCount"]):
        where = _some(groups, np.flatnonzero(stats["skippedCount"]))
        message = f"Skipped {skipped:,} with a missing or unusable value, in {where}."
        notices.append(Notice(code="skippedNodes", message=message))
    names = groups.names
    if (names.flatten() if pa.types.is_list(names.type) else names).null_count:
        message = (
            "The nodes with no value for partitionBy were clustered as a group of their own. "
            "To leave them out, add a where that the property IS NOT NULL."
        )
        notices.append(Notice(code="groupWithoutValue", message=message))
    if len(empty := np.flatnonzero(np.equal(stats.get("clusterCount", []), 0))):
        message = f"There is no cluster in {_some(groups, empty)}."
        notices.append(Notice(code="groupsWithoutClusters", message=message))
    return notices


def _of_many(groups: Groups, found: Sequence[tuple[Part, Notice]]) -> Notice:
    (part, notice), more = found[0], len(found) > 1
    where = "In some groups" if part.group is not None else ""
    where = where or f"In the group {name_of(groups, part.span[0])}"
    others = " Other groups have a notice of this kind too." if more else ""
    return Notice(code=notice.code, message=f"{where}: {notice.message}{others}")


def _some(groups: Groups, chosen: Longs) -> str:
    first = f"the group {name_of(groups, int(chosen[0]))}"
    return first if len(chosen) == 1 else f"{first} and {len(chosen) - 1:,} more"
