"""Probes and metrics."""

from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel

from densigraph.app.http.context import engine_of
from densigraph.app.schema.errors import Unavailable

router = APIRouter(tags=["service"])


class Health(BaseModel):
    status: Literal["ok"] = "ok"


@router.get("/healthz")
async def health() -> Health:
    """Whether the process answers."""
    return Health()


@router.get("/readyz")
async def readiness(request: Request) -> Health:
    """200 once no request will wait for a compile, and 503 until then."""
    if not engine_of(request).ready.is_set():
        raise Unavailable("The kernels are being compiled or loaded.")
    return Health()


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> Response:
    """Prometheus metrics."""
    text = generate_latest(request.app.state.metrics.registry)
    return Response(text, media_type=CONTENT_TYPE_LATEST)
