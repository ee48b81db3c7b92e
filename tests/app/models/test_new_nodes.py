"""New nodes of a graph, against distances in the graph to which each alone has been added."""

from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from densigraph.app.schema.errors import NotFound, Refusal
from densigraph.graph_store.errors import InvalidData
from tests import definitions
from tests.graph_distances import path_distances

LENGTHS = [{}, {"weight": "w"}, {"weight": "w", "weightType": "strength"}, {"metric": "structural"}]


def edge(source, target, **values):
    return {"_from": source, "_to": target, **values}


def lengths(config, edges):
    """The edges with their lengths, as `path_distances` takes them."""
    if "metric" in config:
        near = {node: {node} for ends in edges for node in ends[:2]}
        for u, v, _ in edges:
            near[u].add(v), near[v].add(u)
        similar = [
            len(near[u] & near[v]) / np.sqrt(len(near[u]) * len(near[v])) for u, v, _ in edges
        ]
        return [
            (u, v, np.floor((1 - s) * 1e12 + 1e-3) / 1e12)
            for (u, v, _), s in zip(edges, similar, strict=True)
        ]
    if "weightType" in config:
        return [(u, v, 1 / w) for u, v, w in edges]
    return [(u, v, w if "weight" in config else 1) for u, v, w in edges]


def distances(config, count, is_via, edges):
    """Between all nodes. With `minShared`, only links between nodes that share enough count."""
    if least := config.get("minShared"):
        to_via = np.full((count, count), np.inf)
        for u, v, length in edges:
            for row, via in ((u, v), (v, u)):
                if is_via[via] and not is_via[row]:
                    to_via[row, via] = min(to_via[row, via], length)
        through = to_via[:, None] + to_via
        linked = zip(*np.nonzero(np.isfinite(through).sum(axis=2) >= least), strict=True)
        edges = [(u, v, through[u, v].min()) for u, v in linked]
    return path_distances(count, *([one[part] for one in edges] for part in range(3)))


@settings(max_examples=80)
@given(st.integers(0, 2**32), st.sampled_from(LENGTHS), st.sampled_from([None, 0, 1, 2, 3]))
def test_a_new_node_is_labelled_by_its_shortest_paths(new_graph, seed, config, min_shared):
    random = np.random.default_rng(seed)
    size, count = 14, 14 if min_shared is None else 22
    is_via, ids = (
        (np.arange(count + 1) >= size) & (np.arange(count + 1) < count),
        [f"n{n:02}" for n in range(count)],
    )
    config = config | ({} if min_shared is None else {"via": "Via"})
    config |= {"minShared": min_shared} if min_shared else {}

    def ends_near(node, many):
        """Mostly of the node's own half of the graph."""
        choices = np.arange(0 if min_shared is None or random.random() < 0.1 else size, count)
        own = choices[choices % 2 == node % 2] if random.random() < 0.9 else choices
        return [
            (node, int(end), float(random.choice([0.5, 1, 2, 4])))
            for end in random.choice(own, many)
        ]

    old = [
        one
        for node in range(size)
        for one in ends_near(node, random.integers(5))
        if one[0] != one[1]
    ]
    old += [(0, count - 1, 1.0)]
    graph = new_graph().add(
        [{"_id": node, "_labels": ["Via" if n >= size else "Row"]} for n, node in enumerate(ids)],
        [edge(ids[u], ids[v], w=w) for u, v, w in old],
    )
    news = [[(count, v, w) for _, v, w in ends_near(n, random.integers(1, 6))] for n in range(5)]
    asked = [
        edge(
            *[f"new{n}", ids[v]][:: random.choice([1, -1]) if is_via[v] or count == size else 1],
            w=w,
        )
        for n, edges in enumerate(news)
        for _, v, w in edges
    ]
    fitted = lengths(config, old)
    dist = distances(config, count + 1, is_via, fitted)[:size, :size]
    to_new = [
        distances(config, count + 1, is_via, fitted + lengths(config, old + edges)[len(old) :])[
            count, :size
        ]
        for edges in news
    ]
    k, eps = int(random.integers(1, 4)), float(random.choice([0.31, 1.01, 2.01, 3.01]))

    graph.save("dbscan", eps=eps, minPts=k + 1, **config)
    graph.restart()
    labels = np.array([graph.labels()[node] for node in ids[:size]])
    core = definitions.core_distances(dist, k)
    found = graph.rows("predict", model="m", edges=asked)
    assert [row["nodeId"] for row in found] == [f"new{n}" for n in range(5)]
    assigned = graph.rows("predict", model="m", edges=asked, assignNoise=True)
    for row, with_noise, to in zip(found, assigned, to_new, strict=True):
        if to.min() > 0:
            to_cores = np.where(core <= eps, to, np.inf).round(9)
            assert row["cluster"] == (labels[to_cores.argmin()] if to_cores.min() <= eps else -1)
            to_any = np.where(labels >= 0, to, np.inf).round(9)
            nearest = labels[to_any.argmin()] if to_any.min() < np.inf else -1
            assert with_noise["cluster"] == (row["cluster"] if row["cluster"] >= 0 else nearest)

    if "metric" in config:  # sums of its lengths tie only in exact arithmetic
        return
    graph.call(
        "hdbscan",
        "write",
        model="h",
        db={"property": "h"},
        minClusterSize=3,
        minSamples=k,
        **config,
    )
    tree = definitions.Tree(dist, 3, k)
    chosen = tree.select()
    for row, to in zip(graph.rows("predict", model="h", edges=asked), to_new, strict=True):
        assert row["cluster"] == definitions.predict(dist, to, k, tree, chosen)
        if row["cluster"] >= 0:
            assert row["outlierScore"] == pytest.approx(1 - 1 / (np.sort(to)[k - 1] + 1))


