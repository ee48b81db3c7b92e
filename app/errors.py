"""What the app refuses."""


class Refusal(Exception):
    """A call that cannot be answered as it stands. The message names the cause and the fix."""

    status = 422

    def __init__(self, message: str, *, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field
