"""A model of a partitioned run, against a model of each group alone."""

import numpy as np
import pytest

from densigraph.app.schema.errors import Refusal

GROUPS = [("DE", 1), ("DE", 2), ("FR", 1), (None, 1)]
WANTED = {"yield": ["cluster", "outlierScore", "probability"]}


def shops(seed, count):
    random = np.random.default_rng(seed)
    group = random.integers(len(GROUPS), size=count).tolist()
    x = (random.integers(3, size=count) * 10 + random.normal(size=count)) * (np.array(group) + 1)
    return [
        {"_id": f"{seed}-{n}", "x": x[n].item(), "land": GROUPS[of][0], "tier": GROUPS[of][1]}
        for n, of in enumerate(group)
    ]


@pytest.mark.parametrize(
    ("name", "keys"), [("hdbscan", {}), ("dbscan", {"eps": 0.2}), ("auto", {"embed": True})]
)
def test_each_row_goes_to_the_fit_of_its_group(new_graph, name, keys):
    keys = keys | {"nodeProperty": "x", "transform": "standardize"}
    old, new = shops(0, 240), shops(1, 40)
    whole = new_graph().add(old)
    whole.save(name, partitionBy=["land", "tier"], **keys)
    whole.restart()
    labels, found = whole.labels(), whole.rows("predict", model="m", nodes=new, **WANTED)
    if name != "auto":
        assert found == whole.rows(
            "predict", partitionBy=["land", "tier"], nodes=new, **keys, **WANTED
        )
    for group in GROUPS:
        alone = new_graph().add([row for row in old if (row["land"], row["tier"]) == group])
        alone.save(name, **keys)
        id_of = {cluster: labels[node] for node, cluster in alone.labels().items()} | {-1: -1}
        own = [n for n, row in enumerate(new) if (row["land"], row["tier"]) == group]
        expected = alone.rows("predict", model="m", nodes=[new[n] for n in own], **WANTED)
        assert [found[n] for n in own] == [
            row | {"cluster": id_of[row["cluster"]]} for row in expected
        ]
        node = next(iter(alone.labels()))
        links = alone.rows("explain", model="m", nodeId=node)
        links = [link | {"cluster": id_of[link["cluster"]]} for link in links]
        assert whole.rows("explain", model="m", nodeId=node) == links
    known = whole.rows("predict", model="m", nodes=[{"_id": node} for node in labels])
    assert [row["cluster"] for row in known] == list(labels.values())


def test_ids_last_when_groups_come_and_go(local):
    old = shops(0, 240)
    local.add(old).save("dbscan", nodeProperty="x", eps=3, partitionBy="land")
    before = local.labels()
    local.delete([row["_id"] for row in old if row["land"] == "DE"])
    local.add([{"_id": f"new{n}", "x": 0.0, "land": "AT"} for n in range(5)])
    preview = local.call("changes", "stats", model="m").stats["changes"]
    assert local.call("dbscan", "write", model="m").stats["changes"] == preview
    assert local.labels() == {
        node: before.get(node, max(before.values()) + 1) for node in local.labels()
    }

    table, _, notices = local.call("predict", model="m", nodes=[{"x": 0, "land": "DE"}])
    assert (table["cluster"].to_pylist(), notices[0].code) == ([-1], "unknownGroup")
    for rows, message in (
        ({"nodes": [{"x": 0}]}, "no column 'land'"),
        ({"points": [[0]]}, "Give nodes"),
    ):
        with pytest.raises(Refusal, match=message):
            local.call("predict", model="m", **rows)


def test_a_device_that_two_groups_share_leads_to_the_new_nodes_own(local):
    accounts = [{"_id": f"{land}{n}", "land": land} for land in ("DE", "FR") for n in range(6)]
    devices = [{"_id": device, "_labels": ["Device"]} for device in ("DE-only", "phone")]
    edges = [{"_from": row["_id"], "_to": "phone"} for row in accounts]
    local.add(accounts + devices, [*edges, {"_from": "DE0", "_to": "DE-only"}])
    local.save(via="Device", partitionBy="land")
    local.restart()
    new = [
        {"_from": "x", "_to": "phone"},
        {"_from": "y", "_to": "phone"},
        {"_from": "z", "_to": "DE-only"},
    ]
    lands = ["FR", "DE", "FR"]
    on_edges = {"edges": [edge | {"land": land} for edge, land in zip(new, lands, strict=True)]}
    on_nodes = {
        "edges": new,
        "nodes": [{"_id": n, "land": of} for n, of in zip("xyz", lands, strict=True)],
    }
    for rows in (on_edges, on_nodes):
        assert [row["cluster"] for row in local.rows("predict", model="m", **rows)] == [1, 0, -1]
    [link] = local.rows("explain", model="m", nodeId="FR3")
    assert (link["target"], link["through"], link["cluster"]) == ("FR0", ["phone"], 1)


@pytest.mark.parametrize("keys", [{}, {"minShared": 2}, {"embed": True}])
def test_a_saved_model_s_summary_is_that_of_its_run(local, keys):
    accounts = [{"_id": f"a{n}", "land": n % 2, "w": 1 + n % 3} for n in range(48)]
    devices = [{"_id": f"d{n}", "_labels": ["Device"]} for n in range(8)]
    uses = [
        {"_from": f"a{n}", "_to": f"d{device}"}
        for n in range(48)
        for device in (n // 16 * 2, n // 16 * 2 + 1, *[6 + n % 2] * (n < 12))
    ]
    keys = keys | {"via": "Device", "partitionBy": "land", "nodeWeight": "w"}
    local.add(accounts + devices, uses).save(**keys)
    local.restart()
    run, saved = (local.call("clusterSummary", **given) for given in (keys, {"model": "m"}))
    clusters = [row for row in run.table.to_pylist() if row["cluster"] >= 0]
    assert len(clusters) > 1
    assert all(row["shared"] and row["strength"] and row["weight"] for row in clusters)
    assert [row for row in saved.table.to_pylist() if row["cluster"] >= 0] == clusters
    assert saved.stats["exact"] == run.stats["exact"] == ("embed" not in keys)
