"""Failures as problem documents, the framework's own among them."""

from collections.abc import Iterator, Mapping

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.routing import Match

from densigraph.app.schema.validation import explained, keys_of
from densigraph.app.service.problems import Problem, problem, problem_of

PROBLEM_TYPE = "application/problem+json"

_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}


def problem_response(problem: Problem, headers: Mapping[str, str] | None = None) -> Response:
    """The problem as a response, with the headers that its status calls for."""
    body = problem.model_dump_json(exclude_none=True)
    return Response(body, problem.status, headers or _HEADERS.get(problem.status), PROBLEM_TYPE)


async def no_route(request: Request, error: HTTPException) -> Response:
    """A path or a method that the API does not have."""
    called = f"{request.method} {request.scope['path'][:200]}"
    detail = f"{error.detail}: {called}. /docs lists the routes."
    headers = {"Allow": ", ".join(_methods(request))} if error.status_code == 405 else None
    return problem_response(problem(error.status_code, detail), headers)


def _methods(request: Request) -> Iterator[str]:
    """The methods of all the routes on this path. The router names only those of the first."""
    for method in ("GET", "POST", "PUT", "PATCH", "DELETE"):
        scope = {**request.scope, "method": method}
        if any(route.matches(scope)[0] is Match.FULL for route in request.app.routes):
            yield method


async def bad_parameters(request: Request, error: RequestValidationError) -> Response:
    """Query parameters that their model refuses."""
    models = [
        field.field_info.annotation for field in request.scope["route"].dependant.query_params
    ]
    keys = [
        key
        for model in models
        if isinstance(model, type) and issubclass(model, BaseModel)
        for key in keys_of(model)
    ]
    faults = [{**fault, "loc": fault["loc"][1:]} for fault in error.errors()]
    return problem_response(problem_of(explained(faults, keys)))
