"""What the commands on files show while they work. It all goes to standard error."""

import re
import sys

_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def say(text: str) -> None:
    """Print a line. A file's text may be in it, and must not reach the terminal as commands."""
    print(_UNPRINTABLE.sub(lambda mark: repr(mark[0])[1:-1], text), file=sys.stderr)
