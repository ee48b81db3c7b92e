"""Clients that change a graph at random, and know exactly what it must then hold."""

import random
from collections import defaultdict
from typing import NamedTuple

import httpx

from tests.servers import answered

PLACES = 8
"""A node's `x` is one of this many integers, so DBSCAN's clusters are the crowded ones."""


class Holding(NamedTuple):
    """A writer's rows: its nodes by id, and its edges as sorted (from, to, step)."""

    nodes: dict
    edges: list

    def without(self, ids):
        nodes = {id: node for id, node in self.nodes.items() if id not in ids}
        return Holding(nodes, [e for e in self.edges if e[0] in nodes and e[1] in nodes])

    def merged(self, rows):
        changed = {row["_id"]: self.nodes.get(row["_id"], {}) | row for row in rows}
        return self._replace(nodes=self.nodes | changed)


class Writer:
    """Owns the rows of a graph that bear its label. One that is `alone` drops the graph, too.

    `held` is what the server has acknowledged, and `sent` is that with the write in flight.
    Either is None where there is no graph.
    """

    def __init__(self, graph, label, most_nodes, *, alone=False):
        self.path, self.label, self._most = f"/v1/graphs/{graph}", label, most_nodes
        self.random = random.Random(label)
        self.held = self.sent = None if alone else Holding({}, [])
        self.acknowledged = 0
        self._weights = {
            self._add_nodes: 8,
            self._add_edges: 6,
            self._write_back: 8,
            self._patch_node: 3,
            self._delete_node: 3,
            self._delete_place: 2,
            self._delete_edges: 2,
            self._drop: int(alone),
        }

    def write(self, api):
        """Make one write, and wait for its acknowledgement."""
        if self.held is None:
            self.sent, method, path, options = Holding({}, []), "PUT", "", {}
        elif not self.held.nodes:
            self.sent, method, path, options = self._add_nodes()
        else:
            [change] = self.random.choices([*self._weights], self._weights.values())
            self.sent, method, path, options = change()
        response = api.request(method, self.path + path, **options)
        assert response.is_success, response.text
        self.held = self.sent
        self.acknowledged += 1

    def read(self, api):
        """What the server holds of this writer's."""
        page = {"label": self.label, "limit": -1}
        response = api.get(f"{self.path}/nodes", params=page)
        if response.status_code == httpx.codes.NOT_FOUND:
            return None
        nodes = {
            row["_id"]: {key: value for key, value in row.items() if value is not None}
            for row in answered(response)["rows"]
        }
        edges = answered(api.get(f"{self.path}/edges", params=page))["rows"]
        return Holding(nodes, sorted((row["_from"], row["_to"], row["step"]) for row in edges))

    def clustering(self):
        """A DBSCAN config for this writer's nodes, and the cluster that it must give each."""
        least = self.random.randint(2, 2 + len(self.held.nodes) // PLACES)
        places = defaultdict(list)
        for id, node in self.held.nodes.items():
            places[node["x"]].append(id)
        ranked = sorted(places.values(), key=lambda ids: (-len(ids), min(ids)))
        config = {"nodeLabels": [self.label], "nodeProperty": ["x"], "eps": 0.5, "minPts": least}
        return config, {
            id: rank if len(ids) >= least else -1 for rank, ids in enumerate(ranked) for id in ids
        }

    def _add_nodes(self):
        numbers = self.random.sample(range(self._most), self._batch_size())
        same = {"_labels": [self.label], "step": self.acknowledged}
        rows = [
            {"_id": f"{self.label}-{number}", "x": self.random.randrange(PLACES), **same}
            for number in numbers
        ]
        return self.held.merged(rows), "POST", "/nodes", {"json": rows}

    def _add_edges(self):
        ids, size, step = [*self.held.nodes], self._batch_size(), self.acknowledged
        ends = [self.random.choices(ids, k=2) for _ in range(size)]
        rows = [{"_from": a, "_to": b, "_label": self.label, "step": step} for a, b in ends]
        edges = sorted(self.held.edges + [(a, b, step) for a, b in ends])
        return self.held._replace(edges=edges), "POST", "/edges", {"json": rows}

    def _write_back(self):
        config, clusters = self.clustering()
        names = {"cluster": f"{self.label}_cluster", "pointType": f"{self.label}_type"}
        rows = [
            {"_id": id, names["cluster"]: c, names["pointType"]: "noise" if c < 0 else "core"}
            for id, c in clusters.items()
        ]
        body = config | {"db": {"property": names}}
        return self.held.merged(rows), "POST", "/algo/dbscan/write", {"json": body}

    def _patch_node(self):
        id, changes = self._any_id(), {"step": self.acknowledged}
        return (
            self.held.merged([{"_id": id, **changes}]),
            "PATCH",
            f"/nodes/{id}",
            {"json": changes},
        )

    def _delete_node(self):
        id = self._any_id()
        return self.held.without({id}), "DELETE", f"/nodes/{id}", {}

    def _delete_place(self):
        x = self.random.randrange(PLACES)
        ids = {id for id, node in self.held.nodes.items() if node["x"] == x}
        query = f"MATCH (n:{self.label} WHERE n.x = {x}) DETACH DELETE n"
        return self.held.without(ids), "POST", "/query", {"json": {"query": query}}

    def _delete_edges(self):
        return self.held._replace(edges=[]), "DELETE", "/edges", {"params": {"label": self.label}}

    def _drop(self):
        return None, "DELETE", "", {}

    def _any_id(self):
        return self.random.choice([*self.held.nodes])

    def _batch_size(self):
        return round(self._most ** self.random.random())
