"""Every failure as an RFC 9457 problem, for a response, a task's record or the command line."""

from http import HTTPStatus

from pydantic import BaseModel

from densigraph.algorithms.errors import InvalidInput
from densigraph.app.schema import errors
from densigraph.graph_store import errors as store


class Problem(BaseModel):
    """Why a call failed. `detail` names the cause and the way to fix it."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    field: str | None = None


class HttpRefusal(errors.Refusal):
    """A refusal that only HTTP has, such as that of a media type."""

    def __init__(self, status: int, message: str, *, field: str | None = None) -> None:
        super().__init__(message, field=field)
        self.status = status


_STATUSES: dict[type[Exception], int] = {
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.TooLarge: 413,
    errors.Busy: 429,
    errors.Unavailable: 503,
    errors.TimedOut: 504,
    errors.Refusal: 422,
    InvalidInput: 422,
    store.NotFound: 404,
    store.TooLarge: 413,
    store.StorageFull: 507,
    store.FolderUnusable: 503,
    store.StoreError: 422,
}


def problem_of(error: BaseException) -> Problem:
    """The problem to show for an error. Status 500 marks a fault of ours, whose text is hidden."""
    if isinstance(error, HttpRefusal):
        return problem(error.status, str(error), error.field)
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return problem(status, str(error), getattr(error, "field", None))
    return problem(500, "The server met a fault of its own. Its log has the details.")


def problem(status: int, detail: str, field: str | None = None) -> Problem:
    """A problem with the status's own title."""
    return Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, field=field)
