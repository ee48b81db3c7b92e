"""What GQL refuses."""

from collections.abc import Iterable
from difflib import get_close_matches

from densigraph.app.schema.errors import Refusal


class QueryError(Refusal):
    """A statement that cannot run. `at` is the offset in its text of the part at fault."""

    def __init__(self, message: str, at: int | None = None, *, field: str = "query") -> None:
        super().__init__(message, field=field)
        self.at = at

    def located(self, text: str, field: str = "query") -> "QueryError":
        """This error with its line and column in `text`, and any other field, spelled out."""
        place = "" if field == "query" else f"{field}: "
        if self.at is not None:
            line = text.count("\n", 0, self.at) + 1
            column = self.at - text.rfind("\n", 0, self.at)
            place += f"line {line}, column {column}: "
        return QueryError(f"{place}{self}", field=field)


class BadValue(QueryError):
    """An operation failed on the values of some row, as a division by zero does."""


class OverMemory(QueryError):
    """A statement needs more memory than its limits give."""


def unsupported(feature: str, at: int | None, advice: str = "") -> QueryError:
    return QueryError(f"{feature} is not supported. {advice}".strip(), at)


def unknown(what: str, name: str, known: Iterable[str], at: int | None) -> QueryError:
    """There is no such `what`; the message offers the nearest name, or else those there are."""
    names = list(known)
    by_folded = {other.lower(): other for other in names}
    if nearest := get_close_matches(name.lower()[:100], by_folded, n=1):
        hint = f" Did you mean {by_folded[nearest[0]]!r}?"
    else:
        hint = f" Choose from {', '.join(names)}." if 0 < len(names) <= 40 else ""
    return QueryError(f"There is no {what} {name[:100]!r}.{hint}", at)
