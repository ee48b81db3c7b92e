"""Patterns against their definition: try every choice of nodes and edges, in order."""

import itertools
import random

import pyarrow as pa
import pytest

from densigraph.app.expressions.errors import QueryError
from densigraph.app.gql import expansion, run

ARROWS = {"right": "-[%s]->", "left": "<-[%s]-", "any": "-[%s]-"}


class Sample:
    """A graph with loops, parallel edges, nulls and lone nodes."""

    def __init__(self, gql, seed, nodes=7, edges=9):
        self.rng = rng = random.Random(seed)
        self.x = [rng.choice([0, 1, 2, None]) for _ in range(nodes)]
        self.ends = [(rng.randrange(nodes - 1), rng.randrange(nodes - 1)) for _ in range(edges)]
        self.w = [rng.choice([0, 1, 1, None]) for _ in range(edges)]
        sources, targets = zip(*self.ends, strict=True)
        with gql.engine.store.write(gql.name) as transaction:
            transaction.add_nodes(pa.table({"_id": range(nodes), "k": range(nodes), "x": self.x}))
            transaction.add_edges(
                pa.table({"_from": sources, "_to": targets, "k": range(edges), "w": self.w})
            )

    def steps(self, node, direction):
        """Each edge from a node, with its other end."""
        for edge, (source, target) in enumerate(self.ends):
            if source == node and direction != "left":
                yield edge, target
            elif target == node and direction != "right":
                yield edge, source

    def trails(self, node, direction, most, usable=lambda edge: True, taken=()):
        """Each trail from a node, as its nodes and its edges."""
        yield [node], []
        for edge, other in self.steps(node, direction) if most else ():
            if edge not in taken and usable(edge):
                for nodes, edges in self.trails(other, direction, most - 1, usable, (*taken, edge)):
                    yield [node, *nodes], [edge, *edges]


