"""What a procedure is. Routes, OpenAPI, GQL, the CLI and the docs all read these records."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Generic, Literal, TypeVar

import pyarrow as pa
from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from algorithms.arrays import Rows
from algorithms.workers import Workers

if TYPE_CHECKING:
    from app.distance.cache import Cache
    from graph_store.snapshot import Snapshot

MAX_NEIGHBOURS = 10_000
"""The greatest minSamples or minPts."""


class Model(BaseModel):
    """A JSON object of the API: camelCase keys, none unknown, finite numbers."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        serialize_by_alias=True,
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
    )


class Config(Model):
    """What every procedure takes."""

    limit: int = Field(-1, ge=-1)
    """The most rows to return; -1 for all."""
    order: Literal["asc", "desc"] | None = None
    """Sort the rows by cluster."""
    yield_: list[str] | None = Field(None, alias="yield", min_length=1)
    """The columns wanted."""

    @property
    def reads(self) -> frozenset[str]:
        """The node properties that the run reads, which its write must not replace."""
        return frozenset()

    def given(self, *fields: str) -> list[str]:
        """The keys, as users write them, of those fields that the caller set."""
        named = (name for name in fields if name in self.model_fields_set)
        return [to_camel(name) for name in named if getattr(self, name) is not None]


class Stats(Model):
    """A procedure's summary, built by its fields' own names."""

    model_config = ConfigDict(validate_by_name=True)


class Notice(Model):
    """Something about a result that its reader should know."""

    code: str
    message: str


@dataclass(frozen=True)
class Column:
    """A column of a procedure's rows."""

    name: str
    type: pa.DataType
    description: str
    default: bool = True
    """False for a column that is computed only where `yield` or a write names it."""
    other_type: pa.DataType | None = None
    """The type that it has instead under some configs."""


@dataclass(frozen=True)
class Call:
    """What a procedure computes on."""

    snapshot: "Snapshot"
    workers: Workers
    cache: "Cache"
    columns: frozenset[str]
    """The columns that the mode will read: none, for `stats`."""


@dataclass(frozen=True)
class NodeValues:
    """What a write stores: for each column, one value for each of the snapshot's `rows`."""

    rows: Rows
    columns: Mapping[str, pa.Array]
    cleared: Rows
    """The nodes that the run chose but skipped. They lose what an earlier write gave them."""


@dataclass(frozen=True)
class Result:
    """What a mode renders or stores."""

    table: pa.Table
    """At least the columns that the call asked for."""
    stats: Model
    notices: list[Notice] = field(default_factory=list)
    node_values: Callable[[], NodeValues] | None = None


ConfigT = TypeVar("ConfigT", bound=Config)


@dataclass(frozen=True)
class Procedure(Generic[ConfigT]):
    """One algorithm as the service offers it."""

    name: str
    summary: str
    config: type[ConfigT]
    columns: tuple[Column, ...]
    stats: type[Model]
    """Its summary, to which the modes add `computeTimeMs` and `notices`."""
    compute: Callable[[ConfigT, Call], Result]
    memory: Callable[[ConfigT, "Snapshot"], int]
    """An upper bound, in bytes, on what `compute` needs at its peak."""
    writable: tuple[str, ...] = ()
    """The columns that `write` can store, the default one first. With none it has no `write`."""
