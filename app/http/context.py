"""What a route knows of the service and of its caller."""

from fastapi import Request

from densigraph.app.service.engine import Engine
from densigraph.app.service.task import read_only_refusal


def engine_of(request: Request) -> Engine:
    """The engine behind the application."""
    engine: Engine = request.app.state.engine
    return engine


def is_read_only(request: Request) -> bool:
    """Whether the caller sent the read-only key."""
    return bool(request.state.read_only)


def require_write(request: Request) -> None:
    """Refuse the read-only key, before any body is read."""
    if is_read_only(request):
        raise read_only_refusal()
