"""The OpenAPI document. Running this module writes it to openapi/openapi.json."""

import json
from copy import deepcopy
from functools import cache
from pathlib import Path
from threading import Lock

from fastapi import FastAPI, Request, Response
from starlette.routing import Route

from densigraph.app.http.access import GUARDED
from densigraph.app.http.failures import PROBLEM_TYPE
from densigraph.app.http.procedure_paths import procedure_paths
from densigraph.app.http.replies import to_json
from densigraph.app.http.schemas import ROW_SCHEMAS, Schema, reference

_PREFER = {
    "name": "Prefer",
    "in": "header",
    "description": "`respond-async` to get a task at once, and its result later.",
    "schema": {"type": "string"},
}
_PROBLEM = {
    "description": "A problem document that names the cause.",
    "content": {PROBLEM_TYPE: {"schema": reference("Problem")}},
}


def describe_api(app: FastAPI) -> None:
    """Make the application serve FastAPI's document with what FastAPI cannot see added."""
    generated = app.openapi
    app.openapi = cache(lambda: _completed(deepcopy(generated())))  # type: ignore[method-assign]
    text, making = cache(lambda: to_json(app.openapi())), Lock()

    def document(request: Request) -> Response:
        """In place of FastAPI's route, which would make the text on the event loop, each time."""
        with making:
            return Response(text(), media_type="application/json")

    app.router.routes.insert(0, Route("/openapi.json", document, include_in_schema=False))


def _completed(document: Schema) -> Schema:
    paths, schemas = procedure_paths()
    document["paths"] |= paths
    schemas = document["components"]["schemas"] | schemas | ROW_SCHEMAS
    del schemas["HTTPValidationError"], schemas["ValidationError"]
    document["components"] = {
        "schemas": dict(sorted(schemas.items())),
        "responses": {"Problem": _PROBLEM},
        "parameters": {"Prefer": _PREFER},
        "securitySchemes": {"apiKey": {"type": "http", "scheme": "bearer"}},
    }
    for path, operations in document["paths"].items():
        for operation in operations.values():
            _complete(path, operation)
    return document


def _complete(path: str, operation: Schema) -> None:
    responses = operation["responses"]
    responses.pop("422", None)
    responses["4XX"] = responses["5XX"] = {"$ref": "#/components/responses/Problem"}
    if "202" in responses:
        operation.setdefault("parameters", []).append({"$ref": "#/components/parameters/Prefer"})
    if path.startswith(GUARDED):
        operation["security"] = [{"apiKey": []}, {}]
    for parameter in operation.get("parameters", []):
        if parameter.get("name") == "graph":
            parameter["example"] = "example"


def document_text() -> str:
    """What openapi/openapi.json should hold."""
    from densigraph.app.http.application import routes

    return json.dumps(routes().openapi(), indent=1, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    (Path(__file__).resolve().parents[2] / "openapi" / "openapi.json").write_text(
        document_text(), "utf-8"
    )
