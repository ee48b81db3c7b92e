import pytest

from tests.servers import answered, refused


class Stored:
    """A graph on the test server."""

    def __init__(self, api, path):
        self.api, self.path = api, path

    def nodes(self, rows):
        answered(self.api.post(f"{self.path}/nodes", json=rows))
        return self

    def points(self, values, order=None):
        """Numbers or tuples, as the vector `v` of nodes whose ids sort as they are given."""
        vectors = [list(value) if isinstance(value, tuple) else [value] for value in values]
        return self.nodes(
            [{"_id": f"{n:03}", "v": vectors[n]} for n in order or range(len(values))]
        )

    def edges(self, pairs, weights=None):
        """`"AB BC"` is two edges."""
        rows = [{"_from": source, "_to": target} for source, target in pairs.split()]
        for row, weight in zip(rows, weights or (), strict=False):
            row["w"] = weight
        answered(self.api.post(f"{self.path}/edges", json=rows))
        return self

    def upload(self, route, content, media_type="text/csv", **params):
        headers = {"Content-Type": media_type}
        answered(
            self.api.post(f"{self.path}/{route}", content=content, headers=headers, params=params)
        )
        return self

    def post(self, name, mode, config):
        return self.api.post(f"{self.path}/algo/{name}/{mode}", json=config)

    def call(self, name, mode="run", **config):
        return answered(self.post(name, mode, config))

    def stats(self, name, **config):
        return self.call(name, "stats", **config)

    def rows(self, name, **config):
        return [tuple(row.values()) for row in self.call(name, **config)["rows"]]

    def column(self, name, column="cluster", **config):
        """In id order."""
        return [
            value for _, value in sorted(self.rows(name, **config, **{"yield": ["nodeId", column]}))
        ]

    def notices(self, name, **config):
        return {
            notice["code"]: notice["message"] for notice in self.stats(name, **config)["notices"]
        }

    def refusal(self, name, mode="run", **config):
        return refused(self.post(name, mode, config))


@pytest.fixture
def stored(api, graph):
    """An empty graph."""
    return Stored(api, graph)


@pytest.fixture
def fresh(api, graph):
    """Empties the test's graph, each time that it is called."""

    def empty():
        api.delete(graph)
        api.put(graph)
        return Stored(api, graph)

    return empty


@pytest.fixture
def example(api):
    return Stored(api, "/v1/graphs/example")