def rings(local, **config):
    """Two rings of accounts, each with two devices of its own. All have used one public address."""
    accounts = [f"{ring}{n}" for ring, size in (("a", 9), ("b", 8)) for n in range(size)]
    edges = [
        edge(account, via, _label="USED", day=5, w=1)
        for account in accounts
        for via in (f"{account[0]}-phone", f"{account[0]}-card", "wifi")
    ]
    vias = dict.fromkeys(one["_to"] for one in edges)
    local.add(
        [{"_id": node} for node in accounts] + [{"_id": via, "_labels": ["Via"]} for via in vias],
        edges,
    )
    local.save(config.pop("name", "hdbscan"), via="Via", **config)
    local.restart()
    return lambda *edges, **keys: {
        row["nodeId"]: row["cluster"]
        for row in local.rows("predict", model="m", edges=edges, **keys)
    }


@pytest.mark.parametrize("keys", [{"minShared": 2}, {"maxDegree": 10}])
@pytest.mark.parametrize("embed", [False, True])
def test_a_hub_alone_ties_a_new_account_to_nothing(local, keys, embed):
    predict = rings(local, embed=embed, **keys)
    edges = [edge("in", "b-phone"), edge("wifi", "in"), edge("out", "wifi"), edge("lone", "fresh")]
    assert predict(*edges, edge("a3", "wifi")) == {"in": 1, "out": -1, "lone": -1, "a3": -1}
    assert predict(*edges, nodes=[{"_id": "b0"}, {"_id": "in"}]) == {"b0": 1, "in": 1}
    crossed = {
        via for link in local.rows("explain", model="m", nodeId="b4") for via in link["through"]
    }
    assert crossed and crossed <= {"b-phone", "b-card", *["wifi"] * ("minShared" in keys)}


def test_explain_names_every_shared_device(local):
    rings(local, minShared=2)
    assert [tuple(row.values()) for row in local.rows("explain", model="m", nodeId="b4")] == [
        ("b4", "b0", 2.0, ["b-card", "b-phone", "wifi"], 1, None)
    ]


