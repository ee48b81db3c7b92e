"""What `model` and `seedProperty` add to a procedure: ids that last, and a model that is saved."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import create_model

from densigraph.algorithms.arrays import NOISE, Longs, Rows
from densigraph.algorithms.models.lasting_ids import (
    CHANGES,
    NO_IDS,
    Changes,
    Earlier,
    LastingIds,
    keep_ids,
)
from densigraph.app.models.config import Keys, LastingKeys, fit_keys, saved_model, with_saved_config
from densigraph.app.models.ids import places_of_sorted
from densigraph.app.models.saving import in_id_order, model_of, with_ids
from densigraph.app.pipeline.record import Call, Fit, Procedure, Renumbered, Result
from densigraph.app.pipeline.write import targets_of
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.models import Notice, Stats
from densigraph.app.spaces.names import as_integers, node_values
from densigraph.graph_store.errors import WouldReplace
from densigraph.graph_store.models import SavedModel
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.transaction import Transaction

_GREATEST_SEED = 2**53
_MATCHING_BYTES_A_NODE = 32
_FREED_BYTES_A_NODE = 32


class ChangeCounts(Stats):
    """How many clusters had each kind of change."""

    same: int
    changed: int
    new: int
    merged: int
    split: int
    gone: int


class _LastingStats(Stats):
    changes: ChangeCounts | None = None
    """With `model` or `seedProperty`: how many clusters are `same`, `changed`, `new`, `merged`,
    `split` and `gone`."""


def with_models(procedure: Procedure[Any]) -> Procedure[Any]:
    """The procedure, with the keys `model` and `seedProperty`. Its results must have `fits`."""
    config, stats = (
        create_model(base.__name__, __base__=(added, base), __doc__=base.__doc__)
        for added, base in ((LastingKeys, procedure.config), (_LastingStats, procedure.stats))
    )
    return replace(
        procedure,
        config=config,
        stats=stats,
        compute=partial(_compute, procedure, stats),
        memory=partial(_memory, procedure),
        complete=partial(with_saved_config, procedure.name),
    )


class Run:
    """A procedure's result, ready to be matched with an earlier one."""

    def __init__(self, procedure: Procedure[Any], config: Any, call: Call) -> None:
        self.procedure, self.config, self.snapshot = procedure, config, call.snapshot
        self.result = procedure.compute(config, replace(call, columns=call.columns | {"cluster"}))
        assert self.result.node_values
        self.values = self.result.node_values()

    def model(self) -> SavedModel:
        """The model, which still lacks its clusters' ids."""
        return model_of(self.fits, self._keys, self.rows, self.node_ids, self.snapshot)

    def config_notices(self, name: str | None, saved: SavedModel | None) -> list[Notice]:
        """A notice of the keys in which this run differs from the model's last fit, if any."""
        if saved is None:
            return []
        old = saved.description["config"] | {"procedure": saved.description["procedure"]}
        new = self._keys | {"procedure": self.procedure.name}
        changed = ", ".join(key for key in old | new if old.get(key) != new.get(key))
        has = "now has" if self.targets else "would have"
        message = (
            f"The model {name!r} {has} this config, which differs from its last in: {changed}."
        )
        return [Notice(code="configChanged", message=message)] if changed else []

    @property
    def _keys(self) -> Keys:
        return {key: value for key, value in fit_keys(self.config).items() if value is not None}

    @cached_property
    def fits(self) -> Sequence[Fit]:
        assert self.result.fits
        return self.result.fits()

    @cached_property
    def rows(self) -> Rows:
        """The snapshot's rows of the run's nodes, in id order."""
        if self.config.partition_by is None:
            return self.fits[0].nodes.rows
        return in_id_order(self.values.rows, self.snapshot)

    @cached_property
    def node_ids(self) -> pa.Array:
        return self.snapshot.node_ids.take(self.rows)

    @cached_property
    def labels(self) -> Rows:
        """The cluster of each of `rows`, as the run numbered them."""
        by_row = np.empty(self.snapshot.node_count, np.int32)
        by_row[self.values.rows] = np.asarray(self.values.columns["cluster"])
        return by_row.take(self.rows)

    def keep_ids(
        self, saved: SavedModel | None, seed_property: str | None, taken: Longs = NO_IDS
    ) -> LastingIds:
        """Ids that follow the seeds, or else a saved model, or else nothing."""
        next_id = saved.description["nextId"] if saved else 0
        if seed_property is not None:
            seeds = self._seeds(seed_property)
            members = seeds[np.append(self.values.rows, self.values.cleared)]
            earlier = Earlier.of(members, np.arange(len(self.values.rows)))
            labels = np.asarray(self.values.columns["cluster"])
            return keep_ids(labels, earlier, max(next_id, int(seeds.max(initial=-1)) + 1), taken)
        if saved is None:
            earlier = Earlier.of(NO_IDS, np.full(len(self.labels), -1))
        else:
            places = places_of_sorted(saved.arrays["nodeIds"], self.node_ids)
            earlier = Earlier.of(saved.arrays["clusters"], places)
        return keep_ids(self.labels, earlier, next_id, taken)

    def _seeds(self, name: str) -> Longs:
        """Each node's earlier id, or -1. A first write may name the property that it will make."""
        snapshot = self.snapshot
        if name not in snapshot.node_types and name in self.targets.values():
            return np.full(snapshot.node_count, NOISE)
        values = as_integers(node_values(snapshot, name, "seedProperty"), name, "seedProperty")
        seeds: Longs = np.asarray(values.fill_null(NOISE))
        if seeds.max(initial=0) > _GREATEST_SEED:
            message = f"{name!r} holds {seeds.max()}, and an id is at most 2^53."
            raise Refusal(f"seedProperty: {message}", field="seedProperty")
        return seeds

    @property
    def targets(self) -> dict[str, str]:
        """The property that each column goes to; none outside the write mode."""
        has_db = getattr(self.config, "db", None) is not None
        return targets_of(self.procedure, self.config).properties if has_db else {}


