import pytest

from tests.app.http.test_query import rows
from tests.servers import answered


@pytest.fixture
def shops(api, graph):
    nodes = [{"_id": row, "x": row % 2, "shop": "ba"[row // 2]} for row in range(4)]
    api.post(f"{graph}/nodes", json=nodes).raise_for_status()
    return graph


def test_over_rest(api, shops):
    config = {"nodeProperty": "x", "eps": 1, "minPts": 2, "partitionBy": "shop"}
    stats = answered(api.post(f"{shops}/algo/dbscan/stats", json=config))
    assert [(each["group"], each["clusterCount"]) for each in stats["groups"]] == [
        ("a", 1),
        ("b", 1),
    ]
    assert (stats["groupCount"], stats["clusterCount"]) == (2, 2)


def test_in_gql(api, shops):
    query = """CALL algo.dbscan({nodeProperty: 'x', eps: 1, minPts: 2, partitionBy: 'shop'})
        YIELD cluster, group RETURN DISTINCT group, cluster ORDER BY group"""
    assert rows(api, shops, query) == [{"group": "a", "cluster": 0}, {"group": "b", "cluster": 1}]
