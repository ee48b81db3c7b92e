"""OpenAPI for the bodies that routes read and write themselves, for speed."""

from typing import Any

from densigraph.graph_store.files.tables import MEDIA_TYPES

Schema = dict[str, Any]

BINARY: Schema = {"type": "string", "format": "binary"}
TEXT: Schema = {"type": "string"}
"""Client generators read a text format as a string, and fail if it is said to be binary."""
_TEXT_FORMATS = ("ndjson", "csv", "geojson")

_SCALAR: Schema = {"type": ["boolean", "number", "string", "null"]}
_VALUE: Schema = {"anyOf": [_SCALAR, {"type": "array", "items": _SCALAR}]}
_ID: Schema = {"type": ["string", "integer"]}

ROW_SCHEMAS: dict[str, Schema] = {
    "Node": {
        "description": "A node: its id, its labels and then its properties.",
        "type": "object",
        "properties": {"_id": _ID, "_labels": {"type": "array", "items": {"type": "string"}}},
        "additionalProperties": _VALUE,
        "examples": [{"_id": "A", "_labels": ["user"], "age": 31}],
    },
    "Edge": {
        "description": "An edge: its ends, its label and then its properties.",
        "type": "object",
        "properties": {"_from": _ID, "_to": _ID, "_label": {"type": ["string", "null"]}},
        "additionalProperties": _VALUE,
        "examples": [{"_from": "A", "_to": "B", "_label": "connect", "km": 1.2}],
    },
}


def reference(name: str) -> Schema:
    """The schema of that name among the components."""
    return {"$ref": f"#/components/schemas/{name}"}


def array_of(name: str) -> Schema:
    return {"type": "array", "items": reference(name)}


def json_content(schema: Schema) -> Schema:
    return {"application/json": {"schema": schema}}


def table_content(as_json: Schema) -> Schema:
    """A table in each of its formats."""
    return json_content(as_json) | {
        media: {"schema": TEXT if format in _TEXT_FORMATS else BINARY}
        for format, media in MEDIA_TYPES.items()
        if format != "json"
    }


def request_body(content: Schema, *, required: bool = True) -> Schema:
    """A route's `openapi_extra`.

    It leaves out GeoJSON, which a generated client could not tell from the rows in plain JSON.
    """
    content = {media: each for media, each in content.items() if media != MEDIA_TYPES["geojson"]}
    return {"requestBody": {"required": required, "content": content}}
