"""GQL statements on a million nodes and five million edges, beside Ladybug, Kuzu's successor.

Both engines run in the timed process, on all cores, with the graph loaded and each statement run
once before. Both are given the text and its parameters, and give back their rows as Python's lists.
The answers are compared.
"""

from collections.abc import Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import THREADS, Cell
from benchmarks.shapes import generator
from densigraph.app.gql.execution import execute
from densigraph.app.schema.settings import Settings
from densigraph.app.service.engine import Engine
from densigraph.app.service.task import Task

NODES, EDGES = 10**6, 5 * 10**6
WITHIN_2X = 0.5


class Question(NamedTuple):
    ours: str
    theirs: str
    count: int
    """How many times it is asked in one run, each time of other nodes."""


def _same(text: str, count: int) -> Question:
    return Question(text, text.replace("_id", "id"), count)


QUESTIONS = {
    "look-up by id": _same("MATCH (a:Account {_id: $a}) RETURN a.age, a.balance, a.region", 100),
    "three hops from one node": _same(
        "MATCH (a:Account {_id: $a})-[:PAYS]->()-[:PAYS]->()-[:PAYS]->(b) "
        "RETURN count(DISTINCT b.region), max(b.balance)",
        20,
    ),
    "shortest path": Question(
        "MATCH p = shortestPath((a:Account {_id: $a})-[:PAYS*..30]->(b:Account {_id: $b})) "
        "RETURN length(p)",
        "MATCH p = (a:Account {id: $a})-[:PAYS* SHORTEST 1..30]->(b:Account {id: $b}) "
        "RETURN length(p)",
        5,
    ),
    "filtered aggregate of nodes": _same(
        "MATCH (a:Account) WHERE a.age > 40 "
        "RETURN a.region AS region, count(*), sum(a.balance) ORDER BY region",
        1,
    ),
    "filtered aggregate of edges": _same(
        "MATCH (a:Account)-[e:PAYS]->(:Account) WHERE e.amount > 900 "
        "RETURN a.region AS region, count(*), sum(e.amount) ORDER BY region",
        1,
    ),
}


@cache
def _folder() -> TemporaryDirectory[str]:
    """The graph as two Parquet files, with its edges in random order."""
    folder, rng = TemporaryDirectory(), generator(11)
    ids = pa.array(rng.permutation(NODES)).cast(pa.string())
    nodes = {
        "_id": ids,
        "age": rng.integers(18, 90, NODES),
        "balance": rng.integers(0, 40_000, NODES) / 4,
        "region": rng.integers(0, 50, NODES),
    }
    edges = {end: ids.take(rng.integers(0, NODES, EDGES)) for end in ("_from", "_to")}
    pq.write_table(pa.table(nodes), Path(folder.name, "nodes.parquet"))
    pq.write_table(
        pa.table(edges | {"amount": rng.integers(0, 4000, EDGES) / 4}),
        Path(folder.name, "edges.parquet"),
    )
    return folder


@cache
def _engine(folder: Path) -> Engine:
    """It is made in the timed process, as threads do not survive a fork."""
    engine = Engine(Settings(data_dir=folder / "densigraph"))
    if engine.store.create("payments"):
        nodes, edges = (pq.read_table(folder / f"{name}.parquet") for name in ("nodes", "edges"))
        with engine.store.write("payments") as transaction:
            transaction.add_nodes(nodes.append_column("_labels", pa.repeat("Account", NODES)))
            transaction.add_edges(edges.append_column("_label", pa.repeat("PAYS", EDGES)))
    return engine


@cache
def _connection(folder: Path) -> Any:
    import ladybug

    is_new = not (folder / "ladybug").exists()
    connection: Any = ladybug.Connection(ladybug.Database(folder / "ladybug"), THREADS)
    if is_new:
        connection.execute(
            "CREATE NODE TABLE Account(id STRING PRIMARY KEY, age INT64, balance DOUBLE, "
            "region INT64); CREATE REL TABLE PAYS(FROM Account TO Account, amount DOUBLE);"
            f"COPY Account FROM '{folder}/nodes.parquet'; COPY PAYS FROM '{folder}/edges.parquet';"
            "CHECKPOINT"
        )
    return connection


def _parameters(question: Question) -> list[dict[str, str]]:
    ids = np.random.default_rng(0).integers(0, NODES, (question.count, 2))
    pairs = (zip("ab", map(str, pair), strict=True) for pair in ids)
    return [{name: id for name, id in pair if f"${name}" in question.ours} for pair in pairs]


def _ours(question: Question, data: tuple[Path, list[dict[str, str]]]) -> list[list[list[Any]]]:
    engine, task = _engine(data[0]), Task("query", "payments")
    outcomes = (execute(engine, "payments", question.ours, given, task) for given in data[1])
    return [[list(row.values()) for row in table.to_pylist()] for table, _ in outcomes]


def _theirs(question: Question, data: tuple[Path, list[dict[str, str]]]) -> list[list[list[Any]]]:
    connection = _connection(data[0])
    return [connection.execute(question.theirs, parameters).get_all() for parameters in data[1]]


def _data(question: Question) -> tuple[Path, list[dict[str, str]]]:
    return Path(_folder().name), _parameters(question)


def _agree(data: Any, ours: Any, peers: Mapping[str, Any]) -> bool | None:
    return all(ours == theirs for theirs in peers.values()) if peers else None


def cells() -> Iterator[Cell]:
    for name, question in QUESTIONS.items():
        times = f", {question.count} times" if question.count > 1 else ""
        yield Cell(
            "GQL, 1M nodes and 5M edges",
            name + times,
            WITHIN_2X,
            partial(_data, question),
            partial(_ours, question),
            {"Ladybug": partial(_theirs, question)},
            _agree,
            rehearsal=lambda data: data,
        )