@pytest.fixture(params=[2, 1024], autouse=True)
def batch_rows(request, monkeypatch):
    """Rows must not depend on where batches end."""
    monkeypatch.setattr(run, "_FIRST_BATCH_ROWS", request.param)
    monkeypatch.setattr(expansion, "_FIRST_EDGES", request.param // 2)
    monkeypatch.setattr(run, "_MOST_BATCH_ROWS", 3 * request.param)


@pytest.mark.parametrize("seed", range(3))
def test_rows_come_in_order_wherever_the_match_starts(gql, seed):
    sample = Sample(gql, seed)
    tests = {
        "true": lambda a, b, c: True,
        "c._id = '1'": lambda a, b, c: c == 1,
        "b._id IN ['2', '0', '2']": lambda a, b, c: b in (0, 2),
        "b.x = 1": lambda a, b, c: sample.x[b] == 1,
        "a = c": lambda a, b, c: a == c,
        "c.x > 0": lambda a, b, c: (sample.x[c] or 0) > 0,
    }
    for first, second in itertools.product(ARROWS, repeat=2):
        every = [
            (a, e, b, f, c)
            for a in range(7)
            for e, b in sample.steps(a, first)
            for f, c in sample.steps(b, second)
            if e != f
        ]
        for test, passes in tests.items():
            match = f"MATCH (a){ARROWS[first] % 'e'}(b){ARROWS[second] % 'f'}(c) WHERE {test}"
            expected = [row for row in every if passes(*row[::2])]
            assert gql(f"{match} RETURN a.k, e.k, b.k, f.k, c.k") == expected, match
        assert gql(f"{match} RETURN count(*)") == [(len(expected),)]
        assert gql(f"{match.partition('WHERE')[0]} RETURN count(*)") == [(len(every),)]


@pytest.mark.parametrize("seed", range(3))
def test_joins_optional_matches_and_subqueries(gql, seed):
    sample = Sample(gql, seed)
    x = sample.x
    same = [(a, b) for a in range(7) for b in range(7) if x[a] is not None and x[a] == x[b]]
    assert gql("MATCH (a), (b) WHERE a.x = b.x RETURN a.k, b.k") == same
    assert gql("MATCH (a) MATCH (b {x: a.x, k: a.k}) RETURN b.k") == [
        (a,) for a, b in same if a == b
    ]
    for direction, arrow in ARROWS.items():
        near = {
            a: [b for e, b in sample.steps(a, direction) if x[a] is None or sample.w[e] == 1]
            for a in range(7)
        }
        pattern = f"(a){arrow % 'e'}(b) WHERE a.x IS NULL OR e.w = 1"
        rows = [(a, b) for a in range(7) for b in near[a] or [None]]
        assert gql(f"MATCH (a) OPTIONAL MATCH {pattern} RETURN a.k, b.k") == rows
        columns = f"""EXISTS {{ {pattern} }}, COUNT {{ {pattern} }}, [{pattern} | b.k],
            COLLECT {{ MATCH {pattern} RETURN DISTINCT b.k ORDER BY b.k DESC LIMIT 2 }},
            COLLECT {{ MATCH {pattern} RETURN count(*) }}"""
        assert gql(f"MATCH (a) RETURN {columns}") == [
            (bool(found), len(found), found, sorted(set(found))[::-1][:2], [len(found)])
            for found in near.values()
        ]
        ways = [(e, a, b) for a in range(7) for e, b in sample.steps(a, direction)]
        again = f"MATCH ()-[e]->() MATCH (a){arrow % 'e'}(b) RETURN e.k, a.k, b.k"
        assert sorted(gql(again)) == sorted(ways)


@pytest.mark.parametrize("direction", ARROWS)
@pytest.mark.parametrize("seed", range(4))
def test_paths(gql, seed, direction):
    sample = Sample(gql, seed, edges=8 + seed % 2)
    least, most = sample.rng.choice([0, 1, 1]), sample.rng.choice([2, 3, 9, 9])
    usable = (lambda edge: sample.w[edge] != 0) if seed % 2 else (lambda edge: True)
    test = "WHERE coalesce(e.w, 1) <> 0" * (seed % 2)
    arrow = ARROWS[direction] % f"e*{least}..{most} {test}"
    every = [
        (nodes, edges)
        for start in range(7)
        for nodes, edges in sample.trails(start, direction, most, usable)
        if len(edges) >= least
    ]
    lengths = {}
    for nodes, edges in sorted(every, key=lambda path: len(path[1])):
        lengths.setdefault((nodes[0], nodes[-1]), len(edges))
    shortest = [path for path in every if len(path[1]) == lengths[path[0][0], path[0][-1]]]
    whole = "RETURN [n IN nodes(p) | n.k], [r IN e | r.k]"
    starts = {
        "": lambda a, b: True,
        "MATCH (a), (b)": lambda a, b: True,
        "MATCH (b {_id: 2})": lambda a, b: b == 2,
        "MATCH (a {k: 1}), (b {k: 3})": lambda a, b: (a, b) == (1, 3),
        "MATCH (a {k: 0}), (b {k: 0})": lambda a, b: a == b == 0,
    }
    for start, wanted in starts.items():

        def among(paths, wanted=wanted):
            return sorted(path for path in paths if wanted(path[0][0], path[0][-1]))

        pattern, pairs = f"(a){arrow}(b)", sorted(pair for pair in lengths if wanted(*pair))
        assert sorted(gql(f"{start} MATCH p = {pattern} {whole}")) == among(every)
        assert gql(f"{start} MATCH {pattern} RETURN DISTINCT a.k, b.k") == pairs
        assert sorted(gql(f"{start} MATCH p = ALL SHORTEST {pattern} {whole}")) == among(shortest)
        found = gql(f"{start} MATCH p = shortestPath({pattern}) {whole}")
        assert [(nodes[0], nodes[-1]) for nodes, _ in found] == pairs
        assert all(path in shortest for path in found)
    acyclic = [path for path in every if len(set(path[0])) == len(path[0])]
    assert sorted(gql(f"MATCH p = ACYCLIC (a){arrow}(b) {whole}")) == sorted(acyclic)


def test_no_edge_is_in_two_parts_of_a_match(gql):
    sample = Sample(gql, 5, edges=7)
    expected = [
        (first, [edge], last)
        for start in range(7)
        for (*_, b), first in sample.trails(start, "any", 2)
        for edge, c in sample.steps(b, "right")
        for _, last in sample.trails(c, "any", 2)
        if len({*first, edge, *last}) == len(first) + 1 + len(last)
    ]
    text = "MATCH ()-[e*0..2]-()-[f]->()-[g*0..2]-() RETURN [r IN e | r.k], [f.k], [r IN g | r.k]"
    assert sorted(gql(text)) == sorted(expected)


def test_a_search_never_lists_the_paths(gql):
    """A complete graph of 40 nodes has more trails than could ever be listed."""
    gql("UNWIND range(1, 40) AS k CREATE ({_id: k})")
    gql("MATCH (a), (b) WHERE a < b CREATE (a)-[:r]->(b)")
    assert gql("MATCH ({_id: 1})-[*]-(b) RETURN count(DISTINCT b)") == [(40,)]
    assert gql("MATCH (a) WHERE NOT (a)-[:r*]->({_id: 39}) RETURN a._id") == [("39",), ("40",)]
    assert gql("MATCH p = ANY SHORTEST ({_id: 1})-+({_id: 1}) RETURN length(p)") == [(3,)]
    assert len(gql("MATCH p = ({_id: 1})-[*]-() RETURN p LIMIT 5")) == 5


@pytest.mark.parametrize(
    "test",
    [
        "all(r IN relationships(p) WHERE r.w > 1)",
        "none(r IN e WHERE r.w = 1)",
        "all(n IN nodes(p) WHERE n._id <> 'near')",
    ],
)
def test_a_where_narrows_cyphers_search_and_tests_the_result_of_gqls(gql, test):
    gql(
        """INSERT (a {_id: 'a'})-[{w: 1}]->({_id: 'near'})-[{w: 1}]->(b {_id: 'b'}),
                  (a)-[{w: 2}]->()-[{w: 2}]->()-[{w: 2}]->(b)"""
    )
    pattern, rest = "({_id: 'a'})-[e*]->({_id: 'b'})", f"WHERE {test} RETURN length(p)"
    assert gql(f"MATCH p = shortestPath({pattern}) {rest}") == [(3,)]
    assert gql(f"MATCH p = {pattern} {rest}") == [(3,)]
    assert gql(f"MATCH p = ANY SHORTEST {pattern} {rest}") == []


def test_a_repeated_edges_test_may_read_either_end(people):
    from_start = "MATCH (a)-[e:knows*1..3 WHERE e.km < a.age - 20]->(b {_id: '7'}) RETURN a._id"
    assert people(from_start) == [("a",)]
    from_end = "MATCH ({_id: 'a'})-[e:knows*1..3 WHERE e.km < b.age - 20]->(b) RETURN b._id"
    assert people(from_end) == [("7",)]


def test_a_search_raises_no_error_for_an_edge_out_of_its_reach(gql):
    gql("INSERT ({_id: 'a'})-[{w: 1}]->({_id: 'b'})-[{w: 2}]->({_id: 'c'})-[{w: 0}]->({_id: 'd'})")
    text = "MATCH ({{_id: 'a'}})-[e WHERE {}]->{}(n) RETURN DISTINCT n._id"
    assert gql(text.format("2 / e.w > 0", "{1,2}")) == [("b",), ("c",)]
    assert gql(text.format("2 / e.w > 1", "+")) == [("b",)]
    with pytest.raises(QueryError, match="Division by zero"):
        gql(text.format("2 / e.w > 0", "+"))
