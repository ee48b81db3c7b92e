import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from time import sleep

import duckdb
import numpy as np
import pyarrow as pa
import pytest

from densigraph.algorithms.errors import Cancelled
from densigraph.app.expressions.database import connect
from densigraph.app.expressions.errors import QueryError
from densigraph.app.expressions.limits import Limits
from densigraph.app.service.budget import LARGE_BYTES
from densigraph.app.service.task import Task

ENDLESS = "MATCH (a), (b), (c), (d) WHERE a.x + b.x + c.x + d.x < 0 RETURN count(*)"


@pytest.fixture
def crowd(gql):
    with gql.engine.store.write(gql.name) as transaction:
        transaction.add_nodes(pa.table({"_id": range(2000), "x": range(2000)}))
    return gql


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM read_text('{file}')",
        "COPY (SELECT 1) TO '{file}'",
        "ATTACH '{file}.db'",
        "LOAD '{file}'",
        "SET enable_external_access = true",
        "SET memory_limit = '1TB'",
    ],
)
def test_the_database_reaches_no_file_or_extension(tmp_path, sql):
    file = tmp_path / "mine.txt"
    file.write_text("kept")
    with connect(Limits(2**26, 10)) as sealed, pytest.raises(duckdb.Error, match=r"disabled|lock"):
        sealed.execute(sql.format(file=file))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]


@pytest.mark.parametrize(
    "ending", ["RETURN a, b, c", "RETURN collect(a.x + b.x + c.x)", "INSERT (a)-[:r]->(b)"]
)
def test_a_runaway_match_is_refused_for_its_memory(crowd, ending):
    with pytest.raises(QueryError, match=r"needs over 80\.0 MiB of memory"):
        crowd(f"MATCH (a), (b), (c) {ending}")
    assert crowd.engine.budget.reserved == 0
    assert crowd("MATCH (a) RETURN count(*)") == [(2000,)]


def test_a_runaway_match_is_stopped_at_the_time_limit(crowd, monkeypatch):
    hurried = crowd.engine.settings.model_copy(update={"query_timeout": 0.1})
    monkeypatch.setattr(crowd.engine, "settings", hurried)
    with pytest.raises(QueryError, match=r"stopped after 0\.1 s"):
        crowd(ENDLESS)


def test_stopping_the_task_interrupts_the_match_and_undoes_the_statement(crowd):
    task = Task("query")
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(crowd.rows, f"INSERT ({{x: 1}}) {ENDLESS}", task)
        while not running.done():
            sleep(0.2)
            task.stop()
    assert isinstance(running.exception(), Cancelled)
    assert crowd("MATCH (a) RETURN count(*)") == [(2000,)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("MATCH ()" + "->()" * 50 + " RETURN 1", "100 nodes and edges"),
        ("RETURN " + "[" * 9 + "]" * 9, "nest 8 deep"),
        ("RETURN " + "EXISTS { MATCH () WHERE " * 11 + "true" + "}" * 11, "nest more than 10"),
        ("RETURN [" + "$big, " * 5000 + "[]]", "of memory"),
        ("RETURN range(0, 1000000000000)", "of memory"),
        ("RETURN reduce(s = 'x', i IN range(1, 60) | s + s)", "of memory"),
        ("RETURN reduce(s = [1], i IN range(1, 60) | s + s)", "of memory"),
        ("RETURN reduce(s = 'xx', i IN range(1, 60) | replace(s, 'x', s))", "of memory"),
        ("RETURN " + "1 + " * 90 + "1 AS a HAVING a" + " + 1" * 90, "100 deep"),
        ("RETURN $big AS a ORDER BY [" + "a, " * 5000 + "a]", "of memory"),
    ],
)
def test_statements_past_a_limit(gql, text, message):
    with pytest.raises(QueryError, match=message):
        gql(text, big=[1] * 10_000)


def test_statements_just_inside_the_limits(crowd):
    assert crowd("RETURN 0" + " + 1" * 99) == [(99,)]
    assert crowd("RETURN " + "abs(" * 99 + "1" + ")" * 99 + " AS a, count(*) ORDER BY a") == [
        (1, 1)
    ]
    either = " OR ".join(f"n.x = {2 * x}" for x in range(1200))
    assert crowd(f"MATCH (n) WHERE {either} RETURN count(*)") == [(1000,)]


@pytest.mark.parametrize(
    ("pattern", "count"),
    [
        ("(a)-[]->(b) WHERE a.c = b.c", 60_000),
        ("(a)-[]-()-[]-(b) WHERE a.c = b.c AND a.c = 0", 120_000),
        ("(a)-[]-()-[]-(b {c: a.c})", 120_000),
        ("(a)-[]->(b), (c)-[]->(d) FILTER a.c = d.c AND b._id = c._id", 60_000),
    ],
)
def test_nodes_of_one_cluster_are_joined_along_their_edges(gql, pattern, count):
    ring = np.arange(60_000)
    with gql.engine.store.write(gql.name) as transaction:
        transaction.add_nodes(pa.table({"_id": ring, "c": 0 * ring}))
        transaction.add_edges(pa.table({"_from": ring, "_to": np.roll(ring, 1)}))
    assert gql(f"MATCH {pattern} RETURN count(*)") == [(count,)]


