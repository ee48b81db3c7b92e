import json
import sys
from itertools import count

import pytest

from densigraph.app.gql.execution import execute
from densigraph.app.schema.settings import Settings
from densigraph.app.service.engine import Engine
from densigraph.app.service.residence import Residence
from densigraph.app.service.task import Task
from densigraph.graph_store.files.writers import write_table

PEOPLE = """
INSERT (a:user {_id: 'a', age: 30, name: 'Ann', tags: ['x', 'y'], born: datetime('2001-02-03')}),
       (b:user&admin {_id: 'b', age: 20, name: 'bo', score: 0.5}),
       (c:user {_id: '7', age: 30, zero: 0}), (d:device {_id: 'd'}),
       (a)-[:knows {km: 1}]->(b), (b)-[:knows {km: 2}]->(c), (a)-[:uses]->(d), (d)-[:pings]->(d)
"""
_names = count()


@pytest.fixture(scope="session")
def engine(tmp_path_factory):
    engine = Engine(Settings(data_dir=tmp_path_factory.mktemp("gql"), memory_budget="400MiB"))
    engine.budget.residence = Residence(sys.maxsize)  # the process also holds other tests' data
    yield engine
    engine.close()


class Graph:
    """A fresh graph. Calling it runs a statement, and gives its rows as JSON has them."""

    def __init__(self, engine):
        self.engine, self.name = engine, f"g{next(_names)}"
        engine.store.create(self.name)

    def rows(self, text, task=None, **parameters):
        task = task or Task("query", self.name)
        table = execute(self.engine, self.name, text, parameters, task).table
        return json.loads(b"".join(write_table(table, "json")))

    def __call__(self, text, **parameters):
        return [tuple(row.values()) for row in self.rows(text, **parameters)]

    @property
    def snapshot(self):
        return self.engine.store.snapshot(self.name)


@pytest.fixture
def gql(engine):
    return Graph(engine)


@pytest.fixture
def people(gql):
    gql(PEOPLE)
    return gql
