"""What a model's saved config and property mean for later calls."""

import pytest

from densigraph.app.schema.errors import Refusal

FIT = {"nodeProperty": ["x", "y"], "eps": 2, "minPts": 3}


@pytest.fixture
def shops(local):
    corners = [(x + shift, y) for shift in (0, 50) for x in (0, 1) for y in (0, 1)]
    local.add([{"_id": f"n{n}", "x": x, "y": y} for n, (x, y) in enumerate(corners)])
    local.call("dbscan", "write", model="m", db={"property": "p"}, where="n.x < 99", **FIT)
    return local


@pytest.mark.parametrize(
    ("name", "mode"), [("dbscan", "run"), ("dbscan", "stats"), ("changes", "run")]
)
def test_a_preview_names_the_keys_that_differ(shops, name, mode):
    def notices(**keys):
        found = shops.call(name, mode, model="m", **keys).notices
        return [notice.message for notice in found if notice.code == "configChanged"]

    assert notices() == []
    assert notices(**FIT) == [
        "The model 'm' would have this config, which differs from its last in: where."
    ]


def test_the_refusal_of_half_a_config_shows_the_saved_one(shops):
    with pytest.raises(Refusal, match=r'The saved config is \{.*"where": "n.x < 99"'):
        shops.call("dbscan", "stats", model="m", eps=3)


def test_two_models_share_a_property_only_on_different_nodes(shops):
    with pytest.raises(Refusal, match="The model 'm' writes 'p'"):
        shops.call("dbscan", "write", model="z", db={"property": "p"}, **FIT)
    with pytest.raises(Exception, match="no model named 'z'"):
        shops.call("dbscan", "write", model="z")
    shops.call("dbscan", "write", model="m", where="n.x < 9", **FIT)
    shops.call("dbscan", "write", model="z", db={"property": "p"}, where="n.x > 9", **FIT)
    taking = {"model": "all", "db": {"property": "p", "overwrite": True}}
    assert shops.call("dbscan", "write", **taking, **FIT).stats["clusterCount"] == 2


def test_outline_draws_the_saved_fit(shops):
    expected = shops.rows("outline", hull="convex", **FIT)
    shops.add([{"_id": "n0", "x": -30}])
    assert len(expected) == 2
    assert shops.rows("outline", model="m", hull="convex") == expected
