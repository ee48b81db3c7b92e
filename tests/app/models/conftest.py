"""A graph in this process, called through the runner as the service and the command call it."""

from contextlib import closing, contextmanager
from dataclasses import replace

import pyarrow as pa
import pytest

from densigraph.app.pipeline.modes import parse_config
from densigraph.app.procedures.registry import PROCEDURES
from densigraph.app.schema.settings import load_settings
from densigraph.app.service.runner import Runner
from densigraph.graph_store.encoding import decode_model, encode_model
from densigraph.graph_store.files.rows import rows_to_table
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.transaction import Transaction


class Local:
    def __init__(self, runner, snapshot=None):
        self.runner, self.snapshot = runner, snapshot or Snapshot.empty()

    @contextmanager
    def write(self):
        transaction = Transaction(self.snapshot)
        yield transaction
        self.snapshot = transaction.snapshot

    def add(self, nodes=(), edges=()):
        with self.write() as transaction:
            if nodes:
                transaction.add_nodes(rows_to_table(nodes), "always")
            if edges:
                transaction.add_edges(rows_to_table(edges))
        return self

    def delete(self, ids):
        with self.write() as transaction:
            transaction.delete_nodes(self.snapshot.rows_of(pa.array(ids, pa.string())))

    def restart(self):
        """Put the models through their bytes, and forget all that was built from them."""
        streams = {
            name: [pa.py_buffer(b"".join(pieces)) for pieces in encode_model(model)]
            for name, model in self.snapshot.models.items()
        }
        models = {name: decode_model(of) for name, of in streams.items()}
        self.snapshot = replace(self.snapshot, models=models)
        self.runner.cache.clear()

    def call(self, name, mode="run", on=None, **config):
        """`on` is an earlier snapshot to compute on, as a slow run would."""
        procedure = PROCEDURES[name]
        parsed, workers = parse_config(procedure, mode, config), self.runner.workers()
        return self.runner.call(on or self.snapshot, procedure, mode, parsed, workers, self.write)

    def rows(self, name, **config):
        return self.call(name, **config).table.to_pylist()

    def save(self, name="hdbscan", **config):
        return self.call(name, "write", model="m", db={"property": "c"}, **config)

    def labels(self, name="c"):
        """The nodes that have the property, with their values."""
        values = self.snapshot.node_property(name).to_pylist()
        pairs = zip(self.snapshot.node_ids.to_pylist(), values, strict=True)
        return {node: value for node, value in pairs if value is not None}


@pytest.fixture(scope="session")
def new_graph():
    """Makes a `Local` graph."""
    with closing(Runner(load_settings(threads=2))) as runner:
        yield lambda snapshot=None: Local(runner, snapshot)


@pytest.fixture
def local(new_graph):
    return new_graph()
