from dataclasses import replace
from threading import Event

import pytest

from densigraph.algorithms.errors import Cancelled


def test_chunks_cover_the_range_in_order(workers):
    chunks = workers.over(10, 4, lambda tag, start, stop: (tag, start, stop), "x")
    assert chunks == [("x", 0, 4), ("x", 4, 8), ("x", 8, 10)]


def test_nested_maps_do_not_deadlock(workers):
    sums = workers.map(lambda n: sum(workers.map(abs, range(n))), range(20))
    assert sums == [n * (n - 1) // 2 for n in range(20)]


def test_a_failure_reaches_the_caller(workers):
    with pytest.raises(ZeroDivisionError):
        workers.map(lambda n: 1 / (n - 50), range(100))


def test_stopping_leaves_the_remaining_chunks_undone(workers):
    workers, seen = replace(workers, stop=Event()), []
    with pytest.raises(Cancelled):
        workers.map(lambda n: (seen.append(n), workers.stop.set()), range(100))
    assert len(seen) <= workers.threads


def test_phases_nest(workers):
    heard = []
    workers = replace(workers, on_progress=lambda *report: heard.append(report))
    workers.phase("outer", 0.5, 1).phase("inner", 0, 0.5).checkpoint(1)
    assert heard == [("outer", 0.5), ("inner", 0.5), ("inner", 0.75)]
