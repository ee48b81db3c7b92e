"""One tree of exceptions, and the way from a problem document to its branch."""

import httpx


class DensigraphError(Exception):
    """Any failure of a call."""


class ConnectionFailed(DensigraphError):
    """No whole answer came. A write that was sent may or may not have been made."""


class ShortStream(ConnectionFailed):
    """A stream ended before its last row."""


class Problem(DensigraphError):
    """The server refused a call, or failed. The message names the cause and the fix."""

    status: int
    field: str | None = None
    """The key at fault."""
    retry_after: int | None = None
    """Seconds until the call is worth making again."""


class InvalidRequest(Problem):
    """A config, batch or query that the server cannot use. Nothing was changed."""


class AccessDenied(Problem):
    """No key, a wrong key, or a change with the read-only key."""


class NotFound(Problem):
    """No such graph, node, procedure or task, or a result that is no longer held."""


class Conflict(Problem):
    """The task was cancelled."""


class TooLarge(Problem):
    """Past one of the server's limits of size or memory."""


class Busy(Problem):
    """The server is full, starting or stopping."""


_PROBLEMS: dict[int, type[Problem]] = {
    400: InvalidRequest,
    401: AccessDenied,
    403: AccessDenied,
    404: NotFound,
    409: Conflict,
    410: NotFound,
    413: TooLarge,
    415: InvalidRequest,
    422: InvalidRequest,
    429: Busy,
    503: Busy,
}


def problem_of(response: httpx.Response) -> Problem:
    """The exception for a response that is no success. A proxy's has no problem document."""
    status, document = response.status_code, {}
    response.read()
    if response.headers.get("content-type") == "application/problem+json":
        document = response.json()
    detail = document.get("detail", f"The server answered {status} {response.reason_phrase}.")
    problem = _PROBLEMS.get(status, Problem)(detail)
    problem.status, problem.field = status, document.get("field")
    if (seconds := response.headers.get("retry-after", "")).isdecimal():
        problem.retry_after = int(seconds)
    return problem
