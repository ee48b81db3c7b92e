"""What the app refuses. Each message names the cause and the fix."""


class Refusal(Exception):
    """A call that cannot be answered as it stands."""

    def __init__(self, message: str, *, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class NoUsableNodes(Refusal):
    """Every node of a run, or of one of its groups, lacks a value that it needs."""


class Forbidden(Refusal):
    """The caller may not do this."""


class NotFound(Refusal):
    """The call names something that does not exist."""


class TooLarge(Refusal):
    """The call is past a limit, and waiting would not help."""


class Busy(Refusal):
    """The call may succeed later, when others have ended."""


class Unavailable(Refusal):
    """Something that the call needs is down."""


class TimedOut(Refusal):
    """The call was stopped at its time limit."""
