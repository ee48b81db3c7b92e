"""Every failure as an RFC 9457 problem, for a response, a task's record or the command line."""

from http import HTTPStatus

from pydantic import BaseModel

from algorithms.errors import InvalidInput
from app.errors import Refusal
from graph_store import errors as store


class Problem(BaseModel):
    """Why a call failed. `detail` names the cause and the way to fix it."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    field: str | None = None


def refusal(status: int, message: str, *, field: str | None = None) -> Refusal:
    """A refusal with another HTTP status than 422."""
    error = Refusal(message, field=field)
    error.status = status
    return error


_STATUSES: dict[type[Exception], int] = {
    InvalidInput: 422,
    store.NotFound: 404,
    store.TooLarge: 413,
    store.StorageFull: 507,
    store.FolderUnusable: 503,
    store.StoreError: 422,
}


def problem_of(error: BaseException) -> Problem:
    """The problem to show for an error. Status 500 marks a fault of ours, whose text is hidden."""
    if isinstance(error, Refusal):
        return problem(error.status, str(error), error.field)
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return problem(status, str(error))
    return problem(500, "The server met a fault of its own. Its log has the details.")


def problem(status: int, detail: str, field: str | None = None) -> Problem:
    """A problem with the status's own title."""
    return Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, field=field)
