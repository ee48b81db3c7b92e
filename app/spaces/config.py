"""The keys that say which nodes to cluster and how far apart they are."""

from collections.abc import Hashable
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from densigraph.algorithms.embedding.settings import MOST_DIMENSIONS, MOST_NEIGHBOURS, Embedding
from densigraph.algorithms.transform import Transform
from densigraph.app.expressions.condition import Condition, parse_condition
from densigraph.app.schema.models import MAX_NEIGHBOURS, Config, Model

PointMetric = Literal["euclidean", "manhattan", "cosine", "haversine"]

Names = str | Annotated[list[str], Field(min_length=1, max_length=10_000)]

_Degree = Annotated[int, Field(ge=1)]

_EMBEDDING = Embedding()
_GRAPH_KEYS = (
    "weight",
    "weight_type",
    "edge_labels",
    "edge_where",
    "via",
    "min_shared",
    "max_degree",
)


def listed(names: Names | None) -> tuple[str, ...]:
    """One name, several or none, as a tuple."""
    return (names,) if isinstance(names, str) else tuple(names or ())


class EmbedConfig(Model):
    """How to place the neighbour graph."""

    neighbours: int = Field(_EMBEDDING.neighbours, ge=1, le=MOST_NEIGHBOURS)
    """How many nearest vectors each one is linked to. A graph brings its own edges."""
    dimensions: int = Field(_EMBEDDING.dimensions, ge=1, le=MOST_DIMENSIONS)
    """Those of the placement."""
    seed: int = Field(_EMBEDDING.seed, ge=0, lt=2**63)
    """Another seed gives another placement, of the same quality."""


class NodesConfig(Config):
    """Which nodes to take, and their coordinates."""

    node_property: Names | None = None
    """The coordinates: a vector property, or a list of properties. Two texts or booleans are 0
    apart if they are equal, and otherwise 1."""
    transform: Transform | Annotated[list[Transform], Field(max_length=8)] | None = None
    """Rescalings of each numeric coordinate, applied in order."""
    missing: Literal["skip", "median"] = "skip"
    """`skip` leaves out a node with a missing coordinate. `median` fills the gap with the median
    of the others, or with their commonest text."""
    node_labels: Names | None = None
    """Take only the nodes with one of these labels."""
    where: str | None = None
    """Take only the nodes that pass this GQL test on `n`, such as `n.country = 'DE'`."""
    partition_by: str | Annotated[list[str], Field(min_length=1, max_length=32)] | None = None
    """A property, or several. The nodes that agree in it are a group, and each group is clustered
    alone. Cluster ids are unique over all groups."""
    node_weight: str | None = None
    """A property: the node counts as that many nodes, in `minPts`, `minSamples` and sizes."""

    takes_categories: ClassVar[bool] = False

    @property
    def coordinate_keys(self) -> tuple[str, ...]:
        """The key that names each of the `coordinates`."""
        return ("nodeProperty",) * len(listed(self.node_property))

    @property
    def seconds_scale(self) -> float:
        """The distance that a second counts as."""
        return 1.0

    @property
    def node_test(self) -> Condition | None:
        return None if self.where is None else parse_condition(self.where, "n", "where")

    @property
    def coordinates(self) -> tuple[str, ...]:
        """The properties that place a node; none under a graph distance."""
        return listed(self.node_property)

    @property
    def transforms(self) -> list[Transform]:
        return [self.transform] if isinstance(self.transform, str) else self.transform or []

    @property
    def reads(self) -> frozenset[str]:
        return frozenset(self.coordinates + listed(self.node_weight) + listed(self.partition_by))

    @property
    def embedding(self) -> Embedding | None:
        return None

    @field_validator("min_pts", "min_samples", check_fields=False)
    @classmethod
    def _few_neighbours(cls, count: int | None, info: ValidationInfo) -> int | None:
        if info.data.get("node_weight") is None and (count or 0) > MAX_NEIGHBOURS:
            raise ValueError(f"It is at most {MAX_NEIGHBOURS} without nodeWeight")
        return count

    @model_validator(mode="after")
    def _each_coordinate_once(self) -> Self:
        if len(set(self.coordinates)) < len(self.coordinates):
            raise ValueError("A property is named twice as a coordinate. Name each once")
        return self


