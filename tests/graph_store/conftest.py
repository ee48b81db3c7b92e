from contextlib import closing

import pytest

from densigraph.graph_store.store import Store


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "my data?"


@pytest.fixture
def store(folder):
    """A store with the empty graph "g"."""
    with closing(Store(folder)) as store:
        store.create("g")
        yield store
