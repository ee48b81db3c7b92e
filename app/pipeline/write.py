"""The write mode: which properties a result goes to, and storing it there."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.algorithms.arrays import Longs
from densigraph.app.pipeline.record import NodeValues, Procedure, Renumbered
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.models import Notice
from densigraph.app.schema.validation import unknown
from densigraph.graph_store.batch import FROM, ID, LABEL, LABELS, TO, check_names
from densigraph.graph_store.errors import InvalidData, WouldReplace
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.transaction import Transaction, check_not_loaded

Writer = Callable[[], AbstractContextManager[Transaction]]

Db = dict[str, str | bool | dict[str, str]]
"""The type of the key `db`."""

_CLUSTER = "cluster"


class Targets(NamedTuple):
    """What `db` says."""

    properties: dict[str, str]
    """The property that each column goes to."""
    overwrite: bool
    """Whether values that users gave may be replaced."""


def targets_of(procedure: Procedure[Any], config: Any) -> Targets:
    """The `db` of a write's config, checked as far as is possible without the graph."""
    db = dict(config.db)
    overwrite = db.pop("overwrite", False)
    if not isinstance(overwrite, bool):
        raise Refusal("db.overwrite is true or false.", field="db")
    names = db["property"] if list(db) == ["property"] else db
    if not isinstance(names, dict):
        names = {procedure.writable[0]: names}
    if not names or not all(isinstance(name, str) and name for name in names.values()):
        raise Refusal('db must be {"property": NAME} or a map from column to NAME.', field="db")
    for column in names:
        if column not in procedure.writable:
            known = (*(() if "property" in db else ("property",)), *procedure.writable, "overwrite")
            raise Refusal(unknown("column to write", column, known), field="db")
    if len(set(names.values())) < len(names):
        raise Refusal("db sends two columns to one property. Give each its own.", field="db")
    if replaced := config.reads.intersection(names.values()):
        name = min(replaced)
        raise Refusal(
            f"The run reads {name!r}, so writing would destroy it. Name another.", field="db"
        )
    try:
        check_names(names.values(), (ID, LABELS, FROM, TO, LABEL), "node")
    except InvalidData as error:
        raise Refusal(str(error), field="db") from None
    return Targets(dict(names), overwrite)


def check_targets(targets: Targets, snapshot: Snapshot) -> None:
    """Refuse, before a run, a write to a property that users loaded."""
    if not targets.overwrite:
        try:
            for name in targets.properties.values():
                check_not_loaded(snapshot, name)
        except WouldReplace as error:
            raise _needs_overwrite(error) from None


def store(
    values: NodeValues, targets: Targets, snapshot: Snapshot, write: Writer
) -> tuple[dict[str, Any], list[Notice]]:
    """Store what a run on `snapshot` gave, in one transaction. Gives stats and notices."""
    columns = {name: values.columns[column] for column, name in targets.properties.items()}
    name = targets.properties.get(_CLUSTER)
    with write() as transaction:
        taken = np.empty(0, np.int64)
        if name is not None:
            in_run = np.append(values.rows, values.cleared)
            taken = _cluster_ids(transaction.values_outside(snapshot, in_run, name))
        if values.renumber:
            renumbered = values.renumber(transaction, taken)
        else:
            renumbered = _passing_over(taken, values, name)
        if name is not None and len(renumbered.ids):
            columns[name] = _with_ids(columns[name], renumbered.ids)
        try:
            count = transaction.write_back(
                snapshot, values.rows, columns, values.cleared, overwrite=targets.overwrite
            )
        except WouldReplace as error:
            raise _needs_overwrite(error) from None
    return {**renumbered.stats, "nodesWritten": count}, renumbered.notices


def free_ids(count: int, taken: Longs) -> Longs:
    """The `count` smallest cluster ids that are not `taken`."""
    candidates = np.arange(count + len(taken))
    return candidates[~np.isin(candidates, taken)][:count]


def _passing_over(taken: Longs, values: NodeValues, name: str | None) -> Renumbered:
    """The smallest ids that no node outside the run holds, with a notice if any id changes."""
    count = int(_cluster_ids(values.columns[_CLUSTER]).max(initial=-1)) + 1 if len(taken) else 0
    if not count or taken[0] >= count:
        return Renumbered(np.empty(0, np.int64), {}, [])
    ids = free_ids(count, taken)
    shown = ", ".join(map(str, ids[:5])) + (", …" if count > 5 else "")
    message = (
        f"Nodes outside this run already hold cluster ids in {name!r}, so this write passed over "
        f"those. Its clusters, from the largest, are stored as {shown}."
    )
    return Renumbered(ids, {}, [Notice(code="idsPassedOver", message=message)])


def _cluster_ids(values: pa.Array) -> Longs:
    """The distinct whole numbers from 0 up that some values, or lists of them, hold, ascending."""
    values = values.flatten() if pa.types.is_list(values.type) else values
    if not (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
        return np.empty(0, np.int64)
    numbers = np.asarray(pc.unique(values).drop_null())
    is_id = (numbers >= 0) & (numbers < 2**63) & (numbers == np.floor(numbers))
    return np.sort(numbers[is_id].astype(np.int64))


def _with_ids(clusters: pa.Array, ids: Longs) -> pa.Array:
    """Clusters' numbers, or lists of them, as their ids. Noise stays -1."""
    if pa.types.is_list(clusters.type):
        return pa.ListArray.from_arrays(clusters.offsets, _with_ids(clusters.values, ids))
    return pa.array(np.append(ids, -1)[np.asarray(clusters)], pa.int64())


def _needs_overwrite(error: WouldReplace) -> Refusal:
    advice = 'Name another property, or add "overwrite": true to db.'
    return Refusal(f"{error} {advice}", field="db")