def changes_table(changes: Changes) -> pa.Table:
    """The rows of the procedure `changes`."""
    related = pa.ListArray.from_arrays(changes.related_start.astype(np.int32), changes.related)
    return pa.table(
        {
            "cluster": changes.cluster,
            "change": pa.array(CHANGES).take(changes.change),
            "size": changes.size,
            "joined": changes.joined,
            "left": changes.left,
            "related": related,
        }
    )


def saving_bytes(procedure: Procedure[Any], config: Any, snapshot: Snapshot) -> int:
    """What a model's copies of ids and values take, beyond what the fit's search has freed."""
    columns = snapshot.node_columns
    names = config.coordinates or (columns if procedure.name == "auto" else ())  # it may choose any
    copied = [columns[name] for name in names if name in columns]
    held = snapshot.node_set.ids.nbytes + sum(column.nbytes for column in copied)
    return max(held - _FREED_BYTES_A_NODE * snapshot.node_count, 0)


def _memory(procedure: Procedure[Any], config: Any, snapshot: Snapshot) -> int:
    needed = procedure.memory(config, snapshot)
    if config.model is not None:
        needed += saving_bytes(procedure, config, snapshot)
    if config.model is not None or config.seed_property is not None:
        needed += _MATCHING_BYTES_A_NODE * snapshot.node_count
    return needed


def _compute(procedure: Procedure[Any], stats: Any, config: Any, call: Call) -> Result:
    if config.model is None and config.seed_property is None:
        return procedure.compute(config, call)
    run = Run(procedure, config, call)
    if run.targets:
        model = None if config.model is None else run.model()
        values = replace(run.values, renumber=partial(_renumber, run, model))
        return replace(run.result, node_values=lambda: values)
    saved = None if config.model is None else saved_model(call.snapshot, config.model)
    kept = run.keep_ids(saved, config.seed_property)
    table = run.result.table
    ids = np.append(kept.ids, NOISE)[table["cluster"].to_numpy()]
    table = table.set_column(table.column_names.index("cluster"), "cluster", pa.array(ids))
    counted = stats(**dict(run.result.stats), changes=kept.changes.counts())
    notices = [*run.result.notices, *run.config_notices(config.model, saved)]
    return replace(run.result, table=table, stats=counted, notices=notices)


