"""A client for the Densigraph service.

with Client("http://127.0.0.1:8000") as client:
    result = client.graph("example").run("hdbscan", min_cluster_size=3, min_samples=2)
"""

from densigraph_client.answers import GraphInfo, Notice, Result, Row, TaskRecord
from densigraph_client.client import Client
from densigraph_client.errors import (
    AccessDenied,
    Busy,
    Conflict,
    ConnectionFailed,
    DensigraphError,
    InvalidRequest,
    NotFound,
    Problem,
    ShortStream,
    TooLarge,
)
from densigraph_client.graph import Graph
from densigraph_client.stream import Stream
from densigraph_client.task import Task

__all__ = [
    "AccessDenied",
    "Busy",
    "Client",
    "Conflict",
    "ConnectionFailed",
    "DensigraphError",
    "Graph",
    "GraphInfo",
    "InvalidRequest",
    "NotFound",
    "Notice",
    "Problem",
    "Result",
    "Row",
    "ShortStream",
    "Stream",
    "Task",
    "TaskRecord",
    "TooLarge",
]
