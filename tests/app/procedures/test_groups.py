"""`partitionBy` against separate runs with `where`."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext

import numpy as np
import pyarrow as pa
import pytest

from densigraph.algorithms.errors import Cancelled
from densigraph.algorithms.workers import Workers
from densigraph.app.expressions.condition import Condition
from densigraph.app.pipeline.modes import execute, parse_config
from densigraph.app.procedures.registry import PROCEDURES
from densigraph.app.schema.errors import NoUsableNodes, Refusal
from densigraph.app.schema.settings import Settings
from densigraph.app.service.runner import Runner
from densigraph.app.spaces.cache import Cache
from densigraph.app.spaces.memory import THREADS
from densigraph.graph_store.transaction import Transaction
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


def pairs(**columns):
    """Nodes that all lie at one place, so that each group of two or more is one cluster."""
    size = len(next(iter(columns.values())))
    return snapshot_of({"_id": ids_of(range(size)), "x": np.zeros(size)} | columns)


TOUCHING = {"nodeProperty": "x", "eps": 1, "minPts": 2}


def codes(answer):
    return [notice.code for notice in answer.notices]


def test_several_properties_and_missing_values_make_groups():
    snapshot = pairs(
        country=["FR", "FR", "DE", "DE", "DE", "DE", None, None, "DE"],
        rate=[0.0, -0.0, 10, 10, 9, 9, np.nan, None, None],
    )
    config = TOUCHING | {"partitionBy": ["country", "rate"]}
    answer = call(snapshot, "dbscan", config)
    assert answer.table.column_names == ["nodeId", "cluster", "pointType"]
    assert answer.table["cluster"].to_pylist() == [2, 2, 1, 1, 0, 0, 3, 3, -1]
    assert codes(answer) == ["groupWithoutValue", "groupsWithoutClusters"]
    assert (answer.stats["groupCount"], answer.stats["eps"], answer.stats["noiseCount"]) == (
        5,
        1,
        1,
    )
    summary = call(snapshot, "clusterSummary", config).table.select(["cluster", "group"])
    assert [tuple(row.values()) for row in summary.to_pylist()] == [
        (0, ["DE", "9"]),
        (1, ["DE", "10"]),
        (-1, ["DE", None]),
        (2, ["FR", "0"]),
        (3, [None, None]),
    ]


@pytest.mark.parametrize("keys", [{"eps": 1}, {}], ids=["in a batch", "one by one"])
def test_a_write_stores_unique_ids_and_clears_a_group_that_is_skipped(keys):
    transaction = Transaction(pairs(g=list("aabbcc"), y=[0, 0, 0, 0, np.nan, np.nan]))

    def write(*coordinates):
        procedure = PROCEDURES["dbscan"]
        given = {"nodeProperty": list(coordinates), "minPts": 2, "partitionBy": "g"} | keys
        config = parse_config(procedure, "write", given | {"db": {"property": "c"}})
        snapshot, writer = transaction.snapshot, lambda: nullcontext(transaction)
        answer = execute(procedure, "write", config, snapshot, Workers(), Cache(0), writer)
        return transaction.snapshot.node_property("c").to_pylist(), answer.stats["skippedCount"]

    assert write("x") == ([0, 0, 1, 1, 2, 2], 0)
    assert write("x", "y") == ([0, 0, 1, 1, None, None], 2)


def test_groups_that_cannot_share_a_batch_run_alone():
    snapshot = pairs(g=list("aabb"), v=[[0.0], [0.0], [0.0, 1.0], [0.0, 1.0]], far=[1e140] * 4)
    for keys in ({"nodeProperty": "v"}, {"nodeProperty": "far"}, {"eps": 1e200}):
        table = call(snapshot, "dbscan", TOUCHING | keys | {"partitionBy": "g"}).table
        assert table["cluster"].to_pylist() == [0, 0, 1, 1]


def test_large_groups_and_many_batches_keep_their_order(two_threads):
    sizes = [3] * 12_000 + [60_000] + [3] * 10
    group = np.repeat(np.arange(len(sizes)), sizes)
    config = TOUCHING | {"partitionBy": "g"}
    table, stats, _ = call(pairs(g=group), "dbscan", config, workers=two_threads)
    assert np.array_equal(table["cluster"], group)
    assert stats["groups"] is None
    listed = call(pairs(g=group), "dbscan", config, "stats").stats["groups"]
    assert [each["coreCount"] for each in listed] == sizes


def test_auto_measures_all_groups_by_the_same_columns_and_says_how_to_repeat_each():
    random = np.random.default_rng(0)
    x = random.normal(size=240) + np.arange(240) % 2 * 20
    snapshot = snapshot_of({"_id": ids_of(range(240)), "x": x, "g": np.arange(240) // 60 + 0.5})
    stats = call(snapshot, "auto", {"partitionBy": "g"}).stats
    assert stats["clusterCount"] == 8
    for each in stats["groups"]:
        assert each["config"]["nodeProperty"] == ["x"]
        again = call(snapshot, "hdbscan", each["config"] | {"where": f"n.g = {each['group']}"})
        assert again.stats["noiseCount"] == each["noiseCount"]


def test_predict_and_explain_stay_within_a_group():
    snapshot, config = pairs(g=list("aabbc")), TOUCHING | {"partitionBy": "g"}
    nodes = [{"x": 0.5, "g": group} for group in "bac"]
    found = call(snapshot, "predict", config | {"nodes": nodes}).table
    assert found["cluster"].to_pylist() == [1, 0, -1]
    links = call(snapshot, "explain", config | {"nodeId": "n0000003"}).table
    assert (links["target"].to_pylist(), links["cluster"].to_pylist()) == (["n0000002"], [1])


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"partitionBy": "gg"}, "partitionBy: Unknown node property 'gg'. Did you mean 'g'"),
        ({"partitionBy": "v"}, "'v' holds lists"),
        ({"partitionBy": []}, "partitionBy"),
        ({"nodeProperty": "xx"}, "Did you mean 'x'"),
        ({"nodeWeight": "weigth"}, "nodeWeight: .* Did you mean 'weight'"),
        ({"nodeProperty": "gap"}, "Every node would be skipped"),
        ({"nodeWeight": "weight"}, "group .b.: nodeWeight: node 'n0000003' has -1"),
    ],
)
def test_refusals(config, cause):
    snapshot = pairs(g=list("aabb"), v=[[1]] * 4, gap=[np.nan] * 4, weight=[1, 1, 1, -1])
    with pytest.raises(Refusal, match=cause):
        call(snapshot, "dbscan", TOUCHING | {"partitionBy": "g"} | config)


@pytest.mark.parametrize("name", ["hdbscan", "mst", "clusterSummary", "kDistance", "auto"])
@pytest.mark.parametrize("keys", [{}, {"partitionBy": "g"}])
def test_a_filter_that_nothing_passes_gives_no_rows_and_says_so(name, keys):
    answer = call(world(0), name, XY | keys | {"where": "n.y < 0"})
    assert (len(answer.table), codes(answer)[0]) == (0, "nothingPasses")
    assert answer.stats.get("groupCount") == (0 if keys else None)


def test_a_filter_on_the_clock_is_evaluated_once_a_call_and_leaves_nothing_cached(monkeypatch):
    evaluated, mask = [], Condition.mask
    monkeypatch.setattr(Condition, "mask", lambda *given: evaluated.append(1) or mask(*given))
    procedure = PROCEDURES["hdbscan"]
    config = parse_config(procedure, "stats", XY | {"where": "n.at < datetime()"})
    with closing(Runner(Settings(threads=1))) as runner:
        for count in (1, 2):
            runner.call(world(0), procedure, "stats", config, runner.workers())
            assert (len(evaluated), runner.cache.nbytes) == (count, 0)


def test_progress_is_reported_and_a_run_can_be_cancelled():
    shares = []

    def hear(phase, share):
        shares.append(share)
        if share > 0.5:
            workers.stop.set()

    workers = Workers(on_progress=hear)
    with pytest.raises(Cancelled):
        call(pairs(g=np.arange(200) // 2), "mst", {"partitionBy": "g"}, workers=workers)
    assert len(set(shares)) > 50
    assert 0.5 < max(shares) < 0.6


@pytest.mark.parametrize(
    ("name", "config", "size"),
    [
        ("hdbscan", XY | {"transform": "standardize"}, 100),
        ("dbscan", {"via": "link", "eps": 2}, 100),
        ("hdbscan", XY, 60_000),
        ("mst", XY, 1000),
        ("epsSweep", XY | {"eps": {"from": 1, "to": 4000, "step": 1}}, 30_000),
    ],
)
def test_the_estimate_is_never_under_the_peak_nor_far_over_it(name, config, size, two_threads):
    snapshot, config = _many(size), config | {"partitionBy": "g"}
    THREADS.set(2)
    estimate = call(snapshot, name, config, "estimate").stats["requiredBytes"]
    before = pa.total_allocated_bytes()
    call(world(0), name, config)  # loads the kernels
    tracemalloc.start()
    answer = call(snapshot, name, config, workers=two_threads)
    peak = tracemalloc.get_traced_memory()[1] + pa.total_allocated_bytes() - before
    tracemalloc.stop()
    assert len(answer.table)
    assert 1 <= estimate / peak <= 3


def _many(size):
    random, rows = np.random.default_rng(0), np.arange(121_000)
    labels = pa.array([[], ["link"]]).take((rows >= 120_000).astype(np.int8))
    x, y = random.random((2, len(rows)))
    nodes = {"_id": rows, "_labels": labels, "x": x, "y": y, "g": rows // size}
    edges = {"_from": rows[:120_000], "_to": random.integers(120_000, 121_000, 120_000)}
    return snapshot_of(nodes, edges)


def test_times_may_be_text():
    times = ["2031-05-17T09:30:00Z", "2031-05-17T11:30:01+02:00", "2031-05-17T09:31:00", None]
    table = call(pairs(at=times), "dbscan", TOUCHING | {"time": "at"}).table
    assert table["cluster"].to_pylist() == [0, 0, -1]


def test_a_saved_model_keeps_its_groups():
    transaction = Transaction(pairs(g=list("bbaaac"), k=[1] * 6))
    config = TOUCHING | {"partitionBy": ["g", "k"], "model": "m", "db": {"property": "c"}}
    with closing(Runner(Settings(threads=2))) as runner:

        def run(name, mode, keys):
            procedure, snapshot = PROCEDURES[name], transaction.snapshot
            parsed, writer = parse_config(procedure, mode, keys), lambda: nullcontext(transaction)
            return runner.call(snapshot, procedure, mode, parsed, runner.workers(), writer).table

        run("dbscan", "write", config)
        summary = run("clusterSummary", "run", {"model": "m"})
        assert summary["group"].to_pylist() == [["a", "1"], ["b", "1"], None]
        transaction.add_nodes(
            pa.table({"_id": ["p", "q"], "x": [0.0] * 2, "g": ["A"] * 2, "k": [1, 1]})
        )
        run("dbscan", "write", {"model": "m"})
    assert transaction.snapshot.node_property("c").to_pylist() == [1, 1, 0, 0, 0, -1, 2, 2]
