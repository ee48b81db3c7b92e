"""The settings of `embed`, and those that `auto` gives HDBSCAN."""

from typing import Literal, NamedTuple

from densigraph.algorithms.errors import InvalidInput

MOST_NEIGHBOURS = 200
MOST_DIMENSIONS = 64
MOST_PLAIN_DIMENSIONS = 3


class Embedding(NamedTuple):
    neighbours: int = 30
    """How many nearest vectors each one is linked to, at most. A graph brings its own edges."""
    dimensions: int = 8
    seed: int = 0

    def check(self) -> None:
        """Raise `InvalidInput` for a setting out of range."""
        for name, value, least, most in (
            ("neighbours", self.neighbours, 1, MOST_NEIGHBOURS),
            ("dimensions", self.dimensions, 1, MOST_DIMENSIONS),
            ("seed", self.seed, 0, 2**63 - 1),
        ):
            if not least <= value <= most:
                raise InvalidInput(f"embed's {name} must be from {least} to {most}, not {value}.")


class AutoSettings(NamedTuple):
    """All that `auto` sets but the size, which is the best of the levels."""

    embed: bool
    min_samples: int
    method: Literal["eom", "leaf"]
    border_ratio: float
    """See `hierarchy/borders.py`. With 0, no noise joins a cluster."""


def auto_settings(size: int, dimensions: int | None) -> AutoSettings:
    """The settings for `size` points of so many dimensions, or for a graph if that is None.

    Density can be measured as it is in up to three dimensions, where shapes matter most.
    Beyond that the valleys between clusters fade, and a placement opens them again.

    >>> auto_settings(1000, 2)
    AutoSettings(embed=False, min_samples=5, method='eom', border_ratio=4.0)
    """
    min_samples = min(max(size // 6, 1), 5)
    embed = dimensions is None or dimensions > MOST_PLAIN_DIMENSIONS
    return AutoSettings(embed, min_samples, "eom", 4.0)
