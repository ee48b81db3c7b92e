"""Generated queries on seeded graphs, here and in Ladybug, which must give the same rows.

A query is written once. `«ours¦theirs»` marks where the two write a thing differently: Ladybug's
paths may repeat edges unless told not to, and its lists and strings count from 1.

Two things are left to test_patterns.py, as Ladybug 0.22 is at fault in them. It can crash in ALL
SHORTEST, and an OPTIONAL MATCH that tests a property of an earlier variable loses the rows in which
that property is null. A subquery can lose them too, so with more rounds a difference may be
Ladybug's: check it by hand.
"""

import json
import os
import random
import re

import ladybug
import pytest

QUERIES = int(os.environ.get("DENSIGRAPH_FUZZ_ROUNDS", "120"))
NAMES = ["ann", "Bo", "cy d", "anna", "", "é,x", None]
SCHEMA = [
    *(
        f"CREATE NODE TABLE {label}(k INT64, age INT64, score DOUBLE, name STRING, PRIMARY KEY(k))"
        for label in "AB"
    ),
    *(
        f"CREATE REL TABLE {label}(FROM A TO A, FROM A TO B, FROM B TO A, FROM B TO B, "
        "k INT64, w INT64)"
        for label in "RS"
    ),
]


class Both:
    """One random graph in both engines, with parallel edges, cycles and lone nodes."""

    def __init__(self, gql, rng):
        self.gql = gql
        self.database = ladybug.Database(buffer_pool_size=1 << 28, max_db_size=1 << 30)
        self.connection = ladybug.Connection(self.database, num_threads=1)
        for statement in SCHEMA:
            self.connection.execute(statement)
        labels = [rng.choice("AAB") for _ in range(10)]
        nodes = [
            {
                "k": k,
                "age": rng.choice([1, 2, 2, 3, 7, -4, None]),
                "score": rng.choice([0.5, 2.0, -1.25, 8.75, None]),
                "name": rng.choice(NAMES),
            }
            for k in range(10)
        ]
        for node, label in zip(nodes, labels, strict=True):
            given = literal(node, f"«_id: {node['k']}, ¦»")
            self.change(f"CREATE (:{label} {given})")
        for k in range(16):
            one, other = rng.sample(range(9), 2)
            edge = literal({"k": k, "w": rng.choice([1, 2, 5, None])})
            self.change(
                f"MATCH (a:{labels[one]} {{k: {one}}}), (b:{labels[other]} {{k: {other}}}) "
                f"CREATE (a)-[:{rng.choice('RRS')} {edge}]->(b)"
            )

    def change(self, text):
        self.gql(side(text, 1))
        self.connection.execute(side(text, 2))

    def differs(self, text):
        ours = comparable(self.gql(side(text, 1)))
        theirs = comparable(self.connection.execute(side(text, 2)).get_all())
        if "/*sorted*/" not in text:
            ours, theirs = sorted(ours, key=repr), sorted(theirs, key=repr)
        self.answered += bool(ours)
        return ours != theirs and f"{side(text, 1)}\n  ours {ours[:9]}\n  theirs {theirs[:9]}"

    answered = 0


def side(text, which):
    return re.sub("«(.*?)¦(.*?)»", rf"\{which}", text)


def literal(properties, first=""):
    entries = (
        f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in properties.items()
    )
    return f"{{{first}{', '.join(entries)}}}"


def comparable(value):
    if isinstance(value, list | tuple):
        return [comparable(item) for item in value]
    if isinstance(value, bool | str | None):
        return value
    return round(float(value), 7) + 0.0


