"""Random small graphs with a distance config and the distances that it should mean."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from hypothesis import strategies as st

from densigraph.algorithms.workers import Workers
from densigraph.app.pipeline.modes import execute, parse_config
from densigraph.app.procedures.registry import PROCEDURES
from densigraph.app.spaces.cache import Cache
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.transaction import Transaction
from tests import definitions
from tests.graph_distances import path_distances, structural_distances


def snapshot_of(nodes, edges=None):
    """From a map of columns for the nodes, and one for the edges."""
    transaction = Transaction(Snapshot.empty())
    transaction.add_nodes(pa.table(nodes))
    if edges and len(edges["_from"]):
        transaction.add_edges(pa.table(edges))
    return transaction.snapshot


def call(snapshot, name, config, mode="run", workers=None, cache=None):
    procedure = PROCEDURES[name]
    config = parse_config(procedure, mode, config)
    return execute(procedure, mode, config, snapshot, workers or Workers(), cache or Cache(0))


def ids_of(rows):
    """Ids that sort as the rows do."""
    return [f"n{row:07}" for row in rows]


@dataclass
class Scene:
    """`dist` is among `ids`, the nodes that should be clustered, in id order."""

    snapshot: Snapshot
    config: dict
    ids: list
    dist: np.ndarray
    points: np.ndarray | None = None
    exact: bool = True
    """Whether `dist` has the very floats that the fast code finds."""

    def call(self, name, workers=None, **config):
        return call(self.snapshot, name, self.config | config, workers=workers)

    def columns(self, name, workers=None, **config):
        """Every column in id order, and the stats."""
        config["yield"] = [
            column.name for column in PROCEDURES[name].columns if column.name != "group"
        ]
        table, stats, _ = self.call(name, workers, **config)
        columns = table.sort_by("nodeId").to_pydict()
        assert columns["nodeId"] == self.ids
        return columns, stats

    def radius(self, share):
        """A distance that occurs, so that the boundary is tried, or if inexact one beside it."""
        found = np.unique(self.dist[(self.dist > 0) & np.isfinite(self.dist)])
        radius = found[int(share**2 * (len(found) - 1))] if len(found) else 1.0
        return float(radius if self.exact else radius * (1 + 1e-7))


def _shuffled(columns, random):
    return pa.table(columns).take(random.permutation(len(next(iter(columns.values())))))


def _clumps(random, size, dimensions):
    centres = random.uniform(0, 12, (4, dimensions))
    return np.abs(centres[random.integers(4, size=size)] + random.normal(size=(size, dimensions)))


@st.composite
def point_scenes(draw, metrics=("euclidean", "manhattan", "cosine", "haversine"), ties=True):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    size, metric = int(random.integers(1, 45)), draw(st.sampled_from(metrics))
    points = _clumps(random, size, 2 if metric == "haversine" else draw(st.sampled_from([2, 3, 9])))
    config, transform = {"metric": metric}, []
    exact = ties and metric in ("euclidean", "manhattan") and draw(st.booleans())
    if exact:
        points = points.round()
    elif metric == "haversine":
        points = np.column_stack([89 - 4 * points[:, 0], (points[:, 1] + 354) % 360 - 180])
    elif metric != "cosine":
        names = st.sampled_from(["standardize", "minmax", "robust"])
        transform = ["log1p"] * draw(st.booleans()) + draw(st.lists(names, max_size=2))
    if ties:
        points[random.random(size) < 0.15] = points[0]

    missing, other = random.random((2, size)) < 0.1
    missing[0] = other[0] = False
    stored = points.copy()
    stored[missing, 0] = np.nan
    nodes = {"_id": ids_of(range(size)), "_labels": [["other" if o else "item"] for o in other]}
    nodes |= {"v": stored.tolist()} | {f"x{d}": column for d, column in enumerate(stored.T)}
    config |= {"nodeLabels": "item", "transform": transform}
    if metric == "haversine":
        config |= {"latitude": "x0", "longitude": "x1"}
    else:
        config["nodeProperty"] = draw(st.sampled_from(["v", list(nodes)[3:]]))
    kept = np.flatnonzero(~missing & ~other)
    placed = definitions.transformed(points[kept], transform)
    dist = definitions.point_distances(placed, placed, metric)
    snapshot = snapshot_of(_shuffled(nodes, random))
    return Scene(snapshot, config, ids_of(kept), dist, points[kept], exact)


@st.composite
def graph_scenes(draw):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    size = int(random.integers(3, 30))
    kind = random.choice(["item", "link", "other"], size, p=[0.7, 0.2, 0.1])
    kind[:3] = "item", "link", "other"
    source = random.integers(size, size=int(random.integers(1, 3 * size)))
    target = np.where(random.random(len(source)) < 0.9, source // 6 * 6, 12)
    target = (target + random.integers(6, size=len(source))) % size
    label = np.where(random.random(len(source)) < 0.9, "kept", "dropped")
    label[0] = "kept"
    weight = random.choice([0, 0.1, 0.2, 0.5, 1, 2, 4], len(source))
    nodes = {"_id": ids_of(range(size)), "_labels": [[name] for name in kind.tolist()]}
    edges = {"_from": ids_of(source), "_to": ids_of(target), "_label": label, "w": weight}
    snapshot = snapshot_of(_shuffled(nodes, random), _shuffled(edges, random).to_pydict())

    lengths = [
        {},
        {"weight": "w"},
        {"weight": "w", "weightType": "strength"},
        {"metric": "structural"},
    ]
    choices = {"nodeLabels": ["item"], "via": "link", "edgeLabels": ["kept"], "maxDegree": 4}
    config = draw(st.sampled_from(lengths)) | {
        k: v for k, v in choices.items() if draw(st.booleans())
    }
    crossed = (kind == "link") & ("via" in config)
    clustered = kind == "item" if "nodeLabels" in config else ~crossed
    order = [*np.flatnonzero(clustered), *np.flatnonzero(crossed)]
    used = [
        (order.index(u), order.index(v), w)
        for u, v, w, name in zip(source, target, weight, label, strict=True)
        if {u, v} <= set(order) and (name == "kept" or "edgeLabels" not in config)
    ]
    dist = _graph_distances(config, len(order), used, clustered.sum())
    return Scene(snapshot, config, ids_of(np.flatnonzero(clustered)), dist)


def _graph_distances(config, node_count, edges, size):
    def degree(node):
        return len({end for u, v, _ in edges if node in (u, v) for end in (u, v)} - {node})

    def is_hub(node):
        most = config.get("maxDegree", np.inf)
        return degree(node) > most and (node >= size or "via" not in config)

    kept = [(u, v, w) for u, v, w in edges if not is_hub(u) and not is_hub(v)]
    if "weightType" in config:
        kept = [(u, v, 1 / w) for u, v, w in kept if w]
    source, target, length = ([edge[part] for edge in kept] for part in range(3))
    if "metric" in config:
        return structural_distances(node_count, source, target, size)
    return path_distances(node_count, source, target, length if "weight" in config else None, size)


scenes = st.one_of(point_scenes(), graph_scenes())
