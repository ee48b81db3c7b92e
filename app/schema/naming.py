"""Names that are made from other names."""

import re
from collections.abc import Collection


def kebab(key: str) -> str:
    """The option for a key of the API: `minPts` is `min-pts`, and either may be typed."""
    return re.sub("(?<=[a-z])[A-Z]", lambda capital: f"-{capital[0].lower()}", key)


def free_name(name: str, taken: Collection[str]) -> str:
    """`cluster`, or `cluster_2` if the user has a `cluster`."""
    numbered = (f"{name}_{count}" for count in range(2, len(taken) + 3))
    return next(each for each in (name, *numbered) if each not in taken)