def _renumber(
    run: Run, model: SavedModel | None, transaction: Transaction, taken: Longs
) -> Renumbered:
    """Match the run with the model as it is now, which another write may have refitted since."""
    if model is None:
        kept = run.keep_ids(None, run.config.seed_property, taken)
        return Renumbered(kept.ids, {"changes": kept.changes.counts()}, [])
    name, snapshot = run.config.model, transaction.snapshot
    earlier = saved_model(snapshot, name) if name in snapshot.models else None
    _check_properties_are_free(run, earlier, snapshot)
    kept = run.keep_ids(earlier, run.config.seed_property, taken)
    counts, now = kept.changes.counts(), datetime.now(UTC).isoformat(timespec="seconds")
    model = with_ids(
        model,
        np.append(kept.ids, NOISE).take(run.labels),
        kept.changes,
        procedure=run.procedure.name,
        db=run.config.db,
        properties=run.targets,
        stats=run.result.stats.model_dump(mode="json"),
        changes=counts,
        nextId=kept.next_id,
        createdAt=earlier.description["createdAt"] if earlier else now,
        fittedAt=now,
        fitCount=earlier.description["fitCount"] + 1 if earlier else 1,
    )
    if earlier:
        _clear_leavers(transaction, earlier, model)
    transaction.put_model(name, model)
    return Renumbered(kept.ids, {"changes": counts}, run.config_notices(name, earlier))


def _clear_leavers(transaction: Transaction, earlier: SavedModel, model: SavedModel) -> None:
    """Take what the earlier fit wrote from the nodes that are no longer in the model.

    A node whose label is no longer the earlier fit's has been given it by someone else.
    """
    old_ids, snapshot = earlier.arrays["nodeIds"], transaction.snapshot
    before, now = earlier.description["properties"], model.description["properties"]
    names = [name for name in before.values() if name in now.values()]
    names = [name for name in names if name in snapshot.node_types]
    left = np.flatnonzero(places_of_sorted(model.arrays["nodeIds"], old_ids) < 0)
    if not names or not len(left):
        return
    rows = snapshot.rows_of(old_ids.take(left))
    left, rows = left[rows >= 0], rows[rows >= 0]
    if snapshot.node_types.get(before.get("cluster")) == pa.int64():
        held = snapshot.node_property(before["cluster"], rows).fill_null(NOISE - 1)
        rows = rows[np.asarray(held) == earlier.arrays["clusters"][left]]
    for name in names if len(rows) else ():
        nothing = {name: pa.array([], snapshot.node_types[name])}
        with suppress(WouldReplace):  # a user has set some of them, so they are the user's
            transaction.write_back(snapshot, [], nothing, rows)


def _check_properties_are_free(run: Run, earlier: SavedModel | None, snapshot: Snapshot) -> None:
    """Refuse to take up a property that another model writes on any of the same nodes."""
    own = earlier.description["properties"].values() if earlier else ()
    wanted = set(run.targets.values()).difference(own)
    if not wanted or run.config.db.get("overwrite"):
        return
    for name in sorted(snapshot.models.keys() - {run.config.model}):
        other = snapshot.model(name)
        shared = wanted.intersection(other.description["properties"].values())
        if shared and (places_of_sorted(other.arrays["nodeIds"], run.node_ids) >= 0).any():
            raise Refusal(
                f"The model {name!r} writes {min(shared)!r} on some of these nodes. Write to "
                'another property, delete that model, or give "overwrite": true in db.',
                field="db",
            )
