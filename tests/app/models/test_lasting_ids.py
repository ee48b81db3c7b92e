"""Ids that last from fit to fit, and the report of what changed."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from densigraph.app.schema.errors import NotFound, Refusal

LINE = {"nodeProperty": "x", "eps": 1, "minPts": 2}


def at(**places):
    """`a=(0, 1)` is the nodes a0 and a1, at those places."""
    return [{"_id": f"{name}{n}", "x": x} for name, xs in places.items() for n, x in enumerate(xs)]


def expected_ids(old, new, next_id):
    """The definition, for maps from node to cluster."""
    shared = Counter((old[node], new[node]) for node in old.keys() & new.keys())
    ids = {}
    for one, other in sorted(shared, key=lambda pair: (-shared[pair], pair)):
        if min(one, other) >= 0 and other not in ids and one not in ids.values():
            ids[other] = one
    for cluster in sorted(set(new.values()) - {-1, *ids}):
        ids[cluster], next_id = next_id, next_id + 1
    return {node: ids.get(cluster, -1) for node, cluster in new.items()}, next_id


def expected_report(old, new):
    def members(labels, cluster):
        return {node for node in labels if labels[node] == cluster}

    for cluster in sorted({*old.values(), *new.values()} - {-1}):
        before, after = members(old, cluster), members(new, cluster)
        related = {new.get(node, -1) for node in before} | {old.get(node, -1) for node in after}
        related = sorted(related - {-1, cluster})
        change = "same" if before == after else "changed"
        if not before:
            change = "split" if related else "new"
        elif not after:
            change = "merged" if related else "gone"
        yield cluster, change, len(after), len(after - before), len(before - after), related


days = st.dictionaries(
    st.sampled_from("abcdefghijklmnopqé") | st.text("ab", min_size=2, max_size=3),
    st.integers(0, 16),
    min_size=1,
)


@settings(max_examples=40)
@given(st.lists(days, min_size=2, max_size=4))
def test_ids_and_reports_follow_the_definition(new_graph, days):
    graph, old, next_id = new_graph(), {}, 0
    for day, places in enumerate(days):
        graph.delete([node for node in old if node not in places])
        graph.add([{"_id": node, "x": x} for node, x in places.items()])
        plain = {row["nodeId"]: row["cluster"] for row in graph.rows("dbscan", **LINE)}
        new, next_id = expected_ids(old, plain, next_id)
        report = list(expected_report(old, new))
        if day:
            assert [tuple(row.values()) for row in graph.rows("changes", model="m")] == report
            assert {row["nodeId"]: row["cluster"] for row in graph.rows("dbscan", model="m")} == new
        stats = (
            graph.call("dbscan", "write", model="m") if day else graph.save("dbscan", **LINE)
        ).stats
        assert graph.labels() == new
        assert +Counter(stats["changes"]) == Counter(row[1] for row in report)
        graph.restart()
        old = new


def test_seeds_keep_their_ids_and_new_clusters_come_after_all_of_them(local):
    rows = at(a=(0, 1, 2), b=(10, 11), c=(20, 21), z=(50,))
    seeds = [None, 7, 7, 2**40, 2**40, None, None, 2**41]
    local.add([row | {"old": seed} for row, seed in zip(rows, seeds, strict=True)])
    expected = [7, 7, 7, 2**40, 2**40, 2**41 + 1, 2**41 + 1, -1]
    assert [row["cluster"] for row in local.rows("dbscan", seedProperty="old", **LINE)] == expected
    changes = [row["change"] for row in local.rows("changes", seedProperty="old", **LINE)]
    assert changes == ["changed", "same", "gone", "new"]
    local.save("dbscan", seedProperty="old", **LINE)
    assert list(local.labels().values()) == expected
    assert local.call("dbscan", "write", model="m").stats["changes"]["same"] == 3


def test_a_nightly_write_may_seed_from_its_own_property(local):
    keys = LINE | {"seedProperty": "c", "db": {"property": "c"}}
    local.add(at(a=(0, 1))).call("dbscan", "write", **keys)
    local.add(at(b=(10, 11, 12))).call("dbscan", "write", **keys)
    assert list(local.labels().values()) == [0, 0, 1, 1, 1]


def test_a_node_that_leaves_the_run_loses_its_label(local):
    local.add(at(a=(0, 1), b=(10, 11))).save("dbscan", where="n.x < 20", **LINE)
    local.add(at(b=(30, 31)) + at(c=(15, 16))).call("dbscan", "write", model="m")
    assert local.labels() == {"a0": 0, "a1": 0, "c0": 2, "c1": 2}


def test_a_slow_refit_that_ends_last_leaves_labels_and_model_in_agreement(local):
    local.add(at(a=(0, 1))).save("dbscan", **LINE)
    earlier = local.add(at(b=(10, 11))).snapshot
    local.add(at(c=(20, 21, 22))).call("dbscan", "write", model="m")
    local.call("dbscan", "write", on=earlier, model="m")
    assert local.labels() == {"a0": 0, "a1": 0, "b0": 2, "b1": 2}
    assert [row["cluster"] for row in local.rows("predict", model="m", points=[[10], [21]])] == [
        2,
        -1,
    ]


def test_two_models_that_share_a_property_share_no_id(local):
    local.add(at(a=(0, 1), b=(10, 11)))
    for name, where in (("low", "n.x < 9"), ("high", "n.x > 9")):
        local.call("dbscan", "write", model=name, where=where, db={"property": "c"}, **LINE)
    local.add(at(c=(5, 6))).call("dbscan", "write", model="low")
    assert list(local.labels().values()) == [0, 0, 1, 1, 2, 2]


def test_a_whole_config_replaces_the_saved_one_and_keeps_the_ids(local):
    local.add(at(a=(0, 1, 2))).save("dbscan", **LINE)
    local.add(at(b=(10, 11, 12, 13)))
    answer = local.call(
        "hdbscan", "write", model="m", nodeProperty="x", minClusterSize=3, minSamples=1
    )
    assert "configChanged" in [notice.code for notice in answer.notices]
    assert local.call("hdbscan", "write", model="m").stats["changes"]["same"] == 2
    assert list(local.labels().values()) == [0, 0, 0, 1, 1, 1, 1]


@pytest.mark.parametrize(
    ("name", "mode", "keys", "message"),
    [
        ("dbscan", "write", {"model": "other"}, "no model named 'other'. To save one"),
        ("dbscan", "run", {"model": "other", **LINE}, "call the write mode"),
        ("hdbscan", "write", {"model": "m"}, "was fitted by dbscan"),
        (
            "dbscan",
            "write",
            {"model": "m", "eps": 2},
            "with nodeProperty, and this config has none",
        ),
        ("changes", "run", {"model": "m", "eps": 2}, "with nodeProperty, and this config has none"),
        ("changes", "run", LINE, "Give model or seedProperty"),
        ("dbscan", "run", {"seedProperty": "ald", **LINE}, "Unknown node property 'ald'"),
        ("dbscan", "run", {"seedProperty": "x", **LINE}, "holds float values, not integers"),
        ("dbscan", "write", {"model": "m", "db": {"property": "x"}}, "writing would destroy it"),
    ],
)
def test_a_refit_that_cannot_be_meant_is_refused(local, name, mode, keys, message):
    before = local.add(at(a=(0, 0.5))).save("dbscan", **LINE) and local.snapshot
    with pytest.raises((Refusal, NotFound), match=message):
        local.call(name, mode, **keys)
    assert local.snapshot is before