class Writer:
    """Writes valid queries, keeping track of the variables in scope."""

    def __init__(self, rng):
        self.rng, self.count = rng, 0
        self.nodes, self.edges, self.numbers = [], [], []

    def one_of(self, *forms):
        """One of the forms, with each #i, #f, #s and #b an expression of that type."""
        makers = {"i": self.integer, "f": self.real, "s": self.text, "b": self.test}
        self.depth += 1
        text = re.sub("#(.)", lambda found: makers[found[1]](), self.rng.choice(forms))
        self.depth -= 1
        return text

    depth = 0

    def is_leaf(self):
        return self.rng.random() < 0.2 + 0.3 * self.depth

    def fresh(self, prefix):
        self.count += 1
        return f"{prefix}{self.count}"

    def integer(self):
        if self.is_leaf():
            node = self.rng.choice(self.nodes)
            held = [f"{node}.age", f"{node}.k", *(f"{edge}.w" for edge in self.edges)]
            return self.rng.choice([*held, *self.numbers])
        return self.one_of(
            *("(#i + #i)", "(#i - 2)", "(#i * #i)", "(#i % 3)", "(#i / 2)", "abs(#i)"),
            *("coalesce(#i, 0)", "size(#s)", "CASE WHEN #b THEN #i ELSE 4 END"),
            "size(range(1, coalesce(#i, 0) % 9))",
        )

    def real(self):
        if self.is_leaf():
            return f"{self.rng.choice(self.nodes)}.score"
        return self.one_of(
            "(#f + #i)", "(#f * 1.5)", "(#f ^ 2)", "sin(#f)", "floor(#f)", "atan2(#f, 2.0)"
        )

    def text(self):
        if self.is_leaf():
            return f"{self.rng.choice(self.nodes)}.name"
        return self.one_of(
            *("toLower(#s)", "toUpper(#s)", "coalesce(#s, 'none')", "(coalesce(#s, '') + 'x')"),
            *("«toString(¦to_string(»#i)", "left(#s, 2)", "substring(#s, «1¦2», 2)"),
        )

    def test(self):
        if self.is_leaf():
            return self.one_of(
                *("#i < #i", "#i >= 2", "#i = #i", "#i <> 2", "#f > 0.5", "#s = 'ann'", "#s < #s"),
                *("#i IS NULL", "#s IS NOT NULL", "#s STARTS WITH 'an'", "#s CONTAINS 'n'"),
                *("#s =~ '[a-c].*'", "coalesce(#i, 0) IN [1, 2, 7]"),
            ).join("()")
        return self.one_of("(#b AND #b)", "(#b OR #b)", "(NOT #b)", "(#b XOR #b)")

    def node(self, name=None):
        if name is not None:
            return f"({name})"
        self.nodes.append(name := self.fresh("n"))
        key = self.rng.randrange(9)
        details = ["", "", "", ":A", ":B", " {age: 2}", f" {{«_id¦k»: {key}}}", f" {{k: {key}}}"]
        return f"({name}{self.rng.choice(details)})"

    def arrow(self, inside):
        return self.rng.choice(["-[{}]->", "-[{}]->", "<-[{}]-", "-[{}]-"]).format(inside)

    def label(self):
        return self.rng.choice(["", "", ":R", ":S", ":R|S"])

    def pattern(self, hops):
        """A pattern, and the tests that keep Ladybug from taking an edge twice."""
        known, edges = list(self.nodes), []
        text = self.node(self.rng.choice(known) if known else None)
        for _ in range(hops):
            edges.append(self.fresh("e"))
            closes = len(edges) > 1 and self.rng.random() < 0.2
            text += self.arrow(edges[-1] + self.label())
            text += self.node(self.rng.choice(self.nodes[:-1]) if closes else None)
        self.edges += edges
        pairs = [f"{one}.k <> {other}.k" for one in edges for other in edges if one < other]
        return text, f"«true¦{' AND '.join(pairs) or 'true'}»"

    def match(self, keyword="MATCH"):
        known = len(self.nodes), len(self.edges)
        pattern, distinct = self.pattern(self.rng.choice([1, 1, 2, 3] if self.nodes else [0, 1, 2]))
        scope = self
        if keyword != "MATCH":
            scope = Writer(self.rng)
            scope.nodes, scope.edges = self.nodes[known[0] :], self.edges[known[1] :]
        test = f" AND {scope.test()}" if self.rng.random() < 0.5 else ""
        return f"{keyword} {pattern} WHERE {distinct}{test}"

    def subquery(self):
        inner = Writer(self.rng)
        inner.nodes, inner.count = [self.nodes[0]], self.count + 100
        self.count += 200
        body = inner.match()
        test = self.rng.choice(["EXISTS {{ {} }}", "NOT EXISTS {{ {} }}", "COUNT {{ {} }} > 1"])
        return f"WITH * WHERE {test.format(body)}"

    def aggregate(self):
        return self.one_of(
            *("count(*)", "count(#s)", "count(DISTINCT #i)", "min(#i)", "max(#i)", "avg(#i)"),
            "«sum(¦coalesce(CAST(sum(»#i«)¦) AS INT64), 0)»",
        )

    def grouped(self):
        aggregate, name = self.aggregate(), self.fresh("x")
        self.nodes, self.edges = [self.nodes[0]], []
        self.numbers = [] if aggregate.startswith("avg") else [name]
        return f"WITH {self.nodes[0]}, {aggregate} AS {name} WHERE {name} <> 1"

    def unwind(self):
        self.numbers.append(name := self.fresh("x"))
        return self.rng.choice(
            [
                f"UNWIND [1, 2, 2] AS {name}",
                f"«FOR {name} IN range(0, 1)¦UNWIND range(0, 1) AS {name}»",
            ]
        )

    def result(self):
        columns = [self.integer(), self.one_of("#s", "#f", "#b", "#i")]
        shape = self.rng.choice(["plain", "distinct", "grouped", "total", "page"])
        if shape in ("grouped", "total"):
            columns = [*columns[: shape == "grouped"], self.aggregate()]
        items = ", ".join(f"{column} AS c{place}" for place, column in enumerate(columns))
        page = " ORDER BY c0, c1 SKIP 1 LIMIT 5 /*sorted*/" if shape == "page" else ""
        return f"RETURN {'DISTINCT ' if shape == 'distinct' else ''}{items}{page}"

    def chained(self):
        steps = [self.match, self.subquery, self.grouped, self.unwind]
        clauses = [self.match(), *(self.rng.choice(steps)() for _ in range(self.rng.randrange(3)))]
        if self.rng.random() < 0.3:
            clauses.append(self.match("OPTIONAL MATCH"))
        return " ".join([*clauses, self.result()])

    def united(self):
        parts = []
        for _ in range(2):
            self.nodes, self.edges = [], []
            parts.append(f"{self.match()} RETURN coalesce({self.integer()}, 0) AS c")
        return self.rng.choice([" UNION ", " UNION ALL "]).join(parts)

    def paths(self):
        least, most = self.rng.choice([(1, 1), (1, 2), (1, 3), (2, 3), (1, 4)])
        arrow, label = self.arrow("{}"), self.label()
        ours = self.rng.choice(
            [arrow.format(f"{label}*{least}..{most}"), f"{arrow.format(label)}{{{least},{most}}}"]
        )
        theirs = arrow.format(f"{label}* TRAIL {least}..{most}")
        pattern = f"{self.node()}«{ours}¦{theirs}»{self.node()}"
        keys = "«[x IN {0}(p) | x.k]¦properties({0}(p), 'k')»".format
        return self.rng.choice(
            [
                f"MATCH {pattern} RETURN n1.k, n2.k",
                f"MATCH {pattern} RETURN DISTINCT n1.k, n2.k",
                f"MATCH {pattern} RETURN n1.k, count(DISTINCT n2.k)",
                f"MATCH p = {pattern} RETURN length(p), {keys('nodes')}, {keys('relationships')}",
            ]
        )

    def shortest(self):
        arrow, label, most = self.arrow("{}"), self.label(), self.rng.choice([2, 9])
        start, end = self.node(), self.node()
        ours = self.rng.choice(
            [
                f"shortestPath({start}{arrow.format(f'{label}*..{most}')}{end})",
                f"ANY SHORTEST {start}{arrow.format(label)}{{1,{most}}}{end}",
            ]
        )
        theirs = start + arrow.format(f"{label}* SHORTEST 1..{most}") + end
        pattern = f"«{side(ours, 1)}¦{side(theirs, 2)}»"
        return f"MATCH p = {pattern} WHERE n1.k <> n2.k RETURN n1.k, n2.k, length(p)"

    def change(self):
        one, other = self.rng.randrange(12), self.rng.randrange(12)
        return self.rng.choice(
            [
                f"UNWIND [{one + 20}, {other + 20}] AS k MERGE (n:A {{k: k}}) "
                "ON CREATE SET n.age = 1",
                f"MERGE (n:B {{k: {40 + one % 3}}}) ON CREATE SET n.age = 0 "
                "ON MATCH SET n.age = n.age + 1",
                f"MATCH (a:A {{k: {one}}}), (b:A) WHERE b.age = 2 AND a.k <> b.k "
                "MERGE (a)-[e:S]->(b) ON CREATE SET e.w = 9 ON MATCH SET e.w = 8",
                f"MATCH (n:A) WHERE n.k % 4 = {one % 4} SET n.score = n.score * 2, n.name = null",
                f"MATCH (:A)-[e:R]->(:A) WHERE e.k = {one} DELETE e",
                f"MATCH (n:B {{k: {one}}}) DETACH DELETE n",
            ]
        )


@pytest.mark.parametrize("seed", range(3))
def test_queries_give_the_same_rows(gql, seed):
    rng = random.Random(seed)
    both = Both(gql, rng)
    kinds = [*[Writer.chained] * 5, Writer.united, Writer.paths, Writer.paths, Writer.shortest]
    texts = [rng.choice(kinds)(Writer(rng)) for _ in range(QUERIES)]
    differences = list(filter(None, map(both.differs, texts)))
    assert not differences, "\n".join([str(len(differences)), *sorted(differences, key=len)[:6]])
    assert both.answered > QUERIES / 2


def test_changes_leave_the_same_graph(gql):
    rng = random.Random(7)
    both = Both(gql, rng)
    for _ in range(QUERIES // 4):
        both.change(text := Writer(rng).change())
        assert not both.differs("MATCH (n) RETURN n.k, n.age, n.score, n.name"), text
        assert not both.differs("MATCH (a)-[e]->(b) RETURN a.k, e.k, e.w, b.k"), text
