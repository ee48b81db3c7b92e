"""Around every request: its id, its log line, its metrics, and a problem for any failure."""

import logging
import re
from secrets import token_hex
from time import perf_counter

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from densigraph.app.http.access import PROBES
from densigraph.app.http.failures import problem_response
from densigraph.app.http.metrics import Metrics
from densigraph.app.service.logs import request_id
from densigraph.app.service.problems import problem_of

log = logging.getLogger("densigraph")

_PLAIN_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)
_QUIET_PATHS = (*PROBES, "/metrics")
_HUNG_UP = 499


class Observer:
    """Pure ASGI, so that streams pass through unbuffered."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        offered = Headers(scope=scope).get("x-request-id", "")
        identity = offered if _PLAIN_ID.fullmatch(offered) else token_hex(8)
        request_id.set(identity)
        started, status = perf_counter(), 0

        async def stamped(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message["headers"],
                    (b"x-request-id", identity.encode()),
                    (b"x-content-type-options", b"nosniff"),
                ]
            await send(message)

        try:
            await self._app(scope, receive, stamped)
        except ClientDisconnect:
            pass
        except Exception as error:
            if status:  # too late for a problem: the server breaks the connection instead
                status = 500
                raise
            problem = problem_of(error)
            if problem.status == 500:
                log.exception("The request failed")
            await problem_response(problem)(scope, receive, stamped)
        finally:
            self._note(scope, status or _HUNG_UP, perf_counter() - started)

    def _note(self, scope: Scope, status: int, seconds: float) -> None:
        self._metrics.count(
            scope["method"], getattr(scope.get("route"), "path", ""), status, seconds
        )
        fields = {
            "method": scope["method"],
            "path": scope["path"],
            "status": status,
            "ms": round(seconds * 1000, 2),
            "task_id": scope.get("state", {}).get("task_id"),
        }
        level = logging.DEBUG if scope["path"] in _QUIET_PATHS else logging.INFO
        log.log(level, "request", extra={"fields": fields})
