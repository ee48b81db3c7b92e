"""A call that runs on the server while its caller does something else."""

import time
from collections.abc import Callable
from typing import cast

from densigraph_client.answers import Result, TaskRecord
from densigraph_client.resource import Resource
from densigraph_client.stream import Stream

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.01, 0.5


class Task:
    """Any client of the same server can take it up again, by `client.task(id)`."""

    def __init__(self, tasks: Resource, id: str) -> None:
        self.id, self._resource = id, tasks / id

    def __repr__(self) -> str:
        return f"Task({self.id!r})"

    def describe(self) -> TaskRecord:
        """Its status, phase and progress now."""
        return cast(TaskRecord, self._resource.call("GET"))

    def cancel(self) -> TaskRecord:
        """Stop it or, if it has ended, free its result."""
        return cast(TaskRecord, self._resource.call("DELETE"))

    def wait(
        self,
        timeout: float | None = None,
        on_progress: Callable[[TaskRecord], object] = lambda record: None,
    ) -> TaskRecord:
        """Wait until it has completed. If it fails or is cancelled, raise its problem.

        After `timeout` seconds this raises `TimeoutError`, and the task goes on.
        """
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        pause = _FIRST_PAUSE_SECONDS
        while True:
            on_progress(record := self.describe())
            if record["status"] not in ("pending", "running"):
                break
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError(f"Task {self.id} is still {record['status']}.")
            time.sleep(min(pause, left))
            pause = min(1.5 * pause, _LONGEST_PAUSE_SECONDS)
        if record["status"] != "completed":
            (self._resource / "result").call("GET")  # answers with the task's problem
        return record

    def result(self) -> Result:
        """Wait, then fetch its answer. The modes without rows give stats and notices alone."""
        self.wait()
        return Result.of((self._resource / "result").call("GET"))

    def stream(self) -> Stream:
        """Wait, then give its rows as a stream."""
        self.wait()
        return Stream(self._resource / "result", "GET")
