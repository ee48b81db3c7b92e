"""Media types, and the formats that they name."""

from fastapi import Request

from densigraph.app.service.problems import HttpRefusal
from densigraph.graph_store.files.tables import MEDIA_TYPES, TableFormat

FORMATS: dict[str, TableFormat] = {media: format for format, media in MEDIA_TYPES.items()} | {
    "application/csv": "csv",
    "application/jsonl": "ndjson",
    "application/jsonlines": "ndjson",
    "application/ndjson": "ndjson",
    "application/parquet": "parquet",
    "application/vnd.apache.arrow.file": "arrow",
    "application/x-parquet": "parquet",
    "text/tab-separated-values": "csv",
}

# What curl and fetch send when they are told nothing. A web page can send these across sites
# too, but its request then has a foreign Origin, or lacks the key.
_UNSTATED = ("", "application/x-www-form-urlencoded", "text/plain")


def table_format(request: Request) -> TableFormat:
    """The format that `Content-Type` names; JSON if it names none."""
    media = _media_type(request)
    if media in _UNSTATED:
        return "json"
    if media not in FORMATS:
        known = ", ".join(MEDIA_TYPES.values())
        raise HttpRefusal(
            415, f"The Content-Type {media[:100]!r} is not a table. Send one of {known}."
        )
    return FORMATS[media]


def _media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def is_json(request: Request) -> bool:
    """Whether `Content-Type` names JSON, or nothing."""
    media = _media_type(request)
    return media in ("application/json", *_UNSTATED) or media.endswith("+json")


def require_json(request: Request) -> None:
    """Refuse a body of another type."""
    if not is_json(request):
        media = _media_type(request)
        raise HttpRefusal(415, f"The body must be application/json, not {media[:100]!r}.")
