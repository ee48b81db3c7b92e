"""The shapes of the server's answers, under the server's own keys."""

from dataclasses import dataclass
from typing import Any, Literal, TypedDict

Row = dict[str, Any]


class Notice(TypedDict):
    code: str
    message: str


@dataclass(frozen=True)
class Result:
    """The rows of a run or a query, its stats, and what its reader should know."""

    rows: list[Row]
    stats: dict[str, Any]
    notices: list[Notice]

    @classmethod
    def of(cls, answer: dict[str, Any]) -> "Result":
        """From any mode's answer. One without rows is all stats."""
        notices = answer.pop("notices", [])
        if "rows" not in answer:
            return cls([], answer, notices)
        return cls(answer["rows"], answer.get("stats", {}), notices)

    def __repr__(self) -> str:
        return f"Result({len(self.rows):,} rows, stats={self.stats}, notices={self.notices})"


class GraphInfo(TypedDict):
    name: str
    nodeCount: int
    edgeCount: int
    nodeLabels: dict[str, int]
    edgeLabels: dict[str, int]
    nodeProperties: dict[str, str]
    edgeProperties: dict[str, str]


class NodesAdded(TypedDict):
    created: int
    merged: int
    notices: list[Notice]


class EdgesAdded(TypedDict):
    created: int
    nodesCreated: int
    notices: list[Notice]


class GraphAdded(TypedDict):
    nodes: dict[str, int]
    edges: dict[str, int]
    notices: list[Notice]


class TaskRecord(TypedDict):
    task_id: str
    graph: str | None
    procedure: str
    mode: str | None
    status: Literal["pending", "running", "completed", "failed", "cancelled"]
    phase: str
    progress: int
    started_at: str
    finished_at: str | None
    expires_at: str | None
    stats: dict[str, Any] | None
    error: dict[str, Any] | None
