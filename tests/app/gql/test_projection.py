import pytest

SCORES = """
UNWIND [{team: 'b', name: 'x', score: 5}, {team: 'c', name: 'z', score: 9},
        {team: 'a', name: 'y', score: 1}, {team: 'c', name: 'w', score: 7},
        {team: 'c', name: 'z', score: 2}, {team: 'b', name: null, score: 8}] AS row
WITH row ORDER BY row.score DESC
"""


def test_where_tests_the_random_value_that_is_handed_on(gql):
    kept = gql("UNWIND range(1, 500) AS i WITH rand() AS r WHERE r < 0.3 RETURN r")
    assert kept and max(kept) < (0.3,)


@pytest.mark.parametrize("page", ["", "LIMIT 50"])
def test_order_by_reads_the_random_value_that_is_returned(gql, page):
    rows = gql(f"UNWIND range(1, 500) AS i RETURN rand() AS r ORDER BY -r {page}")
    assert rows == sorted(rows, reverse=True)


def test_a_columns_name_hides_the_variable_in_where(gql):
    assert gql("UNWIND [1, 2, 3] AS x WITH x + 1 AS x WHERE x + 1 > 3 RETURN x") == [(3,), (4,)]


def test_a_loops_variable_does_not_capture_a_column(gql):
    text = "UNWIND [1, 20] AS a WITH a AS x WHERE any(a IN [10] WHERE a > x) RETURN x"
    assert gql(text) == [(1,)]


def test_distinct_groups_are_paged_with_no_order(gql):
    text = "UNWIND [1, 1, 2, 2, 3] AS x RETURN DISTINCT count(*) GROUP BY x"
    assert gql(f"{text} LIMIT 1") == [(1,)]
    assert gql(f"{text} SKIP 1") == [(2,)]


def test_distinct_and_groups_keep_an_earlier_sort(gql):
    assert gql(f"{SCORES} RETURN DISTINCT row.team LIMIT 2") == [("c",), ("b",)]
    assert gql(f"{SCORES} RETURN collect(DISTINCT row.name)") == [(["z", "w", "x", "y"],)]
    assert gql(f"{SCORES} RETURN row.team, collect(DISTINCT row.name), count(*)") == [
        ("c", ["z", "w"], 3),
        ("b", ["x"], 2),
        ("a", ["y"], 1),
    ]


def test_a_subquery_keeps_its_own_sort(gql):
    rows = gql("""
        UNWIND [[1, 3, 3, 2], [], [4, 5]] AS list
        CALL (list) { UNWIND list AS x WITH x ORDER BY x DESC RETURN collect(DISTINCT x) AS xs }
        RETURN xs, COLLECT { UNWIND list AS x WITH x ORDER BY x DESC RETURN DISTINCT x LIMIT 2 }
    """)
    assert rows == [([3, 2, 1], [3, 2]), ([], []), ([5, 4], [5, 4])]
