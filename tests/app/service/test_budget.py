"""The order in which requests get memory."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from densigraph.app.service.budget import Budget
from densigraph.app.service.residence import Residence
from densigraph.app.service.task import Task
from tests.servers import eventually

MIB = 1 << 20


@pytest.mark.parametrize(
    ("patience", "expected"),
    [
        (3600, ["writer 1", "writer 2", "reader 1", "reader 2"]),
        (0, ["writer 1", "reader 1", "writer 2", "reader 2"]),
    ],
)
def test_a_reader_that_has_waited_long_takes_turns_with_writers(monkeypatch, patience, expected):
    monkeypatch.setattr("densigraph.app.service.budget._READ_KEY_PATIENCE", patience)
    budget, served = Budget(400 * MIB, 2, lambda: 0, lambda size: None), []
    budget.residence = Residence(sys.maxsize)

    def run(task):
        with budget.reserve(task, 300 * MIB):
            served.append(task.procedure)

    with ThreadPoolExecutor(4) as pool, budget.reserve(Task("holder"), 300 * MIB):
        for name in ("writer 1", "reader 1", "reader 2", "writer 2"):
            pool.submit(run, task := Task(name, read_only=name.startswith("reader")))
            eventually(lambda: task.memory.waiting)
    assert served == expected
