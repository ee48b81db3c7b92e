"""`partitionBy` against separate runs with `where`."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

from densigraph.algorithms.workers import Workers
from densigraph.app.procedures.registry import PROCEDURES
from densigraph.app.schema.errors import NoUsableNodes
from tests.app.procedures.scenes import call, ids_of, snapshot_of

NUMBERED = {
    "cluster": "clusterCount",
    "parent": "branchCount",
    "child": "branchCount",
    "links": "shownCount",
}
XY = {"nodeProperty": ["x", "y"]}
POINTS = [
    XY,
    {"nodeProperty": ["i", "j"]},
    {"nodeProperty": ["i", "j"], "metric": "manhattan", "nodeWeight": "w"},
    XY | {"transform": "standardize", "nodeWeight": "w"},
    {"nodeProperty": "x", "transform": "standardize", "nodeLabels": "item"},
    {"nodeProperty": "v", "transform": ["log1p", "robust", "minmax"]},
    {"nodeProperty": "v", "metric": "cosine"},
    {"latitude": "i", "longitude": "j"},
    {"nodeProperty": ["x", "kind"], "missing": "median"},
    XY | {"time": "at", "timeScale": 0.1, "where": "n.w > 0"},
]
GRAPHS = [
    {"nodeLabels": "item"},
    {"nodeLabels": "item", "weight": "length", "maxDegree": 6},
    {"via": "link", "weight": "length", "edgeWhere": "e.length < 3"},
    {"via": "link", "maxDegree": {"link": 4}, "nodeWeight": "w"},
    {"via": "link", "nodeLabels": "item", "metric": "structural", "edgeLabels": "near"},
    {"via": "link", "minShared": 2},
]


def world(seed, sizes=(40, 2, 25, 1, 25, 7, 30)):
    """Groups that overlap in space and share edges and via nodes, with ties and gaps.

    The last group has no value of `g`, and neither have the via nodes.
    """
    random = np.random.default_rng(seed)
    group = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    size, links = len(group), 25
    count = size + links
    scale = np.append(1 + group, np.ones(links))[:, None]
    points = np.abs(random.integers(3, size=(count, 1)) * 6 + random.normal(size=(count, 6)))
    points[random.random(count) < 0.25] = points[0]
    x, y = (points * scale).T[:2]
    x[random.random(count) < 0.05] = np.nan
    group = np.append(group, np.full(links, len(sizes) - 1))
    nodes = {
        "_id": ids_of(range(count)),
        "_labels": [["item"]] * size + [["link"]] * links,
        "g": pa.array(3 * group, mask=group == len(sizes) - 1),
        "x": x,
        "y": y,
        "i": points[:, 0].round(),
        "j": points[:, 1].round(),
        "v": (points * scale).tolist(),
        "w": random.choice([0, 0.5, 1, 1, 2, 6], count),
        "kind": random.choice(["a", "b"], count),
        "at": pa.array(random.integers(10**7, size=count) + 10**15, pa.timestamp("us", "UTC")),
    }
    source = np.append(random.integers(size, size=8 * size), random.integers(size, count, 4))
    target = np.append(
        np.where(
            random.random(8 * size) < 0.3,
            size + (source[:-4] % 5 * 4 + random.integers(4, size=8 * size)),
            random.integers(size, size=8 * size),
        ),
        random.integers(size, count, 4),
    )
    edges = {
        "_from": ids_of(source),
        "_to": ids_of(target),
        "_label": random.choice(["near", "far"], len(source), p=[0.8, 0.2]),
        "length": random.choice([0, 0, 0.5, 1, 2, 4], len(source)),
    }
    return snapshot_of(pa.table(nodes).take(random.permutation(count)), edges)


def separate_runs(snapshot, name, config, groups):
    """The rows and the stats that one run for each group gives, with numbers carried on."""
    rows, stats, firsts = [], [], dict.fromkeys(NUMBERED, 0)
    for group in groups:
        test = "n.g IS NULL" if group is None else f"n.g = {group}"
        where = f"{config.get('where', 'true')} AND {test}"
        try:
            table, own, _ = call(snapshot, name, config | {"where": where})
        except NoUsableNodes:
            stats.append(None)
            continue
        for row in table.to_pylist():
            for column, first in firsts.items():
                if isinstance(row.get(column), list):
                    row[column] = [number + first for number in row[column]]
                elif row.get(column) is not None and row[column] >= 0:
                    row[column] += first
            rows.append(row | {"group": group})
        if "clusterProperty" not in config:
            firsts = {column: firsts[column] + own.get(key, 0) for column, key in NUMBERED.items()}
        stats.append(own)
    return rows, stats


def assert_like_separate_runs(snapshot, name, config, workers=None):
    config = config | {"yield": [column.name for column in PROCEDURES[name].columns]}
    table, stats, _ = call(snapshot, name, config | {"partitionBy": "g"}, workers=workers)
    groups = [each["group"] for each in stats["groups"]]
    assert groups[:-1] == sorted(groups[:-1], key=int)
    rows, own_stats = separate_runs(snapshot, name, config, groups)
    found = sorted(table.to_pylist(), key=lambda row: groups.index(row["group"]))
    if name in ("layout", "subclu"):  # where a group's nodes come in the order of their ids
        found, rows = (sorted(map(repr, each)) for each in (found, rows))
    assert found == rows
    for listed, own in zip(stats["groups"], own_stats, strict=True):
        if own is None:
            assert listed["nodeCount"] == 0 < listed["skippedCount"]
            continue
        for key in own.keys() - {"computeTimeMs", "config"}:
            is_mean = key == "avgOutlierScore" and own[key]
            assert listed[key] == (pytest.approx(own[key], rel=1e-12) if is_mean else own[key]), key
    whole = call(snapshot, "kDistance", _distance(config), "stats").stats
    if name != "layout":
        assert (
            stats["nodeCount"] + stats["skippedCount"] == whole["nodeCount"] + whole["skippedCount"]
        )
    if "clusterCount" in stats:
        assert stats["clusterCount"] == sum(own["clusterCount"] for own in own_stats if own)
    return table, stats


def _distance(config):
    keys = "nodeLabels", "via", "where"
    return {key: config[key] for key in keys if key in config}


@pytest.fixture(scope="module")
def two_threads():
    with ThreadPoolExecutor(2) as pool:
        yield Workers(pool, 2)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("distance", POINTS + GRAPHS, ids=str)
def test_batches_give_what_separate_runs_give(distance, seed, two_threads):
    random, snapshot = np.random.default_rng([seed, len(str(distance))]), world(seed)
    hdbscan = {
        "minClusterSize": int(random.integers(2, 6)),
        "minSamples": int(random.integers(1, 5)),
        "clusterSelectionMethod": str(random.choice(["eom", "leaf"])),
        "clusterSelectionEpsilon": float(random.choice([0, 1])),
        "allowSingleCluster": [None, True, False][seed],
        "borderRatio": float(random.choice([0, 2])),
    }
    eps = 2e5 if "latitude" in distance else 0.1 if distance.get("metric") == "cosine" else 2.0
    dbscan = {"eps": eps, "minPts": int(random.integers(1, 6))}
    for name, keys in (("hdbscan", hdbscan), ("dbscan", dbscan)):
        config = distance | keys | {"assignNoise": seed == 1}
        assert_like_separate_runs(snapshot, name, config, two_threads if seed % 2 else None)


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("auto", {}),
        ("levels", {}),
        ("hdbscan", {"minClusterSize": "auto", "embed": True}),
        ("dbscan", {}),
        ("mst", {}),
        ("condensedTree", {"minClusterSize": 3, "minSamples": 2}),
        ("kDistance", {}),
        ("epsSweep", {}),
        (
            "clusterSummary",
            {"minSamples": 2, "properties": ["y", "kind"], "edgeProperties": "length"},
        ),
        ("clusterSummary", {"clusterProperty": "i"}),
        ("evaluate", {"minSamples": 2, "classProperty": "kind"}),
        ("layout", {}),
    ],
)
@pytest.mark.parametrize("distance", [POINTS[3] | {"nodeLabels": "item"}, GRAPHS[2]], ids=str)
def test_every_procedure_gives_what_separate_runs_give(name, keys, distance, two_threads):
    table, _ = assert_like_separate_runs(world(5, (40, 2, 30)), name, distance | keys, two_threads)
    assert len(table)


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("subclu", {"nodeProperty": ["x", "i", "j"], "eps": 0.7, "keepRedundant": True}),
        ("outline", XY | {"minSamples": 2}),
    ],
)
def test_procedures_of_points_alone_give_what_separate_runs_give(name, config):
    _, stats = assert_like_separate_runs(world(6), name, config)
    assert stats["clusterCount"] > 3
