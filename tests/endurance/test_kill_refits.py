"""SIGKILL during refits of one model from several clients. See `test_kill.py` for the rounds."""

import random
from itertools import count

from tests.endurance.test_kill import ROUNDS, kill_during_writes
from tests.servers import answered

GRAPH = "/v1/graphs/refitted"
CONFIG = {"nodeProperty": "x", "eps": 1, "minPts": 2, "where": "n.live"}


class Refitter:
    """Adds a pair of nodes, which is a cluster; retires an earlier pair; and refits."""

    def __init__(self, places):
        self._places, self._own = places, []
        self.acknowledged = 0

    def write(self, api):
        self._own.append(next(self._places))
        pairs = [(self._own[-1], True)] + [(place, False) for place in self._own[-4:-3]]
        rows = [{"_id": f"{x}{end}", "x": x, "live": live} for x, live in pairs for end in "ab"]
        answered(api.post(f"{GRAPH}/nodes", json=rows))
        answered(api.post(f"{GRAPH}/algo/dbscan/write", json={"model": "m"}))
        self.acknowledged += 1


def test_the_model_and_the_labels_agree_after_each_kill(serve):
    places, moments, server = count(10, 10), random.Random(0), serve()
    refitters, place_of_id = [Refitter(places) for _ in range(3)], {}
    answered(server.api.put(GRAPH), 201)
    answered(server.api.post(f"{GRAPH}/nodes", json=[{"_id": "0", "x": 0, "live": True}]))
    save = CONFIG | {"model": "m", "db": {"property": "c"}}
    answered(server.api.post(f"{GRAPH}/algo/dbscan/write", json=save))
    for _ in range(ROUNDS):
        refitters[0].write(server.api)
        kill_during_writes(server, refitters, moments.uniform(0.05, 0.6))
        server = serve(data_dir=server.data_dir)
        query = {"query": "MATCH (n) WHERE n.c IS NOT NULL RETURN n._id AS _id, n.x AS x, n.c AS c"}
        nodes = answered(server.api.post(f"{GRAPH}/query", json=query))["rows"]
        model = answered(server.api.get(f"{GRAPH}/models/m"))
        assert model["stats"]["nodeCount"] == len(nodes)
        assert model["fitCount"] > sum(refitter.acknowledged for refitter in refitters)
        for key in ("_id", "x"):
            asked = {"model": "m", "nodes": [{key: node[key]} for node in nodes]}
            found = answered(server.api.post(f"{GRAPH}/algo/predict/run", json=asked))["rows"]
            assert [row["cluster"] for row in found] == [node["c"] for node in nodes]
        assert all(place_of_id.setdefault(node["c"], node["x"]) == node["x"] for node in nodes)
