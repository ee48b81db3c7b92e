"""The base models of the API's JSON objects."""

from typing import Literal

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from densigraph.graph_store.documented import Documented

MAX_NEIGHBOURS = 10_000
"""The greatest minSamples or minPts, where nodes have no weights."""


class Model(Documented):
    """A JSON object of the API: camelCase keys, none unknown, finite numbers."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        serialize_by_alias=True,
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
    )


class Config(Model):
    """What every procedure takes."""

    model_config = ConfigDict(defer_build=True)  # a process uses few of the procedures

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

    model_config = ConfigDict(validate_by_name=True, defer_build=True)


class Notice(Model):
    """Something about a result that its reader should know."""

    code: str
    message: str