def test_new_edges_pass_the_filters_of_the_fit(local):
    predict = rings(local, maxDegree=10, edgeLabels="USED", edgeWhere="e.day > 3")
    values = [{"day": 4, "_label": "USED"}, {}, {"day": 1}, {"_label": "SAW"}]
    found = predict(*(edge(str(n), "a-card", **of) for n, of in enumerate(values)))
    assert list(found.values()) == [0, 0, -1, -1]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"points": [[1]]}, "follows edges"),
        ({"nodes": [{"x": 1}]}, "needs an _id"),
        ({"edges": [{"source": "x", "_to": "wifi"}]}, "no _from column"),
        ({"edges": [edge("x", "wifi")]}, "no column 'w', which is the model's weight"),
        ({"edges": [edge("x", "wifi", w=-1)]}, r"edges\[0\] has -1 in 'w'"),
    ],
)
def test_edges_that_do_not_suit_the_model_are_refused(local, keys, message):
    rings(local, weight="w")
    with pytest.raises(Exception, match=message) as refusal:
        local.call("predict", model="m", **keys)
    assert isinstance(refusal.value, Refusal | InvalidData)


@pytest.mark.parametrize("keys", [{}, {"embed": True}, {"name": "dbscan", "eps": 2, "minPts": 4}])
def test_an_account_of_the_fit_is_scored_by_the_edges_that_it_is_given(local, keys):
    local.add([{"_id": "honest"}], [edge("honest", "wifi", day=5, w=1)])
    predict = rings(local, minShared=2, **keys)
    edges = [edge(node, via) for node in ("honest", "a3") for via in ("b-phone", "b-card")]
    assert predict(*edges) == {"honest": 1, "a3": 1}
    nodes = [{"_id": node} for node in ("honest", "a3", "a4")]
    assert predict(*edges, nodes=nodes) == {"honest": 1, "a3": 1, "a4": 0}
    assert predict(nodes=nodes) == {"honest": -1, "a3": 0, "a4": 0}
    [notice] = local.call("predict", model="m", edges=edges).notices
    assert notice.code == "scoredAnew" and "'honest', 'a3'" in notice.message


@pytest.mark.parametrize("keys", [{}, {"partitionBy": "city"}])
def test_a_node_of_the_fit_keeps_its_label_where_it_only_places_a_new_one(local, keys):
    edges = [edge(f"{ring}{m}", f"{ring}{n}") for ring in "ab" for m in range(5) for n in range(m)]
    nodes = [{"_id": f"{ring}{n}", "city": "Oslo"} for ring in "ab" for n in range(5)]
    local.add([*nodes, {"_id": "far", "city": "Bern"}], edges)
    local.save("dbscan", eps=1, minPts=3, **keys)
    rows = local.rows(
        "predict",
        model="m",
        nodes=[{"_id": "new", "city": "Oslo"}, {"_id": "a0"}, {"_id": "a1"}],
        edges=[edge("new", "a0"), edge("b0", "a1")],
    )
    assert [row["cluster"] for row in rows] == [0, 0, 1]
    assert local.rows("predict", model="m", edges=[edge("a1", "b0")])[0]["cluster"] == 1


def test_times_as_text_pass_the_filter_of_the_fit(local):
    local.add([{"_id": "x"}], [edge("x", "y", at=datetime(2026, 12, 5, tzinfo=UTC))])
    predict = rings(local, maxDegree=10, edgeWhere="e.at IS NULL OR e.at >= datetime('2026-12-03')")
    edges = [edge(day, "a-card", at=f"2026-12-{day}T00:00:00Z") for day in ("04", "02")]
    assert predict(*edges) == {"04": 0, "02": -1}
    with pytest.raises(Refusal, match=r"The model follows the edges where e\.at"):
        predict(edge("new", "a-card", at="soon"))


def test_messages_lead_to_the_node_and_the_input_that_are_needed(local):
    local.add([{"_id": "Account:z"}], [edge("Account:z", "wifi")])
    rings(local, minShared=2)
    [notice] = local.call("predict", model="m", nodes=[{"_id": "new"}]).notices
    assert "not those stored" in notice.message and "1 of the nodes" in notice.message
    advice = {"z": "Did you mean 'Account:z'", "wifi": "via node", "new": "its edges to predict"}
    for node, message in advice.items():
        with pytest.raises(NotFound, match=message):
            local.call("explain", model="m", nodeId=node)
    with pytest.raises(Refusal, match="a list of points"):
        local.call("predict", model="m", points=[52.52, 13.4])
    with pytest.raises(Refusal, match="has neither"):
        local.call("outline", model="m")
