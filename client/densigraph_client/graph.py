"""One stored graph."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast

from densigraph_client import batches
from densigraph_client.answers import EdgesAdded, GraphAdded, GraphInfo, NodesAdded, Result, Row
from densigraph_client.modes import Modes
from densigraph_client.resource import Resource, api_keys
from densigraph_client.serialisation import to_json
from densigraph_client.stream import Stream

if TYPE_CHECKING:
    import networkx

GraphFormat = Literal["graphml", "gml", "gexf", "node-link", "apoc-json", "edge-list"]

_FORMATS = {
    "tsv": "csv",
    "txt": "csv",
    "jsonl": "ndjson",
    "feather": "arrow",
    "npz": "npy",
    "geoparquet": "parquet",
    "geojsonl": "geojson",
}
"""The suffixes of tables that are not their format's name."""


def _entities_text(entities: Mapping[str, str] | str) -> str:
    if isinstance(entities, str):
        return entities
    return ",".join(f"{column}:{label}" for column, label in entities.items())


def _format_of(path: Path) -> str:
    suffix = path.name.lower().removesuffix(".gz").rpartition(".")[2]
    return _FORMATS.get(suffix, suffix)


class Graph(Modes):
    """Each change is all or nothing. `options` say how to read a batch, as `id_column` does."""

    def __init__(self, graphs: Resource, name: str) -> None:
        self.name, self._resource = name, graphs / name
        super().__init__(self._resource / "algo")

    def __repr__(self) -> str:
        return f"Graph({self.name!r})"

    def describe(self) -> GraphInfo:
        """Its counts, labels and property types."""
        return cast(GraphInfo, self._resource.call("GET"))

    def drop(self) -> None:
        """Delete the graph with all that it holds."""
        self._resource.call("DELETE")

    def add_nodes(self, nodes: batches.Batch | Path, **options: Any) -> NodesAdded:
        """Add nodes, merging on `_id`. Each row of an array becomes a node's `vector`."""
        return cast(NodesAdded, self._add("nodes", nodes, options))

    def add_edges(self, edges: batches.Batch | Path, **options: Any) -> EdgesAdded:
        """Add edges, and any missing ends. An array's columns are from, to and `weight`."""
        return cast(EdgesAdded, self._add("edges", edges, options))

    def add_events(
        self, events: batches.Batch | Path, entities: Mapping[str, str] | str, **options: Any
    ) -> GraphAdded:
        """Add a wide table as a graph. `entities` maps columns to labels, the central one first.

        Each of those cells is a node, and the first is joined to each of the others. With
        `key=COLUMN`, a row that is sent again adds nothing.
        """
        options["entities"] = _entities_text(entities)
        return cast(GraphAdded, self._add("events", events, options))

    def add_networkx(self, graph: "networkx.Graph", **options: Any) -> GraphAdded:
        """Add a networkx graph of any class, with its attributes as properties."""
        params = api_keys(options) | {"format": "node-link"}
        added = (self._resource / "import").call("POST", batches.node_link(graph), params)
        return cast(GraphAdded, added)

    def import_file(self, path: Path | str, format: GraphFormat, **options: Any) -> GraphAdded:
        """Add the nodes and edges of a graph file."""
        return cast(GraphAdded, self._upload("import", Path(path), options | {"format": format}))

    def export(self, format: GraphFormat) -> bytes:
        """The graph as a file, with the labels that were written back."""
        with (self._resource / "export").open("GET", params={"format": format}) as response:
            return response.read()

    def nodes(self, *, label: str | None = None, columns: Sequence[str] | None = None) -> Stream:
        """The nodes as of one moment, in the order that they were added."""
        return Stream(self._resource / "nodes", "GET", params={"label": label, "column": columns})

    def edges(self, *, label: str | None = None, columns: Sequence[str] | None = None) -> Stream:
        """The edges as of one moment, in the order that they were added."""
        return Stream(self._resource / "edges", "GET", params={"label": label, "column": columns})

    def node(self, id: str | int) -> Row:
        return cast(Row, (self._resource / "nodes" / id).call("GET"))

    def update_node(self, id: str | int, properties: Mapping[str, Any]) -> Row:
        """Set properties, and return the node. None removes one; `_labels` replaces the labels."""
        return cast(Row, (self._resource / "nodes" / id).call("PATCH", to_json(dict(properties))))

    def delete_node(self, id: str | int) -> None:
        """Delete a node with its edges."""
        (self._resource / "nodes" / id).call("DELETE")

    def delete_edges(
        self,
        *,
        source: str | int | None = None,
        target: str | int | None = None,
        label: str | None = None,
        all: bool = False,
    ) -> int:
        """Delete the edges that match every filter given, or `all`, and return how many."""
        filters = {"from": source, "to": target, "label": label}
        params = {key: str(value) for key, value in filters.items() if value is not None}
        answer = (self._resource / "edges").call("DELETE", params=params | {"all": all})
        return int(answer["deleted"])

    def write(
        self,
        procedure: str,
        property: str | Mapping[str, str] | None = None,
        /,
        *,
        overwrite: bool = False,
        **config: Any,
    ) -> Result:
        """Store each node's cluster as `property`, or several columns by a map to properties.

        Only with `overwrite` may it replace values that no procedure wrote. A refit of a saved
        `model` needs no `property`.
        """
        if property is not None:
            config["db"] = {"property": property}
        if overwrite:
            config["db"] = {**config.get("db", {}), "overwrite": True}
        return self._call(procedure, "write", config)

    def query(self, statement: str, /, **parameters: Any) -> Result:
        """Run one GQL statement. `parameters` are the values of its `$names`."""
        body = to_json({"query": statement, "parameters": parameters})
        return Result.of((self._resource / "query").call("POST", body))

    def models(self) -> list[dict[str, Any]]:
        """The descriptions of its saved models."""
        return cast(list[dict[str, Any]], (self._resource / "models").call("GET")["models"])

    def model(self, name: str) -> dict[str, Any]:
        """The description of one saved model."""
        return cast(dict[str, Any], (self._resource / "models" / name).call("GET"))

    def last_changes(self, model: str) -> Stream:
        """What the last fit of a saved model did to each cluster."""
        return Stream(self._resource / "models" / model / "changes", "GET")

    def predict(self, model: str, rows: batches.Batch | Path, /, **options: Any) -> Stream:
        """Label any number of rows by a saved model: nodes, or edges if it follows edges.

        An array's rows are points. Beside those for reading, `options` are `yield_`,
        `assign_noise`, and for a table of events `entities`, as for `add_events`.
        """
        if options.get("entities") is not None:
            options["entities"] = _entities_text(options["entities"])
        if isinstance(rows, Path):
            body, format = rows.read_bytes(), _format_of(rows)
        else:
            body, format = batches.encode(rows, "nodes")
        route = self._resource / "models" / model / "predict"
        return Stream(route, "POST", body=body, params={"format": format} | api_keys(options))

    def drop_model(self, name: str) -> None:
        """Delete a saved model. The labels that were written with it stay."""
        (self._resource / "models" / name).call("DELETE")

    def _add(self, route: str, batch: batches.Batch | Path, options: dict[str, Any]) -> Any:
        if isinstance(batch, Path):
            return self._upload(route, batch, {"format": _format_of(batch)} | options)
        body, format = batches.encode(batch, "edges" if route == "edges" else "nodes")
        return (self._resource / route).call("POST", body, api_keys(options) | {"format": format})

    def _upload(self, route: str, path: Path, options: dict[str, Any]) -> Any:
        with path.open("rb") as file:
            return (self._resource / route).call("POST", file, api_keys(options))
