"""The modes of a procedure, for a stored graph and for rows sent with the call alike."""

from typing import Any, Literal

from densigraph_client import batches
from densigraph_client.answers import Result
from densigraph_client.points import with_points_by_name
from densigraph_client.resource import Resource, api_keys
from densigraph_client.serialisation import to_json
from densigraph_client.stream import Stream
from densigraph_client.task import Task

Mode = Literal["run", "stream", "stats", "write", "estimate"]


class Modes:
    """A config's keys may be written as in Python or as in the API: `min_pts` or `minPts`."""

    def __init__(self, algo: Resource) -> None:
        self._algo, self._tasks = algo, Resource(algo.http, "/v1/tasks")

    def run(self, procedure: str, /, **config: Any) -> Result:
        """The rows, stats and notices."""
        return self._call(procedure, "run", config)

    def stream(self, procedure: str, /, **config: Any) -> Stream:
        """The rows, one at a time or as a table. Nothing runs until they are read."""
        return Stream(self._algo / procedure / "stream", "POST", body=self._body(config))

    def stats(self, procedure: str, /, **config: Any) -> Result:
        """The stats and notices, without the rows."""
        return self._call(procedure, "stats", config)

    def estimate(self, procedure: str, /, **config: Any) -> Result:
        """The memory that the run would need, as stats. Nothing is computed."""
        return self._call(procedure, "estimate", config)

    def start(self, procedure: str, mode: Mode = "run", /, **config: Any) -> Task:
        """Start the call as a task, and return at once."""
        record = (self._algo / procedure / mode).call(
            "POST", self._body(config), headers={"Prefer": "respond-async"}
        )
        return Task(self._tasks, record["task_id"])

    def _call(self, procedure: str, mode: Mode, config: dict[str, Any]) -> Result:
        return Result.of((self._algo / procedure / mode).call("POST", self._body(config)))

    def _body(self, config: dict[str, Any]) -> bytes:
        kinds: tuple[batches.Kind, ...] = ("nodes", "edges")
        given = [kind for kind in kinds if config.get(kind) is not None]
        rows = {kind: batches.rows_of(config[kind], kind) for kind in given}
        return to_json(with_points_by_name(api_keys(config) | rows))
