import sys

import pytest

from densigraph_client import Client


@pytest.fixture
def client(server):
    with Client(server.url, api_key="", trust_env=False) as client:
        yield client


@pytest.fixture
def stored(client, graph):
    """The client's handle on a new empty graph."""
    return client.graph(graph.rpartition("/")[2])


@pytest.fixture(params=["arrow", "json"])
def either_way(request, monkeypatch):
    """Runs a test as if pyarrow were installed, and as if it were not."""
    if request.param == "json":
        monkeypatch.setattr(sys.modules["densigraph_client.batches"], "find_spec", lambda _: None)
