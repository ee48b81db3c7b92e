"""The modes, each written once for all procedures. A mode only renders or stores a result."""

from collections.abc import Mapping
from functools import cache
from time import perf_counter
from typing import Annotated, Any, Literal, NamedTuple, get_args

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field, create_model

from densigraph.algorithms.workers import Workers
from densigraph.app.pipeline.record import Call, Procedure
from densigraph.app.pipeline.write import Db, check_targets, store, targets_of
from densigraph.app.pipeline.write import Writer as Writer
from densigraph.app.schema.errors import NotFound, Refusal
from densigraph.app.schema.models import Config, Model, Notice
from densigraph.app.schema.validation import unknown, validated
from densigraph.app.spaces.cache import Cache
from densigraph.graph_store.snapshot import Snapshot

Mode = Literal["run", "stream", "stats", "write", "estimate"]
MODES: tuple[Mode, ...] = get_args(Mode)
ROW_MODES = ("run", "stream")


class Answer(NamedTuple):
    """What a call gives. Only `run` and `stream` have a table."""

    table: pa.Table | None
    stats: dict[str, Any]
    notices: list[Notice]


class Estimate(Model):
    """The memory that a run would need."""

    node_count: int
    edge_count: int
    required_bytes: int
    """An upper bound on the run's peak, beyond the graph itself."""
    graph_bytes: int


def modes_of(procedure: Procedure[Any]) -> tuple[Mode, ...]:
    """The modes that make sense for a procedure."""
    return tuple(mode for mode in MODES if mode != "write" or procedure.writable)


def config_model(procedure: Procedure[Any], mode: str) -> type[Config]:
    """The model of a call's config. That of `write` also holds `db`."""
    if mode not in modes_of(procedure):
        raise NotFound(unknown(f"mode of {procedure.name}", mode, modes_of(procedure)))
    return _with_db(procedure) if mode == "write" else procedure.config


@cache
def _with_db(procedure: Procedure[Any]) -> type[Config]:
    name = procedure.name
    config: type[Config] = procedure.config
    db = Field(
        description='Where to store: {"property": NAME}, or a map from column to property. '
        'With "overwrite": true, it may replace values that no procedure wrote.',
        examples=[{"property": "cluster"}],
    )
    title = f"{name[0].upper()}{name[1:]}WriteConfig"
    if "model" in config.model_fields:  # which may bring the db that it was saved with
        return create_model(title, __base__=config, db=(Annotated[Db | None, db], None))
    return create_model(title, __base__=config, db=(Db, db))


def parse_config(procedure: Procedure[Any], mode: str, data: object) -> Config:
    """A user's config, checked as far as is possible without the graph."""
    model = config_model(procedure, mode)
    if isinstance(data, Mapping):
        if mode == "write" and data.get("db") is None and data.get("model") is None:
            raise Refusal('write needs a place to store: "db": {"property": NAME}.', field="db")
        if mode != "write" and "db" in data:
            raise Refusal(f"db is for the write mode; {mode} stores nothing.", field="db")
    config = validated(model, data)
    columns = [column.name for column in procedure.columns]
    for name in config.yield_ or ():
        if name not in columns:
            raise Refusal(unknown("column", name, columns), field="yield")
    if mode == "write" and getattr(config, "model", None) is None:
        targets_of(procedure, config)
    return config


def execute(
    procedure: Procedure[Any],
    mode: str,
    config: Config,
    snapshot: Snapshot,
    workers: Workers,
    cache: Cache,
    write: Writer | None = None,
) -> Answer:
    """Run a procedure on a snapshot in one mode. `write` opens the transaction of a write."""
    if mode == "estimate":
        return Answer(None, _estimate(procedure, config, snapshot).model_dump(), [])
    if mode == "write" and write is None:
        raise Refusal("The write mode needs a stored graph. Use run, stream or stats here.")
    if mode == "write":
        check_targets(targets_of(procedure, config), snapshot)
    started = perf_counter()
    columns = _columns_read(procedure, mode, config)
    result = procedure.compute(config, Call(snapshot, workers, cache, frozenset(columns)))
    stats = result.stats.model_dump() | {"computeTimeMs": _milliseconds_since(started)}
    if mode == "write" and write:
        assert result.node_values, "a procedure with writable columns gives their values"
        started = perf_counter()
        workers.phase("writing", 0.95, 1.0)
        stored, notices = store(
            result.node_values(), targets_of(procedure, config), snapshot, write
        )
        stats |= stored | {"writeTimeMs": _milliseconds_since(started)}
        return Answer(None, stats, result.notices + notices)
    table = _rows(procedure, config, result.table) if mode in ROW_MODES else None
    return Answer(table, stats, result.notices)


def _estimate(procedure: Procedure[Any], config: Config, snapshot: Snapshot) -> Estimate:
    return Estimate.model_validate(
        {
            "nodeCount": snapshot.node_count,
            "edgeCount": snapshot.edge_count,
            "requiredBytes": procedure.memory(config, snapshot),
            "graphBytes": snapshot.nbytes,
        }
    )


def _columns_read(procedure: Procedure[Any], mode: str, config: Config) -> list[str]:
    if mode == "write":
        return list(targets_of(procedure, config).properties)
    if mode == "stats":
        return []
    return _yielded(procedure, config) + ([_sort_column(procedure)] if config.order else [])


def _yielded(procedure: Procedure[Any], config: Config) -> list[str]:
    defaults = (column.name for column in procedure.columns if column.default)
    return list(dict.fromkeys(config.yield_ or defaults))


def _sort_column(procedure: Procedure[Any]) -> str:
    """`cluster`; for a procedure without it, its first measure, such as `weight` or `eps`."""
    return min(
        procedure.columns,
        key=lambda column: (column.name != "cluster", not pa.types.is_floating(column.type)),
    ).name


def _rows(procedure: Procedure[Any], config: Config, table: pa.Table) -> pa.Table:
    count = table.num_rows if config.limit < 0 else min(config.limit, table.num_rows)
    # Unless `yield` names it, a column that does not apply to this call is left out.
    chosen = table.select(
        [name for name in _yielded(procedure, config) if name in table.column_names]
    )
    if config.order is None:
        return chosen.slice(0, count)
    direction = "ascending" if config.order == "asc" else "descending"
    order = pc.array_sort_indices(table[_sort_column(procedure)], order=direction)
    return chosen.take(order[:count])


def _milliseconds_since(started: float) -> float:
    return round((perf_counter() - started) * 1000, 3)