class DistanceConfig(NodesConfig):
    """With none of these keys, the distance is hop count."""

    metric: Literal[PointMetric, "structural"] | None = None
    """`euclidean` (the default), `manhattan` or `cosine` on `nodeProperty`; `haversine` on
    `latitude` and `longitude`; or `structural` on the edges."""
    latitude: str | None = None
    """The property that holds latitude in degrees. Distances are then in metres."""
    longitude: str | None = None
    """The property that holds longitude in degrees."""
    time: str | None = None
    """A property of timestamps, or of seconds, to take as one more coordinate. Places are then
    measured in straight lines."""
    time_scale: float | None = Field(None, gt=0, le=1e100)
    """The distance that one second of `time` counts as: metres, for places. Unset: 1."""
    weight: str | None = None
    """The edge property to take shortest paths over."""
    weight_type: Literal["length", "strength"] | None = None
    """`length` (the default), or `strength`: an edge is then 1 / weight long."""
    edge_labels: Names | None = None
    """Use only the edges with one of these labels."""
    edge_where: str | None = None
    """Use only the edges that pass this GQL test on `e`, such as
    `e.at > datetime() - duration('P30D')`."""
    via: Names | None = None
    """Labels of nodes that paths may cross, but that are not clustered or counted."""
    min_shared: int | None = Field(None, ge=1, le=1000)
    """With `via`: link two nodes only if they share at least this many via nodes."""
    max_degree: _Degree | Annotated[dict[str, _Degree], Field(max_length=1000)] | None = None
    """Ignore the edges of a node with more distinct neighbours than this. With `via`, one number
    is for the via nodes alone. `{label: n}` gives each label its own cap."""
    embed: bool | EmbedConfig = False
    """`true`, or `{neighbours, dimensions, seed}`: place the edges, or the points' nearest
    neighbours, in a few dimensions, and measure there. The result is then not exact."""

    takes_categories = True

    @property
    def embedding(self) -> Embedding | None:
        if isinstance(self.embed, EmbedConfig):
            return Embedding(**self.embed.model_dump())
        return _EMBEDDING if self.embed else None

    @property
    def coordinates(self) -> tuple[str, ...]:
        single = (self.latitude, self.longitude, self.time)
        return listed(self.node_property) + tuple(name for name in single if name is not None)

    @property
    def coordinate_keys(self) -> tuple[str, ...]:
        return super().coordinate_keys + tuple(self.given("latitude", "longitude", "time"))

    @property
    def seconds_scale(self) -> float:
        return self.time_scale or 1.0

    @property
    def edge_test(self) -> Condition | None:
        text = self.edge_where
        return None if text is None else parse_condition(text, "e", "edgeWhere")

    @property
    def point_metric(self) -> PointMetric:
        if self.metric is None or self.metric == "structural":
            return "euclidean" if self.latitude is None else "haversine"
        return self.metric

    @property
    def distance_key(self) -> Hashable:
        """Equal for two configs that give one space."""
        keys = {name: getattr(self, name) for name in _DISTANCE_FIELDS}
        for name in ("node_labels", "edge_labels", "via"):
            keys[name] = sorted(set(listed(keys[name])))
        keys["node_property"], keys["transform"] = listed(self.node_property), self.transforms
        keys["metric"] = self.point_metric if self.coordinates else self.metric
        keys["embed"] = self.embedding
        return repr(keys)

    @model_validator(mode="after")
    def _one_distance(self) -> Self:
        if self.metric == "haversine" or (self.latitude, self.longitude) != (None, None):
            self._check_globe()
        if self.time_scale and self.time is None:
            raise ValueError("timeScale needs time, the name of a property")
        if self.time is not None and self.metric == "cosine":
            raise ValueError("cosine compares directions, which a time has not. Leave one out")
        if not self.coordinates:
            self._check_graph()
        elif self.metric == "structural":
            raise ValueError("The structural metric reads the edges. Leave nodeProperty out")
        elif keys := self.given(*_GRAPH_KEYS):
            raise ValueError(
                f"{keys[0]} is for distances along edges, and this one is between coordinates. "
                "Leave one of the two out"
            )
        return self

    def _check_globe(self) -> None:
        if self.latitude is None or self.longitude is None or self.node_property is not None:
            raise ValueError(
                "The haversine metric needs latitude and longitude, each the name of a "
                "property, and no nodeProperty"
            )
        if self.metric not in (None, "haversine"):
            raise ValueError(f"latitude and longitude are for haversine, not {self.metric}")
        if self.transform:
            raise ValueError("transform would spoil degrees of latitude and longitude. Drop it")

    def _check_graph(self) -> None:
        if self.metric not in (None, "structural"):
            raise ValueError(f"The {self.metric} metric needs coordinates: give nodeProperty")
        if self.transform:
            raise ValueError("transform rescales coordinates: give nodeProperty")
        if self.missing != "skip":
            raise ValueError("missing fills gaps in coordinates: give nodeProperty")
        if self.metric == "structural" and self.weight is not None:
            raise ValueError("The structural metric sets its own edge lengths. Leave weight out")
        if self.weight_type and self.weight is None:
            raise ValueError("weightType needs weight, the name of an edge property")
        if self.min_shared and not self.via:
            raise ValueError("minShared counts shared via nodes: give their labels in via")
        if both := set(listed(self.via)) & set(listed(self.node_labels)):
            raise ValueError(f"The label {min(both)!r} is in both nodeLabels and via. Choose one")


_DISTANCE_FIELDS = sorted(DistanceConfig.model_fields.keys() - Config.model_fields.keys())
