"""The application: its routers, and the middleware around them."""

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from densigraph.app.http import (
    algos,
    edges,
    events,
    explorer,
    failures,
    graphs,
    health,
    labelled,
    loading,
    models,
    nodes,
    plots,
    query,
    tasks,
    transfer,
)
from densigraph.app.http.access import Access
from densigraph.app.http.admission import Admission
from densigraph.app.http.metrics import Metrics
from densigraph.app.http.observer import Observer
from densigraph.app.http.openapi import describe_api
from densigraph.app.service.engine import Engine

ROUTERS = [
    health.router,
    algos.router,
    query.router,
    graphs.router,
    nodes.router,
    edges.router,
    events.router,
    transfer.router,
    loading.router,
    labelled.router,
    models.router,
    tasks.router,
    plots.router,
    explorer.router,
]


def routes() -> FastAPI:
    """The API with no engine behind it, which is enough to describe it."""
    app = FastAPIOffline(
        title="Densigraph",
        summary="Exact, fast density clustering for graphs.",
        version="1",
        routes=algos.CALLS,
        redoc_url=None,
        static_url="/docs/static",
        swagger_ui_parameters={"validatorUrl": None, "docExpansion": "none"},
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={
            HTTPException: failures.no_route,
            RequestValidationError: failures.bad_parameters,
        },
    )
    for router in ROUTERS:
        app.include_router(router)
    describe_api(app)
    return app


def create_app(engine: Engine) -> FastAPI:
    """The API of an engine."""
    app = routes()
    app.state.engine, app.state.metrics = engine, Metrics(engine)
    app.add_middleware(Admission, budget=engine.budget, patience=engine.settings.stall_timeout)
    app.add_middleware(Access, settings=engine.settings)
    app.add_middleware(Observer, metrics=app.state.metrics)
    return app
