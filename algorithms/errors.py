"""What the algorithms raise."""


class InvalidInput(ValueError):
    """Input that has no answer. The message is written for the user and names the cause."""


class Cancelled(Exception):
    """The run was asked to stop, and did so between two chunks."""