@pytest.fixture
def reserved(engine, monkeypatch):
    """The sizes that statements ask of the budget."""
    sizes, reserve = [], engine.budget.reserve

    def noted(task, needed, **options):
        sizes.append(needed)
        return reserve(task, needed, **options)

    monkeypatch.setattr(engine.budget, "reserve", noted)
    return sizes


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("MATCH (n) RETURN n LIMIT 1", 1),
        ("MATCH (a), (b), (c) RETURN a, b, c._id LIMIT 3", 3),
        ("MATCH (n) RETURN n._id ORDER BY n._id DESC LIMIT 2", 2),
        ("MATCH (n) WITH collect(n._id) AS ids MATCH (m) WHERE m._id IN ids RETURN count(*)", 1),
    ],
)
def test_a_page_of_a_wide_graph_fits_in_the_least_memory(gql, reserved, text, count):
    with gql.engine.store.write(gql.name) as transaction:
        transaction.add_nodes(pa.table({"_id": np.arange(30_000)}))
        transaction.set_node_properties([7], {f"p{n}": pa.array([n]) for n in range(500)})
    assert len(gql(text)) == count
    assert reserved == [LARGE_BYTES]


def test_statements_wait_for_the_budget(crowd):
    budget, other, task = crowd.engine.budget, Task("other"), Task("query")
    with ThreadPoolExecutor(1) as thread:
        with budget.reserve(other, budget.total - crowd.engine.held_bytes() - LARGE_BYTES // 2):
            running = thread.submit(crowd.rows, "MATCH (a), (b) RETURN count(*) AS n", task)
            while not task.memory.waiting and not running.done():
                sleep(0.01)
            assert not running.done()
        assert running.result() == [{"n": 2000**2}]


def test_edges_are_inserted_without_copying_their_ends_ids(gql, reserved):
    gql("INSERT ({_id: $id})", id="x" * 8000)
    gql("MATCH (n) UNWIND range(1, 20000) AS k INSERT (n)-[:r]->(n)")
    assert gql.snapshot.edge_count == 20_000
    assert max(reserved) == LARGE_BYTES


def test_the_attempts_of_a_statement_share_its_time(gql, monkeypatch):
    """A first attempt uses up the time, and then runs out of memory."""
    hold, timeout = Limits.hold, gql.engine.settings.query_timeout

    def slow_hold(limits, needed):
        if needed > limits.bytes:
            limits.deadline -= timeout
        hold(limits, needed)

    text = "UNWIND range(1, 2000000) AS i RETURN count(*)"
    assert gql(text) == [(2_000_000,)]
    monkeypatch.setattr(Limits, "hold", slow_hold)
    with pytest.raises(QueryError, match="stopped after"):
        gql(text)


@pytest.mark.parametrize(
    "text",
    [
        "MATCH (n) WHERE n._id = '599' SET n.text = 'short'",
        "INSERT ({text: 'short'})",
        "FOR word IN ['short'] INSERT ({text: word})",
    ],
)
def test_a_change_reserves_the_stored_layers_that_it_merges(gql, text):
    with gql.engine.store.write(gql.name) as transaction:
        transaction.add_nodes(pa.table({"_id": np.arange(600)}))
        for size in 2 ** np.arange(8)[::-1]:  # one more value merges all these layers
            texts = pa.repeat("x" * 100_000, size)
            transaction.set_node_properties(np.arange(size, 2 * size), {"text": texts})
    task, held = Task("query", gql.name), []
    task.on_checkpoint = lambda: held.append(task.memory.size)
    task.attach(gql.engine.runner.pool, 1)
    gql.rows(text, task)
    assert len(gql.snapshot.node_columns["text"].layers) == 1
    assert max(held) > LARGE_BYTES + 255 * 100_000
    assert task.memory.size == 0


@pytest.mark.parametrize(
    "text",
    [
        "MATCH (n) WHERE n.x < 5 RETURN n.x, count(*)",
        "MATCH p = ACYCLIC (n)-[]->(m) RETURN p",
        "MATCH (n) WHERE n.x < 5 AND 1 / (n.x - 9) < 1 SET n.y = 1",
    ],
)
def test_a_statement_lets_go_of_its_graph_with_no_garbage_collection(crowd, text):
    gc.disable()
    try:
        before = weakref.ref(crowd.snapshot)
        crowd(text)
        crowd("INSERT ()")
        assert before() is None
    finally:
        gc.enable()
