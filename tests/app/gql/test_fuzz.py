"""Seeded statements, sound and damaged. Each gives rows or a refusal, never a fault of ours."""

import os
import random

import pytest

from densigraph.app.gql.operators import CASTS, FUNCTIONS
from densigraph.app.gql.tokens import scan
from densigraph.app.service.problems import problem_of

ROUNDS = int(os.environ.get("DENSIGRAPH_FUZZ_ROUNDS", "400"))
KINDS = [
    "0 1 -1 3 9223372036854775807 -9223372036854775808 n.age m.zero e.km count(*)",
    "0 2.5 -0.0 1e308 -1e-320 m.score n.age exp(999) power(-1,0.5)",
    "'' '7' '1e3' 'nan' 'infinity' '2031-01-01' '300000-01-01' n.name n._id e._label 1",
    "true false (n:user) (m.age>20)",
    "[] [null] [1,2] [0.5] ['a'] [[1]] $p n.tags n._labels 0",
    "{} {a:1} {a:null} [{a:[]}] $m n m e n.born",
]
OPERATORS = "+ - * / % || = <> < >= AND OR XOR IN CONTAINS"
CALLED = "coalesce labels id count sum avg min max collect collect"
SHAPES = "[#] [#,#] {a:#} {a:#,A:#} #[#] (#).a (-#) round(#,#) left(#,#) coalesce(#,#)"
FORMS = [
    *(f"(# {operator} #)" for operator in OPERATORS.split()),
    *(f"{name}(#)" for name in (*FUNCTIONS, *CALLED.split())),
    *(f"CAST(# AS {type})" for type in CASTS),
    *SHAPES.split(),
    *("(NOT #)", "(# IS NULL)", "collect(DISTINCT #)", "CASE WHEN # THEN # ELSE # END"),
]
MATCH = "MATCH (n)-[e]-(m) "
STATEMENTS = [
    *[MATCH + "RETURN #"] * 4,
    MATCH + "WHERE # RETURN *",
    MATCH + "RETURN DISTINCT # AS a, # ORDER BY a DESC",
    MATCH + "RETURN # AS a, collect(#) GROUP BY a, n ORDER BY # SKIP 1 LIMIT 2",
    MATCH + "MATCH (x:user|device {age: #}) FILTER # RETURN x",
    MATCH + "SET n.k = #, e += {w: #}, m:seen REMOVE n.k, e.w RETURN #",
    MATCH + "INSERT (x:new {_id: #, v: #})-[f:r {v: #}]->(n) DETACH DELETE x RETURN f, #",
    "CALL algo.hdbscan({minClusterSize: 2, minSamples: 1}) YIELD nodeId AS n, cluster AS m, "
    "outlierScore AS e RETURN #",
    "CALL algo.hdbscan.stats({minSamples: #}) YIELD notices AS n, nodeCount AS m RETURN n, #",
]


def expanded(rng, form, atoms, depth):
    """Mostly `atoms` of one kind, so that many statements get past the type checks."""
    first, *rest = form.split("#")
    for after in rest:
        if depth and rng.random() < 0.5:
            first += expanded(rng, rng.choice(FORMS), atoms, depth - 1) + after
        else:
            kind = atoms if rng.random() < 0.9 else rng.choice(KINDS)
            first += rng.choice([*kind.split(), "null", "n.nope"]) + after
    return first


def damaged(rng, text):
    tokens = [token[0] for token in scan(text)]
    for _ in range(rng.randint(1, 2)):
        place = rng.randrange(len(tokens))
        stray = rng.choice([*tokens, *"'\"`\\\0$;*é", "``", "/*", "WITH", "DISTINCT"])
        tokens[place : place + rng.randrange(2)] = [stray] * rng.randrange(2)
    return " ".join(tokens)


@pytest.mark.parametrize("damage", [False, True])
def test_only_clean_errors(people, damage):
    rng, faults, answered = random.Random(ROUNDS + damage), [], 0
    for _ in range(ROUNDS):
        text = expanded(rng, rng.choice(STATEMENTS), rng.choice(KINDS), 3)
        text = damaged(rng, text) if damage else text
        try:
            people(text, p=[1, None], m={"a": "x"})
            answered += 1
        except Exception as error:
            if problem_of(error).status >= 500:
                faults.append(f"{text} => {error!r:.200}")
    assert not faults, "\n".join(sorted(faults, key=len)[:25])
    assert answered > ROUNDS / 100
