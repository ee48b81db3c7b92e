"""Logs on standard error: a JSON object a line, or plain text on a terminal."""

import json
import logging
import sys
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from densigraph.app.schema.settings import Settings

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
"""The request that the current thread works for."""


def configure_logs(settings: Settings) -> None:
    """Send every logger's records to standard error. A record's `fields` go with it."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Text() if wants_text(settings) else _Json())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("densigraph").setLevel(settings.log_level.upper())
    logging.captureWarnings(True)


def wants_text(settings: Settings) -> bool:
    """Whether the logs are for a person."""
    return settings.log_format == "text" or (settings.log_format == "auto" and sys.stderr.isatty())


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    fields = {"request_id": request_id.get(), **getattr(record, "fields", {})}
    return {name: value for name, value in fields.items() if value is not None}


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **_fields(record),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line)


class _Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        fields = (f"{name}={json.dumps(value)}" for name, value in _fields(record).items())
        time = self.formatTime(record, "%H:%M:%S")
        return " ".join((time, record.levelname.lower(), record.message, *fields))
